"""Records from CSV and its relatives, as databases and spreadsheets save them."""

import csv
import itertools
import logging
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from mner.errors import MnerError
from mner.files import undecodable
from mner.inputs.fields import field_name
from mner.inputs.source import Source
from mner.records import Record
from mner.requests import UnreadableRecord, has_surrogate

_log = logging.getLogger(__name__)

_DELIMITERS = ",\t;|"
# Lines in which to look for the header, past titles and empty rows.
_HEADER_WITHIN = 50
_PANDAS_WHOLE = re.compile(r"^(0|[1-9]\d*)\.0$")
# What tells a piece of text from an id: a space, a character beyond ASCII, or having no digit.
_PROSE_TRAITS = [re.compile(trait) for trait in (r"\s", r"[^\0-\x7f]", r"^\D+$")]

# An oversized record must be read whole, to be refused as one record.
csv.field_size_limit(2**31 - 1)


class Header(NamedTuple):
    delimiter: str
    columns: list[str]
    # A space follows each delimiter, as in `id, text`. Otherwise spaces belong to the text.
    is_spaced: bool

    def fields(self, cells: list[str]) -> dict[str, str]:
        named = {name: cell for name, cell in zip(self.columns, cells, strict=False) if name}
        ids = {name: named[name].strip() for name in ("id", "patient_id") if name in named}
        return named | {name: _PANDAS_WHOLE.sub(r"\1", cell) for name, cell in ids.items()}


class _Row(NamedTuple):
    line: int
    raw: str
    # `None` if its quotes are wrong.
    cells: list[str] | None
    was_swallowed: bool


def as_header(line: str) -> Header | None:
    for delimiter in _DELIMITERS:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        columns = list(map(field_name, cells))
        if "text" in columns:
            return Header(delimiter, columns, line.count(f"{delimiter} ") >= len(cells) - 1 > 0)
    return None


def read_delimited(source: Source) -> Iterator[Record]:
    """After wrong quotes, a line may be a row or more of the broken cell. Its id tells which."""
    header_line, header = _find_header(source)
    if "id" not in header.columns:
        _log.warning("%s has no column named id, so its rows are named by line", source.name)
    id_traits: set[re.Pattern[str]] = set()
    in_doubt = False
    for row in _rows(source.lines, header, header_line + 1):
        # Even a broken row shows what an id is like, in the cells before its quote.
        cells = row.cells or row.raw.partition('"')[0].split(header.delimiter)
        record_id = header.fields(cells).get("id", "")
        traits = {trait for trait in _PROSE_TRAITS if trait.search(record_id)}
        is_fragment = (in_doubt or row.was_swallowed) and not traits <= id_traits
        if damaged := source.undecodable(row.line, row.raw):
            yield damaged
        elif is_fragment:
            yield source.unreadable(row.line, "seems to be part of the wrongly quoted cell above")
        elif row.cells is None:
            id_traits |= traits
            in_doubt = True
            yield source.unreadable(
                row.line, "a quoted cell is not closed, or text follows its quote"
            )
        elif any(cell.strip() for cell in cells):
            record = _record(source, header, row.line, cells)
            if not isinstance(record, UnreadableRecord):
                id_traits |= traits
                in_doubt = False
            yield record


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
    """A row of the wrong width is named by its line, since any of its cells may be text."""
    fields = header.fields(cells)
    named = max(index for index, name in enumerate(header.columns) if name) + 1
    if any(cell.strip() for cell in cells[named:]):
        problem = f"more cells than the header names; quote a text that holds {header.delimiter!r}"
        return source.unreadable(number, problem)
    if "text" not in fields:
        return source.unreadable(number, "too few cells; quote a text that holds a line break")
    return source.record(number, fields)


def _rows(lines: Iterator[str], header: Header, number: int) -> Iterator[_Row]:
    """A stray quote swallows the lines after it, so those are then read again."""
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line

    while True:
        taken.clear()
        was_swallowed = bool(again)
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
        yield _Row(number, "".join(taken), cells, was_swallowed)
        number += len(taken)
