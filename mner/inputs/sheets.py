"""Reads records from grids of cells, some of them merged: Excel's sheets and HTML's tables."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.errors import MnerError
from mner.inputs.columns import Columns, explain_no_header, find_columns, is_header, list_headings
from mner.inputs.rows import read_row
from mner.inputs.source import Origin, Source
from mner.records import Record
from mner.requests import UnreadableRecord
from mner.tables.cells import RoundedNumber
from mner.tables.delimited import OPENING_LINES
from mner.tables.workbooks import Merge, Sheet, open_workbook

_log = logging.getLogger(__name__)


class NoHeaderError(MnerError):
    """No sheet has the columns that are needed."""


class _GridRow(NamedTuple):
    """A row in which a cell that is merged with those above it has their text."""

    number: int
    cells: list[str]
    # The merges that the row is part of, by their first column.
    merges: dict[int, Merge]

    def is_from_above(self, column: int) -> bool:
        return column in self.merges and self.merges[column].rows.start < self.number - 1


def read_workbook(source: Source) -> Iterator[Record]:
    """Yields the records of an .xlsx or .xls file."""
    with source.open_bytes() as binary, open_workbook(binary, source.name) as sheets:
        yield from read_grids(source, sheets)


def read_grids(source: Source, sheets: Sequence[Sheet]) -> Iterator[Record]:
    """Yields the records of the chosen sheet, or else of every visible one that has the columns.

    Raises `NoHeaderError`, before any record, if none has.
    """
    failures: dict[str, str] = {}
    has_header = False
    for sheet in _choose_sheets(source, sheets):
        name = f"{source.name}:{sheet.name}" if len(sheets) > 1 else source.name
        origin = Origin(name, source.options, source.warnings)
        rows = _fill_merged(sheet)
        opening: list[list[str]] = []
        for row in itertools.islice(rows, OPENING_LINES):
            if is_header(row.cells, source.options):
                has_header = True
                yield from _read_rows(origin, row.cells, rows)
                break
            opening.append(row.cells)
        else:
            if opening:
                failures[name] = explain_no_header(origin, opening)
    if failures and not has_header:
        raise NoHeaderError("; ".join(itertools.islice(failures.values(), 5)))
    for name in failures:
        _log.warning("%s is skipped, because it does not have the columns", name)


def _choose_sheets(source: Source, sheets: Sequence[Sheet]) -> list[Sheet]:
    if not (wanted := source.options.sheet):
        return [sheet for sheet in sheets if not sheet.is_hidden]
    by_name = {str(number): sheet for number, sheet in enumerate(sheets, start=1)}
    by_name |= {sheet.name.strip().casefold(): sheet for sheet in sheets}
    if chosen := by_name.get(wanted.strip().casefold()):
        return [chosen]
    names = list_headings(sheet.name for sheet in sheets)
    raise MnerError(f"{source.name} has no sheet for --sheet {wanted}; its sheets are {names}")


def _fill_merged(sheet: Sheet) -> Iterator[_GridRow]:
    """Yields the rows that are not empty."""
    starting: dict[int, list[Merge]] = {}
    for merge in sheet.read_merges():
        starting.setdefault(merge.rows.start, []).append(merge)
    merges: dict[int, Merge] = {}
    texts: dict[int, str] = {}
    for index, cells in enumerate(sheet.read_rows()):
        merges = {column: merge for column, merge in merges.items() if index in merge.rows}
        for merge in starting.get(index, ()):
            if (column := merge.columns.start) < len(cells):
                merges[column], texts[column] = merge, cells[column]
        if any(map(str.strip, cells)):
            cells = cells + [""] * (max(merges, default=-1) + 1 - len(cells))
            for column in merges:
                cells[column] = texts[column]
            yield _GridRow(number=index + 1, cells=cells, merges=merges)


def _read_rows(origin: Origin, headings: list[str], rows: Iterator[_GridRow]) -> Iterator[Record]:
    try:
        columns = find_columns(origin, headings)
    except MnerError as error:  # the other sheets are still read
        yield UnreadableRecord.because(str(error), origin.name)
        return
    for row in rows:
        cells = row.cells + [""] * (len(columns.headings) - len(row.cells))
        needed = [*columns.texts, *columns.fields.values()]
        if below := columns.read_new_header(cells, origin.options):
            columns = below
        elif _is_title(row, columns):
            problem = "a row that is merged across the columns is taken for a title, and skipped"
            origin.warnings.count(problem, f"{origin.name}:{row.number}")
        elif any(cells[index].strip() and not row.is_from_above(index) for index in needed):
            for name in ("id", "patient_id"):
                index = columns.fields.get(name)
                if index is not None and not isinstance(cells[index], RoundedNumber):
                    cells[index] = cells[index].strip()
            yield read_row(origin, row.number, columns, cells)


def _is_title(row: _GridRow, columns: Columns) -> bool:
    """Whether one cell covers a text and an id, as a group's title or a signature does."""
    others = set(columns.fields.values()) - set(columns.texts)
    return any(
        any(index in merge.columns for index in others)
        and any(index in merge.columns for index in columns.texts)
        for merge in row.merges.values()
    )
