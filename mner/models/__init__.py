"""One file for each published model, the interface that they share, and their saved format."""
