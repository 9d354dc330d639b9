"""One self-contained HTML page on how a model does on a corpus."""
