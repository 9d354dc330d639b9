"""Finds the identifiers in a record and replaces them. `deidentifier.py` joins the steps."""
