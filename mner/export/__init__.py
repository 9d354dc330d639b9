"""Writes results out, one at a time."""
