"""The words and grammar of English notes."""
