"""Records from JSON: objects with `id` and `text`, each on its line or all in an array."""

import json
from collections.abc import Iterator
from pathlib import Path

from mner.corpus.json_rows import json_rows
from mner.errors import MnerError
from mner.files import undecodable
from mner.inputs.fields import field_name
from mner.inputs.source import Source
from mner.records import Record
from mner.requests import has_surrogate


def read_json_lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(source.lines, start=1):
        # Files joined with `cat` keep their byte order marks.
        if line := line.lstrip("\ufeff").strip():
            yield source.undecodable(number, line) or _record(source, number, _parsed(line))


def read_json(source: Source) -> Iterator[Record]:
    """An array or an indented object is read whole, and ends at its first syntax error."""
    first, source = source.peeked()
    if first.strip() != "{" and not first.lstrip().startswith("["):
        yield from read_json_lines(source)
        return
    if has_surrogate(content := "".join(source.lines)):
        raise MnerError(undecodable(source.name, source.encoding))
    path = Path(source.name)
    for row, origin in json_rows(path, content):
        yield _record(source, origin.removeprefix(f"{path}:"), row)


def _parsed(line: str) -> object:
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None


def _record(source: Source, line: int | str, row: object) -> Record:
    if not isinstance(row, dict):
        problem = "not a JSON object; give one whole object a line, or an array in a .json file"
        return source.unreadable(line, problem)
    return source.record(line, {field_name(key): value for key, value in row.items()} | row)
