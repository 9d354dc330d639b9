"""Reads records from JSON objects, each on its own line or all in one array."""

from collections.abc import Iterator
from pathlib import Path

from mner.corpus.json_rows import json_rows
from mner.errors import MnerError
from mner.files import LongLine, explain_undecodable
from mner.inputs.rows import parse_json, to_record
from mner.inputs.source import Source, is_undecodable
from mner.records import Record
from mner.requests import has_surrogate


def read_json_lines(source: Source) -> Iterator[Record]:
    """Yields a record for each line that is not blank."""
    for number, line in enumerate(source.lines(), start=1):
        if isinstance(line, LongLine):
            yield source.refuse_long_row(number)
        # Files joined with `cat` keep their byte order marks.
        elif is_undecodable(content := line.lstrip("\ufeff").strip()):
            yield source.refuse_undecodable(number)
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
    if has_surrogate(content := "".join(source.pieces())):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    path = Path(source.name)
    for row, origin in json_rows(path, content):
        yield _read_object(source, origin.removeprefix(f"{path}:"), row)


def _read_object(source: Source, line: int | str, row: object) -> Record:
    if not isinstance(row, dict):
        problem = "not a JSON object; give one whole object a line, or an array in a .json file"
        return source.refuse(line, problem)
    return to_record(source, line, row)
