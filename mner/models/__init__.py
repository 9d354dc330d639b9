"""A backbone for each published model, the heads that they share, and the saved format."""
