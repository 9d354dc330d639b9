"""Reads the sheets of an Excel workbook, as rows of the texts that a person sees.

openpyxl and xlrd are used because they give each cell's number format, where leading zeros live,
and take no memory for the empty cells between filled ones.
"""

import contextlib
import functools
import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from mner.errors import MnerError
from mner.extras import import_extra
from mner.files import MEGABYTE, blame_file, check_size, open_archive, open_bytes
from mner.tables.cells import format_cell

_log = logging.getLogger(__name__)

# Sheets are streamed. The other parts of an .xlsx, and all of an .xls, are held in memory.
_MAX_SHEET_BYTES = 4000 * MEGABYTE
_MAX_SHARED_TEXT_BYTES = 500 * MEGABYTE
_MAX_OTHER_PART_BYTES = 32 * MEGABYTE
_MAX_ROW_BYTES = 100 * MEGABYTE
_MAX_ROW_TAGS = 2_000_000
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384

# The built-in formats of dates and times in East Asian Excel, such as 31 for 2024年3月5日.
_EAST_ASIAN_DATE_FORMATS = frozenset([*range(27, 37), *range(50, 59)])

_MERGED_OR_UNCOMPUTED = re.compile(
    rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)|</f>(?:<v ?/>|<v></v>)?</c>"""
)
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")


class Merge(NamedTuple):
    """Cells that are shown as one. Rows and columns count from 0."""

    rows: range
    columns: range


class Sheet(NamedTuple):
    """A sheet that has not been read yet. Only the first of merged cells holds their text."""

    name: str
    is_hidden: bool
    read_rows: Callable[[], Iterator[list[str]]]
    read_merges: Callable[[], list[Merge]]


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Returns the rows of each visible sheet of an .xlsx or .xls file. They may differ in width."""
    with open_bytes(path) as binary, open_workbook(binary, str(path)) as sheets:
        return {sheet.name: list(sheet.read_rows()) for sheet in sheets if not sheet.is_hidden}


@contextlib.contextmanager
def open_workbook(binary: IO[bytes], name: str) -> Iterator[list[Sheet]]:
    """Lists a workbook's sheets. Any failure to read them becomes an `MnerError`."""
    is_archive = binary.read(2) == b"PK"
    binary.seek(0)
    with blame_file(name, "an Excel workbook"):
        if is_archive:
            with contextlib.closing(_load_xlsx(binary, name)) as book:
                yield [_describe_xlsx(sheet, name) for sheet in book.worksheets]
        else:
            with _load_xls(binary, name) as book:
                yield [_describe_xls(sheet) for sheet in book.sheets()]


def _load_xlsx(binary: IO[bytes], name: str) -> Any:
    openpyxl = import_extra("openpyxl", needed_for=f"reading {name}")
    with open_archive(binary, name) as archive:
        for part in archive.infolist():
            if "sharedstrings" in (path := part.filename.lower()):
                check_size(part.file_size, _MAX_SHARED_TEXT_BYTES, name)
                _check_elements(archive.open(part), b"si>", name)
            elif "worksheets/" in path and path.endswith(".xml"):
                check_size(part.file_size, _MAX_SHEET_BYTES, name)
                _check_elements(archive.open(part), b"row>", name)
            elif path.endswith(("styles.xml", "workbook.xml", "].xml", ".rels")):
                check_size(part.file_size, _MAX_OTHER_PART_BYTES, name)
    # Its warnings are about styles and extensions, and some quote a cell.
    warnings.filterwarnings("ignore", module="openpyxl")
    book = openpyxl.load_workbook(binary, read_only=True, data_only=True, keep_links=False)
    # openpyxl does not know these formats, and would give each date as a count of days.
    book._date_formats = set(book._date_formats) | {
        index
        for index, style in enumerate(book._cell_styles)
        if style.numFmtId in _EAST_ASIAN_DATE_FORMATS
    }
    return book


