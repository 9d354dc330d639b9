"""Reads records from CSV and similar tables."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mner.errors import MnerError
from mner.files import explain_undecodable
from mner.inputs.columns import Columns, explain_no_header, find_columns, is_header
from mner.inputs.rows import read_row
from mner.inputs.source import Source, is_undecodable
from mner.records import Record
from mner.requests import MAX_ID_CHARACTERS, UnreadableRecord, has_surrogate
from mner.tables import WRONG_QUOTES, Row, Table

# pandas writes 3 as 3.0, and exports for Excel write 007 as ="007".
_DRESSED_ID = re.compile(r'(0|[1-9]\d*)\.0|="(.*)"')
_ROUNDED_BY_EXCEL = re.compile(r"\d\.\d+E\+\d\d")
_PLAIN_ID = re.compile(r"(?=.*\d)[\w-]{1,64}", re.ASCII)
# Signs that a cell is text and not an id: a space, a character beyond ASCII, or no digit.
_TEXT_SIGNS = [re.compile(sign) for sign in (r"\s", r"[^\0-\x7f]", r"^\D+$")]
_WORDS = re.compile(r"[A-Za-z]{2} [A-Za-z]{2}|[\u4e00-\u9fff]{3}")
_QUOTE_LINE_BREAKS = "quote a text that holds a line break"


class _IdHistory:
    """Tells a new row from the rest of a broken cell, by whether its id looks like those before.

    An id is unlike them if it looks like text in a way that none of them did.
    """

    def __init__(self) -> None:
        self._signs: set[re.Pattern[str]] | None = None
        self._follows_wrong_quotes = False
        self._quotes_line_breaks = False

    def add(self, row: Row, record_id: str) -> None:
        signs = self._signs or set()
        self._signs = signs | {sign for sign in _TEXT_SIGNS if sign.search(record_id)}
        self._follows_wrong_quotes = row.has_wrong_quotes
        if not self._quotes_line_breaks and '"' in row.raw and not row.has_wrong_quotes:
            self._quotes_line_breaks = any("\n" in cell for cell in row.cells)

    def continues_wrong_quotes(self, row: Row, record_id: str) -> bool:
        return (self._follows_wrong_quotes or row.is_read_again) and self._is_unlike(record_id)

    def continues_unquoted_text(self, row: Row, record_id: str) -> bool:
        """Whether a row is a sentence with a comma in it, from a program that does not quote."""
        if self._signs is None or self._quotes_line_breaks or record_id[-1:].isdigit():
            return False
        is_prose = _WORDS.search(record_id) or f"{record_id}, " in row.raw
        return bool(is_prose) and '"' not in row.raw and self._is_unlike(record_id)

    def _is_unlike(self, record_id: str) -> bool:
        return any(
            sign.search(record_id) for sign in _TEXT_SIGNS if sign not in (self._signs or ())
        )


def read_delimited(source: Source) -> Iterator[Record]:
    """Yields a record for each row below the header."""
    table = Table(source.lines())
    header = _find_header(source, table)
    columns = find_columns(source, header.cells)
    # Spaces belong to the text, unless one follows each delimiter of the header: `id, text`.
    is_spaced = header.raw.count(f"{header.delimiter} ") >= len(header.cells) - 1 > 0
    rows = table.rows(first_line=header.line + 1, delimiter=header.delimiter, skip_spaces=is_spaced)
    history = _IdHistory()
    patient_above = ""
    for row in rows:
        if below := columns.read_new_header(row.cells, source.options):
            columns = below
        elif record := _read_row(source, row, columns, history, patient_above=patient_above):
            patient_above = record.patient_id
            yield record


def _read_row(
    source: Source, row: Row, columns: Columns, history: _IdHistory, *, patient_above: str
) -> Record | None:
    """Returns a row's record, the error that takes its place, or `None` if it is empty."""
    id_index = columns.fields.get("id", columns.fields.get("patient_id", columns.width))
    has_id = id_index < min(columns.width, len(row.cells))
    record_id = row.cells[id_index].strip() if has_id else ""
    if is_undecodable(row.raw):
        refused = source.refuse_undecodable(row.line)
    elif history.continues_wrong_quotes(row, record_id):
        refused = source.refuse(row.line, "seems to be part of the wrongly quoted cell above")
        return replace(refused, patient_id=patient_above)
    elif row.is_too_long:
        is_id = "id" in columns.fields and len(record_id) <= MAX_ID_CHARACTERS
        refused = source.refuse_long_row(row.line, record_id if is_id else "")
    elif row.has_wrong_quotes:
        history.add(row, record_id)
        refused = source.refuse(row.line, WRONG_QUOTES)
    elif not any(map(str.strip, row.cells)):
        return None
    elif problem := _check_width(row, columns):
        refused = source.refuse(row.line, problem)  # named by its line, as its id may be text
    elif history.continues_unquoted_text(row, record_id):
        refused = source.refuse(
            row.line, f"seems to go on with the text above; {_QUOTE_LINE_BREAKS}"
        )
        return replace(refused, patient_id=patient_above)
    else:
        record = read_row(source, row.line, columns, _clean_cells(source, row, columns))
        if not isinstance(record, UnreadableRecord):
            history.add(row, record_id)
        return record
    return replace(refused, patient_id=_find_patient_of_broken_row(row, columns))


