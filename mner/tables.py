"""Reads CSV and similar tables, as databases and spreadsheets save them.

Records, term tables and word lists are all read here. The caller finds its header among
`Table.opening`, which also settles the delimiter, and then reads `Table.rows`.
"""

import csv
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mner.errors import MnerError
from mner.files import explain_undecodable, read_lines

WRONG_QUOTES = "a quoted cell is not closed, or text follows its quote"

_DELIMITERS = ",\t;|"
# How many lines may hold the header, below titles and empty rows.
_OPENING_LINES = 50

# An oversized record must be read whole, to be refused as one record.
csv.field_size_limit(2**31 - 1)


class Row(NamedTuple):
    """One row of a table. `line` is the number of its first line, from 1."""

    line: int
    raw: str
    delimiter: str
    # If the quotes are wrong, these are the cells before the first quote.
    cells: list[str]
    has_wrong_quotes: bool = False
    # Whether a wrong quote above had taken this row into its cell.
    is_read_again: bool = False


def split_line(line: str, number: int = 1) -> Iterator[Row]:
    """Yields the row that a line would be with each possible delimiter."""
    for delimiter in _DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        yield Row(line=number, raw=line, delimiter=delimiter, cells=[c.strip() for c in cells])


class Table:
    """A table in lines of text. No line is read before it is needed, so it may be a live pipe."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._opening: list[str] = []

    def opening(self) -> Iterator[Row]:
        """Yields the first lines, each split at every possible delimiter. Call it once."""
        for line in itertools.islice(self._lines, _OPENING_LINES):
            self._opening.append(line)
            yield from split_line(line, len(self._opening))

    def rows(self, *, first_line: int, delimiter: str, skip_spaces: bool) -> Iterator[Row]:
        """Yields the rows from `first_line` on. `skip_spaces` drops spaces after a delimiter.

        A wrong quote spoils only its own line: the lines that it took in are read again.
        """
        lines = itertools.chain(self._opening[first_line - 1 :], self._lines)
        again: deque[str] = deque()
        taken: list[str] = []

        def take_lines() -> Iterator[str]:
            while (line := again.popleft() if again else next(lines, None)) is not None:
                taken.append(line)
                yield line

        def start_reader() -> Iterator[list[str]]:
            return csv.reader(
                take_lines(), delimiter=delimiter, skipinitialspace=skip_spaces, strict=True
            )

        number, reader = first_line, start_reader()
        while True:
            taken.clear()
            is_read_again, has_wrong_quotes = bool(again), False
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
                cells, has_wrong_quotes = taken[0].partition('"')[0].split(delimiter), True
                reader = start_reader()
            yield Row(
                line=number,
                raw="".join(taken),
                delimiter=delimiter,
                cells=cells,
                has_wrong_quotes=has_wrong_quotes,
                is_read_again=is_read_again,
            )
            number += len(taken)


def read_table(path: Path, encoding: str) -> Table:
    """Reads a whole file as a table."""
    lines = list(read_lines(path, encoding))
    if any("\0" in line[:2] for line in lines[:2]):  # UTF-16 that was read as another encoding
        raise MnerError(explain_undecodable(path, encoding))
    return Table(line.replace("\0", "") for line in lines)  # fixed-width exports pad with NUL
