"""Runs the extractor over a Ray cluster."""
