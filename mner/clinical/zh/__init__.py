"""The words and grammar of Chinese notes."""
