"""Opens delimited text, a workbook or a JSON array as rows of cells."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from mner.errors import MnerError
from mner.files import TABLE_ENCODING_FLAG, open_bytes, open_text
from mner.tables import Row, Table, read_sheets, read_table

_WORKBOOKS = (".xlsx", ".xlsm")
# How the two formats of Excel begin.
_WORKBOOK_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_OPENING_ROWS = 50


class Grid:
    """The rows of one table.

    Attributes:
        name: The sheet's name, if it is one.
        place: What a message calls it.
        is_text: Whether it is delimited text.
        opening: The first rows. Those of a text are split at every possible delimiter.
    """

    def __init__(self, path: Path, source: Table | Sequence[list[str]], name: str = "") -> None:
        self.name, self.place = name, f"{path}[{name}]" if name else str(path)
        self.is_text = isinstance(source, Table)
        self._source = source
        if isinstance(source, Table):
            self.opening = list(source.opening())
        else:
            self.opening = list(_number_rows(source[:_OPENING_ROWS], first_line=1))

    def rows(self, first_line: int, delimiter: str) -> Iterator[Row]:
        """Yields the rows from a line on. Call it once."""
        if isinstance(self._source, Table):
            return self._source.rows(first_line=first_line, delimiter=delimiter, skip_spaces=True)
        return _number_rows(self._source[first_line - 1 :], first_line)


def open_grids(path: Path, encoding: str) -> list[Grid]:
    """Returns a grid for each sheet of a workbook that is not empty, or else one for the file."""
    if _is_workbook(path):
        sheets = read_sheets(path).items()
        return [Grid(path, rows, name) for name, rows in sheets if any(map(any, rows))]
    if path.suffix.lower() == ".json":
        return [Grid(path, _read_json(path, encoding))]
    return [Grid(path, read_table(path, encoding))]


def _is_workbook(path: Path) -> bool:
    """Whether a file is Excel's. Hospital systems also export delimited text as `.xls`."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in _WORKBOOKS
    with open_bytes(path) as file:
        return file.read(4) in _WORKBOOK_SIGNATURES


def _number_rows(rows: Sequence[list[str]], first_line: int) -> Iterator[Row]:
    for line, cells in enumerate(rows, start=first_line):
        yield Row(line=line, raw="", delimiter="", cells=[cell.strip() for cell in cells])


def _read_json(path: Path, encoding: str) -> list[list[str]]:
    """Returns a header of all keys, and a row for each object. A list is joined with bars."""
    with open_text(path, encoding, flag=TABLE_ENCODING_FLAG) as file:
        text = file.read()
    try:
        objects = json.loads(text, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        objects = None
    if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
        raise MnerError(f"{path} is not a JSON array of objects")
    keys = list(dict.fromkeys(key for each in objects for key in each))
    return [keys, *([_to_cell(each.get(key)) for key in keys] for each in objects)]


def _to_cell(value: object) -> str:
    values = value if isinstance(value, list) else [value]
    return "|".join(each for each in values if isinstance(each, str))
