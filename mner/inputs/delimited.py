"""Records from CSV and its relatives, as databases and spreadsheets save them."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from mner.errors import MnerError
from mner.files import undecodable
from mner.inputs.source import Source
from mner.records import Record
from mner.requests import has_surrogate

_DELIMITERS = ",\t;|"
# Lines in which to look for the header, past titles and empty rows.
_HEADER_WITHIN = 50

# An oversized record must be read whole, to be refused as one record.
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    delimiter: str
    columns: list[str]
    # A space follows each delimiter, as in `id, text`. Otherwise spaces belong to the text.
    is_spaced: bool


def as_header(line: str) -> Header | None:
    for delimiter in _DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        columns = [cell.strip().lower() for cell in cells]
        if "text" in columns:
            return Header(delimiter, columns, line.count(f"{delimiter} ") >= len(cells) - 1 > 0)
    return None


def read_delimited(source: Source) -> Iterator[Record]:
    header_line, header = _find_header(source)
    for number, raw, cells in _rows(source.lines, header, header_line + 1):
        if damaged := source.undecodable(number, raw):
            yield damaged
        elif cells is None:
            yield source.unreadable(
                number, "a quoted cell is not closed, or text follows its quote"
            )
        elif any(cell.strip() for cell in cells):
            yield _record(source, header, number, cells)


def _find_header(source: Source) -> tuple[int, Header]:
    passed = ""
    for number, line in enumerate(itertools.islice(source.lines, _HEADER_WITHIN), start=1):
        if header := as_header(line):
            if any(header.columns.count(name) > 1 for name in ("id", "text")):
                raise MnerError(f"{source.name}:{number}: two columns are both named id or text")
            return number, header
        passed += line
    if has_surrogate(passed) or "\0" in passed:
        raise MnerError(undecodable(source.name, source.encoding))
    raise MnerError(f"{source.name} has no header row with the columns id and text")


def _record(source: Source, header: Header, number: int, cells: list[str]) -> Record:
    fields = {name: cell for name, cell in zip(header.columns, cells, strict=False) if name}
    fields |= {name: fields[name].strip() for name in ("id", "patient_id") if name in fields}
    named = max(index for index, name in enumerate(header.columns) if name) + 1
    if any(cell.strip() for cell in cells[named:]):
        problem = f"more cells than the header names; quote a text that holds {header.delimiter!r}"
        return source.unreadable(number, problem, fields.get("id", ""))
    if "text" not in fields:
        # Its first cell may be the rest of an unquoted text, which must not become an id.
        return source.unreadable(number, "too few cells; quote a text that holds a line break")
    return source.record(number, fields)


def _rows(
    lines: Iterator[str], header: Header, number: int
) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each row's line number, raw text and cells, which are `None` if its quotes are wrong.

    A stray quote swallows the lines after it, so those are then read again.
    """
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line

    while True:
        taken.clear()
        reader = csv.reader(
            iter(next_line, None),
            delimiter=header.delimiter,
            skipinitialspace=header.is_spaced,
            strict=True,
        )
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
        yield number, "".join(taken), cells
        number += len(taken)
