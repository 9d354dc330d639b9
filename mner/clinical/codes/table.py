"""Reads a term table as databases, spreadsheets and publishers save it."""

import functools
import logging
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.clinical.codes.columns import (
    CODE_LIKE,
    Columns,
    columns_from_header,
    columns_from_published_header,
    columns_from_values,
    has_other_heading,
)
from mner.clinical.codes.entries import Scope, Term
from mner.clinical.codes.grids import Grid
from mner.clinical.codes.synonyms import choose_separator
from mner.clinical.codes.systems import LOCAL, find_system, recognise_system
from mner.errors import MnerError
from mner.patterns import lazy_pattern
from mner.tables import WRONG_QUOTES, Row

_log = logging.getLogger(__name__)

_EMPTY = frozenset({"", "-", "/", "无", "null", "n/a", "#n/a", "\\n"})
# pandas adds .0 to a numeric code. In a short code it is real, as in ICD-9's 250.0.
_WHOLE_NUMBER = lazy_pattern(r"^(\d{5,})\.0$")
_ROUNDED = lazy_pattern(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
# The insurance drug list marks another form of drug 244 as ★(244).
_REFERENCE = lazy_pattern(r"^★\s*[(（]\s*(\d+)\s*[)）]$")
_CODE_SEPARATOR = lazy_pattern(r"\s*[;；]\s*")
_SPACED_ROW = lazy_pattern(rf"\s*({CODE_LIKE.pattern})[ \u3000]+([^\s,;|][^\t]*)", re.ASCII)
CHINESE_LABELS = {
    "疾病": "disease",
    "诊断": "disease",
    "症状": "symptom",
    "部位": "anatomy",
    "解剖部位": "anatomy",
    "药物": "drug",
    "药品": "drug",
    "手术": "procedure",
    "检验": "lab_test",
    "影像": "imaging",
    "过敏原": "allergen",
    "嗜好": "habit",
    "微生物": "organism",
}


class _Layout(NamedTuple):
    """Where a table's terms are.

    Attributes:
        is_plain: Whether it is delimited text of the user's own kind. Such a table has the system
            `local` unless it names another, and withholds no sure code from any label.
    """

    first_line: int
    delimiter: str
    columns: Columns
    is_plain: bool = False


class _Line(NamedTuple):
    """The cells of a row that has a code."""

    code: str
    name: str
    synonyms: list[str]
    former_name: str
    system: str
    label: str


def read_terms(grids: Sequence[Grid]) -> list[Term]:
    """Reads every name and synonym in a file's grids. Raises `MnerError` if they are unclear."""
    layouts = [(grid, _find_layout(grid)) for grid in grids]
    sheets = {grid.name: _read_grid(grid, layout) for grid, layout in layouts if layout}
    for grid in (grid for grid, layout in layouts if not layout):
        message = f"cannot tell the columns of {grid.place}"
        if not sheets:
            raise MnerError(f"{message}; give it a header row such as code,name,synonyms")
        _log.warning("%s; skipping that sheet", message)
    codes = [{term.code for term in terms} for terms in sheets.values()]
    if sum(map(len, codes)) == len(set().union(*codes)):
        return [term for terms in sheets.values() for term in terms]
    # Each sheet numbers its own rows, so it is a system of its own.
    return [
        term._replace(system=name) if term.system == LOCAL else term
        for name, terms in sheets.items()
        for term in terms
    ]


def _find_layout(grid: Grid) -> _Layout | None:
    for row in grid.opening:
        if columns := columns_from_header(row.cells):
            return _Layout(row.line + 1, row.delimiter, columns, is_plain=grid.is_text)
    if _is_spaced(grid):
        return _Layout(1, " ", Columns(code=0, name=1))
    if layout := _find_layout_without_header(grid):
        return layout
    for row in grid.opening:
        if columns := columns_from_published_header(row.cells):
            return _Layout(row.line + 1, row.delimiter, columns)
    return None


def _is_spaced(grid: Grid) -> bool:
    """Whether most lines are a code, a space and a name. "B12 deficiency,E53" is not."""
    lines = {row.line for row in grid.opening if row.raw.strip()}
    spaced = {row.line for row in grid.opening if _SPACED_ROW.fullmatch(row.raw)}
    delimited = {row.line for row in grid.opening if columns_from_values(row.cells)}
    return len(spaced - delimited) > len(lines) / 2


def _find_layout_without_header(grid: Grid) -> _Layout | None:
    layouts = [
        _Layout(row.line, row.delimiter, columns, is_plain=grid.is_text)
        for row in grid.opening
        if (columns := columns_from_values(row.cells))
    ]
    if not layouts:
        return None
    # A title may look like a row, so take the most common layout. In a tie, take the later one.
    usual = statistics.mode(layout[1:] for layout in reversed(layouts))
    layout = next(layout for layout in layouts if layout[1:] == usual)
    above = (row for row in grid.opening if row.line < layout.first_line)
    # Under headings that we do not know, a third column could be anything.
    is_unclear = any(
        any(row.cells[2:]) or has_other_heading(row.cells)
        for row in above
        if row.delimiter == layout.delimiter
    )
    return None if is_unclear else layout


def _read_grid(grid: Grid, layout: _Layout) -> list[Term]:
    lines = _read_lines(grid, layout)
    cells = [cell for line in lines for cell in line.synonyms]
    separator = choose_separator(cells, [line.name for line in lines])
    recognised = recognise_system([line.code for line in lines])
    default_system = layout.columns.system_name or (recognised.name if recognised else LOCAL)

    @functools.cache
    def find_scope(system_name: str, label: str) -> Scope:
        if label:
            return Scope(label=CHINESE_LABELS.get(label, label))
        system = find_system(system_name or default_system)
        kinds = system.kinds if system else layout.columns.kinds
        return Scope(kinds=kinds, is_loose=layout.is_plain and bool(kinds))

    terms = []
    for line in lines:
        system = line.system or (LOCAL if layout.is_plain else default_system)
        scope = find_scope(line.system, line.label)
        synonyms = [each.strip() for cell in line.synonyms for each in separator.split(cell)]
        if line.former_name and line.former_name != line.name:
            synonyms.append(line.former_name)
        for index, name in enumerate([line.name, *synonyms]):
            if name:
                terms.append(Term(line.code, name, system, scope, index > 0))
    return terms


def _read_lines(grid: Grid, layout: _Layout) -> list[_Line]:
    """Returns the rows that have a code and a name, and warns of the others."""
    columns = layout.columns
    lines: list[_Line] = []
    incomplete = []
    for row in _split_rows(grid, layout):
        line = _to_line(row.cells, columns)
        if _ROUNDED.fullmatch(line.code):
            raise MnerError(
                f"{grid.place}:{row.line}: a spreadsheet has rounded the code to {line.code}; "
                "export the table again with that column as text"
            )
        if line.code and (line.name or line.synonyms):
            codes = [line.code] if layout.is_plain else _CODE_SEPARATOR.split(line.code)
            lines += [line] if len(codes) == 1 else [line._replace(code=c) for c in codes if c]
        elif line.code or line.name or (grid.is_text and any(row.cells)):
            incomplete.append(row.line)
    if lines and incomplete:
        message = "%s: skipping %d rows that lack a code or a name, first at line %d"
        _log.warning(message, grid.place, len(incomplete), incomplete[0])
    return lines


def _split_rows(grid: Grid, layout: _Layout) -> Iterator[Row]:
    if layout.delimiter == " ":
        for row in grid.rows(1, "\t"):
            for number, text in enumerate(row.raw.splitlines(), start=row.line):
                cells = _SPACED_ROW.fullmatch(text.rstrip())
                yield Row(number, text, " ", list(cells.groups()) if cells else ["", text.strip()])
        return
    columns = layout.columns
    for row in grid.rows(layout.first_line, layout.delimiter):
        row.cells[:] = map(str.strip, row.cells)
        if row.has_wrong_quotes:
            raise MnerError(f"{grid.place}:{row.line}: {WRONG_QUOTES}")
        if grid.is_text and any(row.cells[columns.width :]) and not columns.is_open_ended:
            raise MnerError(
                f"{grid.place}:{row.line}: more cells than the header names; "
                f"quote a name that holds {layout.delimiter!r}"
            )
        yield row


def _to_line(cells: Sequence[str], columns: Columns) -> _Line:
    def cell(index: int | None) -> str:
        if index is None or index >= len(cells):
            return ""
        return "" if cells[index].lower() in _EMPTY else cells[index]

    code = _REFERENCE.sub(r"\1", _WHOLE_NUMBER.sub(r"\1", cell(columns.code)))
    if code and (asterisk := CODE_LIKE.search(cell(columns.asterisk))):
        code = f"{code.rstrip('+†')}+{asterisk[0].lstrip('+')}"
    further = range(columns.width, len(cells)) if columns.is_open_ended else ()
    return _Line(
        code=code,
        name=cell(columns.name),
        synonyms=list(filter(None, map(cell, [*columns.synonyms, *further]))),
        former_name=cell(columns.former_name),
        system=cell(columns.system),
        label=cell(columns.label).lower(),
    )
