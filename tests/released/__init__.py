"""Checks that a program written for the first release, commit 7ba2846, keeps working.

That commit wrote `interface.json` (see `interface.py`), and `extraction.proto` is its proto. Never
edit those two files or `program.py` to make a test pass. Every test here passes on that commit too.
"""
