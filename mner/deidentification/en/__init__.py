"""The rules for English names, places and organizations."""
