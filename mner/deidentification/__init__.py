"""Finds the identifiers in a record and replaces them. `batch.py` joins the steps."""
