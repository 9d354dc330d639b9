"""The stages of the pipeline, and the words and grammar of each language that they read by."""
