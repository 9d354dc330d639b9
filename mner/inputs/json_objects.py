"""Reads records from JSON objects, each on its own line or all in one array."""

from collections.abc import Iterator
from pathlib import Path

from mner.corpus.json_rows import json_rows
from mner.errors import MnerError
from mner.files import explain_undecodable
from mner.inputs.rows import field_name, parse_json, to_record
from mner.inputs.source import Source, is_undecodable
from mner.records import Record
from mner.requests import has_surrogate


def read_json_lines(source: Source) -> Iterator[Record]:
    """Yields a record for each line that is not blank."""
    for number, line in enumerate(source.lines(), start=1):
        # Files joined with `cat` keep their byte order marks.
        line = line.lstrip("\ufeff").strip()
        if is_undecodable(line):
            yield source.refuse_undecodable(number)
        elif line:
            yield _read_object(source, number, parse_json(line))


def read_json(source: Source) -> Iterator[Record]:
    """Yields the records of an array, of indented objects or of JSON Lines.

    The first two are read into memory, and end at their first syntax error.
    """
    first = source.peek().strip()
    if first != "{" and not first.startswith("["):
        yield from read_json_lines(source)
        return
    if has_surrogate(content := "".join(source.lines())):
        raise MnerError(explain_undecodable(source.name, source.encoding))
    path = Path(source.name)
    for row, origin in json_rows(path, content):
        yield _read_object(source, origin.removeprefix(f"{path}:"), row)


def _read_object(source: Source, line: int | str, row: object) -> Record:
    if not isinstance(row, dict):
        problem = "not a JSON object; give one whole object a line, or an array in a .json file"
        return source.refuse(line, problem)
    return to_record(source, line, {field_name(key): value for key, value in row.items()} | row)
