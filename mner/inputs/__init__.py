"""Reads records from files and databases. A row or file that cannot be read becomes an error.

A reader is a function that takes a `Source` and yields records. `paths.py` lists them by suffix.
"""
