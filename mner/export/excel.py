"""Writes tables as an Excel workbook, a row at a time. Excel's limits never lose anything.

Rows that do not fit a sheet go on to another. A text that does not fit a cell is kept whole, in
parts, on a sheet of its own.
"""

import datetime
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from rich.cells import cell_len

from mner.errors import MnerError
from mner.export.layouts import escape_surrogates
from mner.export.permissions import EVERYONE, Permissions
from mner.export.tables import Table, replacing
from mner.extras import import_extra

_log = logging.getLogger(__name__)

# Excel's limits. It counts a cell's text in UTF-16, and keeps 15 digits of a number.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_UNITS = 32_767
_MAX_INTEGER = 10**15 - 1
_FIRST_DATE = datetime.date(1900, 3, 1)

_PART_CHARACTERS = 16_000  # of up to two units each
_LONG_TEXTS = "long texts"
_CUT = f"… [whole on the sheet '{_LONG_TEXTS}']"
# A fixed date makes the same rows give the same bytes.
_CREATED = datetime.datetime(1980, 1, 1)


def import_xlsxwriter() -> ModuleType:
    """Returns xlsxwriter, or raises `MnerError` with what to install."""
    return import_extra("xlsxwriter", needed_for="writing Excel")


def write_excel(path: Path, tables: Sequence[Table], permissions: Permissions = EVERYONE) -> None:
    """Writes a sheet for each table, in flat memory. Text is never a formula, link or number."""
    xlsxwriter = import_xlsxwriter()
    if any(len(table.columns) > _MAX_COLUMNS for table in tables):
        raise MnerError(f"Excel holds at most {_MAX_COLUMNS:,} columns; write Parquet or CSV")
    with replacing(path, permissions) as partial:
        options = {"constant_memory": True, "tmpdir": partial.parent, "use_zip64": True}
        workbook = _Workbook(xlsxwriter.Workbook(partial, options))
        for table in tables:
            workbook.add_table(table)
        try:
            workbook.book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the `OSError` that it wraps
    for warning in workbook.list_warnings():
        _log.warning("%s: %s", path, warning)


class _Sheets:
    """The sheets of one table. Each starts with the header, and a full one is followed by more."""

    def __init__(self, book: Any, name: str, header: Sequence[str]) -> None:
        self._book = book
        self._header = header
        self.name = name
        self.count = 0
        self._add_sheet()

    def start_row(self) -> None:
        """Moves `sheet` and `row` to the next free row."""
        if self.row + 1 == _MAX_ROWS:
            self._add_sheet()
        self.row += 1

    def _add_sheet(self) -> None:
        self.count += 1
        name = self.name if self.count == 1 else f"{self.name} {self.count}"
        self.sheet = self._book.add_worksheet(name)
        self.row: int = 0
        bold = self._book.add_format({"bold": True})
        for column, heading in enumerate(self._header):
            self.sheet.set_column(column, column, min(max(cell_len(heading) + 4, 12), 40))
            self.sheet.write_string(0, column, heading, bold)
        self.sheet.freeze_panes(1, 0)


class _Workbook:
    """Puts each cell in a form that Excel keeps exactly."""

    def __init__(self, book: Any) -> None:
        book.set_properties({"created": _CREATED})
        self.book = book
        self._date_format = book.add_format({"num_format": "yyyy-mm-dd"})
        self._tables: list[_Sheets] = []
        self._parts: _Sheets | None = None
        self._long_texts = 0

    def add_table(self, table: Table) -> None:
        sheets = _Sheets(self.book, table.name, list(table.columns))
        self._tables.append(sheets)
        for row in table.rows:
            self._add_row(sheets, row)

    def list_warnings(self) -> list[str]:
        warnings = [
            f"'{each.name}' has too many rows for one sheet, so it takes {each.count} sheets"
            for each in self._tables
            if each.count > 1
        ]
        if self._long_texts:
            warnings.append(
                f"texts too long for a cell: {self._long_texts:,}; "
                f"each is whole on the sheet '{_LONG_TEXTS}'"
            )
        return warnings

    def _add_row(self, sheets: _Sheets, cells: Sequence[object]) -> None:
        sheets.start_row()
        sheet, row = sheets.sheet, sheets.row
        for column, cell in enumerate(cells):
            match cell:
                case None | "":
                    pass
                case bool():
                    sheet.write_boolean(row, column, cell)
                case int() if abs(cell) <= _MAX_INTEGER:
                    sheet.write_number(row, column, cell)
                case float() if math.isfinite(cell):
                    sheet.write_number(row, column, cell)
                case datetime.date() if type(cell) is datetime.date and cell >= _FIRST_DATE:
                    sheet.write_datetime(row, column, cell, self._date_format)
                case _:
                    text = escape_surrogates(str(cell))
                    if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_UNITS:
                        self._add_long_text(text, sheet.name, row, column)
                        text = text[:_PART_CHARACTERS] + _CUT
                    sheet.write_string(row, column, text)

    def _add_long_text(self, text: str, sheet_name: str, row: int, column: int) -> None:
        self._long_texts += 1
        if self._parts is None:
            self._parts = _Sheets(self.book, _LONG_TEXTS, ["sheet", "cell", "part", "text"])
        cell = import_xlsxwriter().utility.xl_rowcol_to_cell(row, column)
        for number, start in enumerate(range(0, len(text), _PART_CHARACTERS), start=1):
            part = text[start : start + _PART_CHARACTERS]
            self._add_row(self._parts, [sheet_name, cell, number, part])
