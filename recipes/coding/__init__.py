"""Rebuilds the bundled reranker of codes."""
