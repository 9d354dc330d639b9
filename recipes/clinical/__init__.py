"""Builds the bundled models. `__main__.py` lists the steps."""
