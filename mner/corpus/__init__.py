"""Annotated documents, and readers for the files that hold them."""
