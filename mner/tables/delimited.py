"""Splits CSV and similar tables into rows, in linear time and bounded memory.

The caller finds its header among `Table.opening`, which also settles the delimiter, and then reads
`Table.rows`.
"""

import contextlib
import csv
import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from mner.errors import MnerError
from mner.files import (
    MAX_LINE_CHARACTERS,
    TABLE_ENCODING_FLAG,
    LongLine,
    explain_undecodable,
    is_misread_utf8,
    read_lines,
)

WRONG_QUOTES = "a quoted cell is not closed, or text follows its quote"
DELIMITERS = ",\t;|"
# How many lines may hold the header, below titles and empty rows.
OPENING_LINES = 50

# How much of a line is searched for headings, or of an oversized row for its id.
_START_CHARACTERS = 100_000
# A row's lines move to a temporary file past either of these.
_HELD_CHARACTERS = 2_000_000
_HELD_LINES = 100_000

csv.field_size_limit(2**31 - 1)  # rows have their own limit


class Row(NamedTuple):
    """One row of a table. `line` is the number of its first line, from 1."""

    line: int
    raw: str
    delimiter: str
    # If the row could not be split, these are only its first cells.
    cells: list[str]
    has_wrong_quotes: bool = False
    # Whether a wrong quote above had taken this row into its cell.
    is_read_again: bool = False
    # A row over `MAX_LINE_CHARACTERS` is not split, and also counts as wrongly quoted.
    is_too_long: bool = False


def split_line(line: str, number: int = 1) -> Iterator[Row]:
    """Yields the row that a line would be with each possible delimiter."""
    line = line[:_START_CHARACTERS]
    for delimiter in DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        yield Row(line=number, raw=line, delimiter=delimiter, cells=[c.strip() for c in cells])


class Table:
    """A table in lines of text. No line is read before it is needed, so it may be a live pipe."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._opening: list[str] = []

    def opening(self) -> Iterator[Row]:
        """Yields the first lines, each split at every possible delimiter. Call it once."""
        for line in itertools.islice(self._lines, OPENING_LINES):
            self._opening.append(line)
            yield from split_line(line, len(self._opening))

    def rows(self, *, first_line: int, delimiter: str, skip_spaces: bool) -> Iterator[Row]:
        """Yields the rows from `first_line` on. `skip_spaces` drops spaces after a delimiter.

        A wrong quote spoils only its own line: the lines that it took in are read again.
        """
        lines = itertools.chain(self._opening[first_line - 1 :], self._lines)
        return _Splitter(delimiter, skip_spaces).split_rows(lines, first_line)


class _HeldLines:
    """The lines of a row whose quoted cell is still open, however many they are."""

    def __init__(self) -> None:
        self.characters = 0
        self._latest: list[str] = []
        self._saved_characters = 0
        self._saved_parts = 0
        self._file: IO[bytes] | None = None

    def add(self, line: str) -> None:
        self._latest.append(line)
        self.characters += line.full_length if isinstance(line, LongLine) else len(line)
        unsaved = self.characters - self._saved_characters
        if unsaved > _HELD_CHARACTERS or len(self._latest) > _HELD_LINES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(self._latest, self._file)
            self._latest, self._saved_characters = [], self.characters
            self._saved_parts += 1

    def __iter__(self) -> Iterator[str]:
        if self._file:
            self._file.seek(0)
            for _ in range(self._saved_parts):
                yield from pickle.load(self._file)
        yield from self._latest

    def close(self) -> None:
        if self._file:
            self._file.close()


class _Splitter:
    """Splits lines into rows, once the delimiter is known."""

    def __init__(self, delimiter: str, skip_spaces: bool) -> None:
        self._delimiter = delimiter
        self._dialect = csv.reader(
            [], delimiter=delimiter, skipinitialspace=skip_spaces, strict=True
        ).dialect

    def split_rows(self, lines: Iterator[str], number: int) -> Iterator[Row]:
        """Yields the rows, and reads no line more than twice.

        When a quoted cell turns out to be wrong, any cell that opens in the lines that it took
        would go wrong at the same place. So each of them is a row by itself, except the last.
        """
        breaking_line: str | None = None
        while (line := breaking_line or next(lines, None)) is not None:
            is_read_again, breaking_line = bool(breaking_line), None
            row, is_open = self._split_alone(line, number, is_read_again)
            if not is_open:
                yield row
                number += 1
                continue
            with contextlib.closing(_HeldLines()) as held:
                held.add(line)
                count, is_closed, breaking_line = self._take_rest(lines, held)
                if is_closed:
                    yield self._join(held, number, is_read_again)
                else:
                    for index, each in enumerate(held):
                        yield self._split_alone(each, number + index, is_read_again or index > 0)[0]
            number += count

    def _take_rest(self, lines: Iterator[str], held: _HeldLines) -> tuple[int, bool, str | None]:
        """Holds lines until their row ends.

        Returns how many are held, whether the row ended well, and any line that broke it.
        """
        count = 1
        for line in lines:
            try:
                is_open = self._stays_open(line)
            except csv.Error:
                return count, False, line
            held.add(line)
            count += 1
            if not is_open:
                return count, True, None
        return count, False, None

    def _stays_open(self, line: str) -> bool:
        """Whether a line that starts inside a quoted cell also ends inside one."""
        if isinstance(line, LongLine):
            return line.quotes % 2 == 0
        return '"' not in line or self._split(f'"{line}') is None

    def _split(self, text: str) -> list[str] | None:
        """Returns a row's cells, or `None` if its last one is still open. Raises `csv.Error`."""
        reader = csv.reader([text, '"'], self._dialect)
        cells = next(reader)
        return cells if reader.line_num == 1 else None

    def _split_alone(self, line: str, number: int, is_read_again: bool) -> tuple[Row, bool]:
        """Returns the row that a line is by itself, and whether it leaves a quoted cell open."""
        if isinstance(line, LongLine):
            return self._cut(line, number, is_read_again), line.quotes % 2 == 1
        try:
            cells = self._split(line)
            is_open = cells is None
        except csv.Error:
            cells, is_open = None, False
        row = Row(
            line=number,
            raw=line,
            delimiter=self._delimiter,
            cells=line.partition('"')[0].split(self._delimiter) if cells is None else cells,
            has_wrong_quotes=cells is None,
            is_read_again=is_read_again,
        )
        return row, is_open

    def _join(self, held: _HeldLines, number: int, is_read_again: bool) -> Row:
        if held.characters > MAX_LINE_CHARACTERS:
            return self._cut(next(iter(held)), number, is_read_again)
        return self._split_alone("".join(held), number, is_read_again)[0]

    def _cut(self, first_line: str, number: int, is_read_again: bool) -> Row:
        """Returns an oversized row with the whole cells at its start, which may hold its id."""
        start = first_line[:_START_CHARACTERS]
        return Row(
            line=number,
            raw=start,
            delimiter=self._delimiter,
            cells=next(csv.reader([start], self._dialect, strict=False), [])[:-1],
            has_wrong_quotes=True,
            is_read_again=is_read_again,
            is_too_long=True,
        )


def read_table(path: Path, encoding: str) -> Table:
    """Reads a whole term table or word list."""
    lines = list(read_lines(path, encoding, flag=TABLE_ENCODING_FLAG))
    is_utf16 = any("\0" in line[:2] for line in lines[:2])
    if is_utf16 or is_misread_utf8("".join(lines[:1000]), encoding):
        raise MnerError(explain_undecodable(path, encoding, TABLE_ENCODING_FLAG))
    return Table(line.replace("\0", "") for line in lines)  # fixed-width exports pad with NUL