def _find_patient_of_broken_row(row: Row, columns: Columns) -> str:
    """Returns the patient if it stands before the text, and the row's ids look like ids."""
    index = columns.fields.get("patient_id")
    if index is None or not index < min(*columns.texts, len(row.cells) - 1):
        return ""
    ids = {name: _undress(row.cells[at]) for name, at in columns.fields.items() if at <= index}
    is_in_place = all(_PLAIN_ID.fullmatch(ids[name]) for name in ids.keys() & {"id", "patient_id"})
    return ids["patient_id"] if is_in_place else ""


def _find_header(source: Source, table: Table) -> Row:
    opening = []
    for row in table.opening():
        if is_header(row.cells, source.options):
            return row
        opening.append(row)
    if any(has_surrogate(row.raw) or "\0" in row.raw for row in opening):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    delimiter = guess_delimiter(opening)
    rows = [row.cells for row in opening if row.delimiter == delimiter]
    raise MnerError(explain_no_header(source, rows))


def guess_delimiter(opening: list[Row]) -> str:
    """Returns the delimiter of the first line that has several cells, for use in a message."""
    split = [row for row in opening if sum(map(bool, row.cells)) > 1]
    first = [row for row in split if row.line == split[0].line]
    return max(first, key=lambda row: len(row.cells)).delimiter if first else ","


def _check_width(row: Row, columns: Columns) -> str | None:
    if any(map(str.strip, row.cells[columns.width :])):
        return f"more cells than the header names; quote a text that holds {row.delimiter!r}"
    if len(row.cells) <= min(columns.texts):
        return f"too few cells; {_QUOTE_LINE_BREAKS}"
    return None


def _clean_cells(source: Source, row: Row, columns: Columns) -> list[str]:
    """Returns a cell for each column, with ids as they were before a program wrote them out."""
    cells = row.cells + [""] * (len(columns.headings) - len(row.cells))
    for name in ("id", "patient_id"):
        if (index := columns.fields.get(name)) is not None and index not in columns.texts:
            cells[index] = _undress(cells[index])
            if _ROUNDED_BY_EXCEL.fullmatch(cells[index]):
                problem = f"the {name} has lost its last digits in Excel; export it again as text"
                source.warnings.count(problem, f"{source.name}:{row.line}")
                if name == "patient_id":  # thousands of patients would share it
                    cells[index] = ""
    return cells


def _undress(cell: str) -> str:
    dressed = _DRESSED_ID.fullmatch(cell.strip())
    return dressed[1] or dressed[2] if dressed else cell.strip()
