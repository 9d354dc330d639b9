"""Reads records from JSON objects, each on its own line or all in one array."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mner.corpus.json_rows import json_rows
from mner.errors import MnerError
from mner.files import LongLine, explain_undecodable
from mner.inputs.columns import match_columns
from mner.inputs.rows import find_patient, parse_json, to_record
from mner.inputs.source import Source, is_undecodable
from mner.records import Record
from mner.requests import has_surrogate

# A file that is not JSON Lines is parsed from one string.
_MAX_HELD_CHARACTERS = 200_000_000


def read_json_lines(source: Source) -> Iterator[Record]:
    """Yields a record for each line that is not blank."""
    for number, line in enumerate(source.lines(), start=1):
        if isinstance(line, LongLine):
            yield source.refuse_long_row(number)
        # Files joined with `cat` keep their byte order marks.
        elif is_undecodable(content := line.lstrip("\ufeff").strip()):
            yield _refuse_undecodable(source, number, parse_json(content))
        elif content:
            yield _read_object(source, number, parse_json(content))


def read_json(source: Source) -> Iterator[Record]:
    """Yields the records of an array, of indented objects or of JSON Lines.

    The first two are read into memory, and end at their first syntax error.
    """
    first = source.peek().strip()
    if first != "{" and not first.startswith("["):
        yield from read_json_lines(source)
        return
    if has_surrogate(content := _read_whole(source)):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    path = Path(source.name)
    for row, origin in json_rows(path, content):
        yield _read_object(source, origin.removeprefix(f"{path}:"), row)


def _read_whole(source: Source) -> str:
    pieces, length = [], 0
    for piece in source.pieces():
        pieces.append(piece)
        if (length := length + len(piece)) > _MAX_HELD_CHARACTERS:
            raise MnerError(
                f"{source.name} is over the limit of {_MAX_HELD_CHARACTERS:,} characters for a "
                "JSON array; save it as JSON Lines, which has no such limit"
            )
    return "".join(pieces)


def _refuse_undecodable(source: Source, line: int, row: object) -> Record:
    refused = source.refuse_undecodable(line)
    if not isinstance(row, dict):
        return refused
    columns = match_columns(tuple(row), source.options)
    return replace(refused, patient_id=find_patient(columns, list(row.values())))


def _read_object(source: Source, line: int | str, row: object) -> Record:
    if not isinstance(row, dict):
        problem = "not a JSON object; give one whole object a line, or an array in a .json file"
        return source.refuse(line, problem)
    return to_record(source, line, row)
