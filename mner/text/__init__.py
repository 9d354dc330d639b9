"""From a record's text to what a model reads: tokens, pieces, windows and lexicon words."""
