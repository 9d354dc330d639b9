"""The rules for Chinese names, places and organizations."""
