"""Writes results out, one at a time.

A format is a `Layout`, and `formats.py` lists them. `writers.py` sends a layout's text to a file
or a stream.
"""
