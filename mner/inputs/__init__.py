"""Reads records from users' files. A row or file that cannot be read becomes an error in its place.

A reader is a function that takes a `Source` and yields records. `paths.py` lists them by suffix.
"""
