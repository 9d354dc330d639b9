"""Rows of CSV, as RFC 4180 has them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence


def csv_header(columns: Sequence[str]) -> str:
    return ",".join(columns) + "\r\n"


def csv_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A column that a row lacks, or has as `None`, is empty."""
    text = io.StringIO(newline="")
    csv.DictWriter(text, columns).writerows(rows)
    return text.getvalue()
