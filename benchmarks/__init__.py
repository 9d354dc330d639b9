"""Measurements against peers in the same run. docs/performance.md has the figures."""