def _check_elements(xml: IO[bytes], ending: bytes, name: str) -> None:
    """Refuses a row or a text that is too large to parse, before openpyxl holds it whole."""
    tags = size = 0
    with xml:
        while chunk := xml.read(MEGABYTE):
            _, has_ended, rest = chunk.rpartition(ending)
            tags, size = (0, 0) if has_ended else (tags, size)
            tags, size = tags + rest.count(b"<"), size + len(rest)
            if tags > _MAX_ROW_TAGS or size > _MAX_ROW_BYTES:
                limits = f"{_MAX_ROW_TAGS:,} tags or {_MAX_ROW_BYTES // MEGABYTE} MB"
                raise MnerError(f"{name} has a row that is over the limit of {limits}")


def _describe_xlsx(sheet: Any, name: str) -> Sheet:
    return Sheet(
        name=sheet.title,
        is_hidden=sheet.sheet_state != "visible",
        read_rows=functools.partial(_read_xlsx_rows, sheet),
        read_merges=functools.partial(_scan_xlsx, sheet, name),
    )


def _read_xlsx_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # many programs state too few rows, and the rest would be lost
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > _MAX_ROWS or len(row) > _MAX_COLUMNS:
            raise ValueError("larger than a sheet can be")
        yield [_format_xlsx_cell(cell) if cell.value is not None else "" for cell in row]


def _format_xlsx_cell(cell: Any) -> str:
    if isinstance(cell.value, str):  # a carriage return is saved as _x000D_
        return _ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), cell.value)
    return format_cell(cell.value, cell.number_format or "")


def _scan_xlsx(sheet: Any, name: str) -> list[Merge]:
    """Finds the merged cells, which a streaming openpyxl does not, and warns of empty formulas."""
    from openpyxl.utils import range_boundaries

    references: set[bytes] = set()
    with sheet._get_source() as xml:
        overlap = b""
        while chunk := xml.read(MEGABYTE):
            window = overlap + chunk
            whole_tags, _, _ = window.rpartition(b">")
            if b"mergeCell" in window or b"</f>" in window:
                references.update(_MERGED_OR_UNCOMPUTED.findall(whole_tags + b">"))
            overlap = window[-200:]
    if b"" in references:
        _log.warning("%s has formulas with no saved result, which are read as empty", name)
    bounds: list[Any] = [range_boundaries(each.decode()) for each in references if each]
    return [
        Merge(rows=range(top - 1, bottom), columns=range(left - 1, right))
        for left, top, right, bottom in bounds
    ]


def _load_xls(binary: IO[bytes], name: str) -> Any:
    xlrd = import_extra("xlrd", needed_for=f"reading {name}")
    content = binary.read(_MAX_SHARED_TEXT_BYTES + 1)
    check_size(len(content), _MAX_SHARED_TEXT_BYTES, name)
    try:
        return xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise MnerError(f"{name} is encrypted; save a copy without its password") from None
        raise


def _describe_xls(sheet: Any) -> Sheet:
    merges = [
        Merge(rows=range(top, bottom), columns=range(left, right))
        for top, bottom, left, right in sheet.merged_cells
    ]
    return Sheet(
        name=sheet.name,
        is_hidden=bool(sheet.visibility),
        read_rows=lambda: ([_format_xls_cell(c, sheet.book) for c in r] for r in sheet.get_rows()),
        read_merges=lambda: merges,
    )


def _format_xls_cell(cell: Any, book: Any) -> str:
    import xlrd

    match cell.ctype:
        case xlrd.XL_CELL_NUMBER:
            number_format = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            return format_cell(cell.value, getattr(number_format, "format_str", None) or "")
        case xlrd.XL_CELL_DATE:
            with contextlib.suppress(OverflowError):
                moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
                return format_cell(moment.time() if 0 <= cell.value < 1 else moment)
        case xlrd.XL_CELL_BOOLEAN:
            return format_cell(bool(cell.value))
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    return format_cell(cell.value)
