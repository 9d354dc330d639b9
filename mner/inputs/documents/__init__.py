"""Reads Word, PDF, HTML and XML. No reader here fetches anything or opens another file."""
