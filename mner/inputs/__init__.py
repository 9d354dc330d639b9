"""Reads records from users' files. What cannot be read keeps its place, as an error."""
