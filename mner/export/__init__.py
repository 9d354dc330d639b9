"""Writes results out, one at a time.

A format is a `Layout`, and `formats.py` lists them. `writers.py` sends a layout's text to a file
or a stream. `row_layouts.py` makes CSV, Excel and Parquet of any result that can be put as rows.
"""
