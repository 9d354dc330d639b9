"""Records from JSON Lines: an object with `id` and `text` on each line."""

import json
from collections.abc import Iterator

from mner.inputs.fields import field_name
from mner.inputs.source import Source
from mner.records import Record


def read_json_lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(source.lines, start=1):
        # Files joined with `cat` keep their byte order marks.
        if line := line.lstrip("\ufeff").strip():
            yield source.undecodable(number, line) or _parse(source, number, line)


def _parse(source: Source, number: int, line: str) -> Record:
    try:
        row = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        return source.unreadable(
            number, "not a JSON object; JSON Lines has one whole object a line"
        )
    return source.record(number, {field_name(key): value for key, value in row.items()} | row)
