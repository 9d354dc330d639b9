"""Reads a web page as one record, or its table as a record for each row."""

import itertools
import re
from collections.abc import Iterator

from mner.errors import MnerError
from mner.inputs.columns import find_likely_header, warn_of_table
from mner.inputs.documents.markup import Element, Role, lay_out, parse_html, read_markup
from mner.inputs.documents.side_by_side import label_cells
from mner.inputs.sheets import NoHeaderError, read_grids
from mner.inputs.source import Source
from mner.inputs.text import to_whole_record
from mner.records import Record
from mner.tables.delimited import OPENING_LINES
from mner.tables.workbooks import Merge, Sheet

_BLOCKS = """
    address article aside blockquote body caption center dd details div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hr legend main nav ol p pre section summary table
    textarea ul
"""
_HIDDEN = "title script style template noscript iframe svg xml del s strike rt"
_ROLES: dict[str, Role | str] = {
    **dict.fromkeys(_BLOCKS.split(), Role.BLOCK),
    **dict.fromkeys(_HIDDEN.split(), Role.HIDDEN),
    "li": Role.LIST_ITEM,
    "tr": Role.ROW,
    "td": Role.CELL,
    "th": Role.CELL,
    "sup": Role.SUPERSCRIPT,
    "br": "\n",
}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through", re.I)
_KEEPS_SPACES = re.compile(r"white-space\s*:\s*pre", re.I)
_SPACES = re.compile(r"[ \t\r\n]{2,}|[\t\r\n]")
_MAX_COLUMNS = 1000


def read_html(source: Source) -> Iterator[Record]:
    """Yields the rows of the tables that have a record's columns, or else the whole page.

    A page that was saved as a workbook must have such a table.
    """
    page = parse_html(read_markup(source), source.name)
    tables = [table for table in page.iter("table") if table.find(".//table") is None]
    is_workbook = source.suffix in (".xls", ".xlsx")
    if tables and (is_workbook or source.options.text_columns or _has_text_heading(page)):
        sheets = [_to_sheet(table, number) for number, table in enumerate(tables, start=1)]
        try:
            yield from read_grids(source, sheets)
            return
        except NoHeaderError:
            if is_workbook or source.options.text_columns:
                raise
    if is_workbook:
        raise MnerError(f"{source.name} is a web page with no table; save it as .xlsx")
    text = lay_out(page, _find_role, _clean, label_cells(page))
    # A table among paragraphs is part of a note. One that fills the page may be an export.
    if len(tables) == 1 and _fills_page(tables[0], text):
        rows = itertools.islice(_to_sheet(tables[0], 1).read_rows(), OPENING_LINES)
        if header := find_likely_header(rows):
            warn_of_table(source, header)
    yield to_whole_record(source, text)


def _fills_page(table: Element, page_text: str) -> bool:
    return len(lay_out(table, _find_role, _clean)) > 0.8 * len(page_text)


def _has_text_heading(page: Element) -> bool:
    return any("".join(cell.itertext()).strip().lower() == "text" for cell in page.iter("td", "th"))


def _find_role(element: Element) -> Role | str:
    tag = str(element.tag)
    if element.get("hidden") is not None or _HIDING_STYLE.search(element.get("style", "")):
        return Role.HIDDEN
    if tag == "option":
        return Role.HIDDEN if element.get("selected") is None else Role.INLINE
    if tag != "input":
        return _ROLES.get(tag, Role.INLINE)
    kind = element.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return "☐" if element.get("checked") is None else "☑"
    return element.get("value", "") if kind in ("text", "number", "date") else Role.HIDDEN


def _clean(text: str, parent: Element) -> str:
    if not _SPACES.search(text):
        return text
    for each in (parent, *parent.iterancestors()) if text.strip() else ():
        if each.tag in ("pre", "textarea") or _KEEPS_SPACES.search(each.get("style", "")):
            return text
    return _SPACES.sub(" ", text)


def _to_sheet(table: Element, number: int) -> Sheet:
    """Places a table's cells on a grid. A cell that spans several stands in the first."""
    rows: list[dict[int, str]] = []
    merges: list[Merge] = []
    spanning: list[Merge] = []
    for index, row in enumerate(table.iter("tr")):
        spanning = [merge for merge in spanning if index in merge.rows]
        above = {merge.columns.start: merge.columns.stop for merge in spanning}
        cells: dict[int, str] = {}
        column = 0
        for cell in row.iterchildren("td", "th"):
            while column in above:
                column = above[column]
            if column >= _MAX_COLUMNS:
                raise MnerError(f"a table is over the limit of {_MAX_COLUMNS:,} columns")
            cells[column] = lay_out(cell, _find_role, _clean)
            height, width = _read_span(cell, "rowspan"), _read_span(cell, "colspan")
            if height > 1 or width > 1:
                merges.append(Merge(range(index, index + height), range(column, column + width)))
                spanning.append(merges[-1])
            column += width
        rows.append(cells)
    return Sheet(
        name=f"table {number}",
        is_hidden=False,
        read_rows=lambda: (fill_gaps(cells) for cells in rows),
        read_merges=lambda: merges,
    )


def fill_gaps(cells: dict[int, str]) -> list[str]:
    """Returns a row from the cells that it has, by their columns."""
    return [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]


def _read_span(cell: Element, attribute: str) -> int:
    digits = re.match(r"\s*([0-9]{1,5})", cell.get(attribute, ""))
    return max(int(digits[1]), 1) if digits else 1
