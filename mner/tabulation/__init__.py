"""Turns the results of `mner extract` into a table with a row for each patient or record.

    results → matches → DuckDB sorts them by cell → cells → table and evidence

Each step streams, so memory does not grow with the results.
"""
