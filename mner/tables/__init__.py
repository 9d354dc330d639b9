"""Reads tables as databases and spreadsheets save them: records, term tables and word lists."""

from mner.tables.delimited import WRONG_QUOTES, Row, Table, read_table
from mner.tables.workbooks import read_sheets

__all__ = ["WRONG_QUOTES", "Row", "Table", "read_sheets", "read_table"]
