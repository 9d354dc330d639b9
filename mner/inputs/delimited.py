"""Reads records from CSV and similar tables."""

import re
from collections.abc import Iterator

from mner.errors import MnerError
from mner.files import explain_undecodable
from mner.inputs.rows import field_name, find_columns, to_record
from mner.inputs.source import Source, is_undecodable
from mner.records import Record
from mner.requests import UnreadableRecord, has_surrogate
from mner.tables import WRONG_QUOTES, Row, Table

_WHOLE_FROM_PANDAS = re.compile(r"^(0|[1-9]\d*)\.0$")
# Signs that a cell is text and not an id: a space, a character beyond ASCII, or no digit.
_TEXT_SIGNS = [re.compile(sign) for sign in (r"\s", r"[^\0-\x7f]", r"^\D+$")]


def is_header(row: Row) -> bool:
    """Whether a row names a column of texts."""
    return "text" in map(field_name, row.cells)


def read_delimited(source: Source) -> Iterator[Record]:
    """Yields a record for each row below the header.

    After a wrong quote, a line may be a new row or the rest of the broken cell. It is taken for
    the rest if its id looks like text in a way that no earlier id did.
    """
    table = Table(source.lines())
    header = _find_header(source, table)
    columns = find_columns(source, header.cells)
    width = max(index for index, heading in enumerate(header.cells) if heading) + 1
    # Spaces belong to the text, unless one follows each delimiter of the header: `id, text`.
    is_spaced = header.raw.count(f"{header.delimiter} ") >= len(header.cells) - 1 > 0
    rows = table.rows(first_line=header.line + 1, delimiter=header.delimiter, skip_spaces=is_spaced)
    signs_in_ids: set[re.Pattern[str]] = set()
    follows_wrong_quotes = False
    for row in rows:
        fields = _fields(row, columns)
        signs = {sign for sign in _TEXT_SIGNS if sign.search(fields.get("id", ""))}
        if is_undecodable(row.raw):
            yield source.refuse_undecodable(row.line)
        elif (follows_wrong_quotes or row.is_read_again) and not signs <= signs_in_ids:
            yield source.refuse(row.line, "seems to be part of the wrongly quoted cell above")
        elif row.has_wrong_quotes:
            signs_in_ids |= signs
            follows_wrong_quotes = True
            yield source.refuse(row.line, WRONG_QUOTES)
        elif any(cell.strip() for cell in row.cells):
            record = _read_row(source, row, fields, width)
            if not isinstance(record, UnreadableRecord):
                signs_in_ids |= signs
                follows_wrong_quotes = False
            yield record


def _find_header(source: Source, table: Table) -> Row:
    is_text = True
    for row in table.opening():
        if is_header(row):
            return row
        is_text = is_text and not has_surrogate(row.raw) and "\0" not in row.raw
    if not is_text:
        raise MnerError(explain_undecodable(source.name, source.encoding))
    raise MnerError(f"{source.name} has no header row with the columns id and text")


def _fields(row: Row, columns: dict[str, int]) -> dict[str, str]:
    fields = {name: row.cells[index] for name, index in columns.items() if index < len(row.cells)}
    for name in fields.keys() & {"id", "patient_id"}:
        fields[name] = _WHOLE_FROM_PANDAS.sub(r"\1", fields[name].strip())
    return fields


def _read_row(source: Source, row: Row, fields: dict[str, str], width: int) -> Record:
    """Returns a row's record. A row of the wrong width is named by its line: its id may be text."""
    if any(cell.strip() for cell in row.cells[width:]):
        problem = f"more cells than the header names; quote a text that holds {row.delimiter!r}"
        return source.refuse(row.line, problem)
    if "text" not in fields:
        return source.refuse(row.line, "too few cells; quote a text that holds a line break")
    return to_record(source, row.line, fields)
