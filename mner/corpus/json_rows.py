"""Cuts a JSON file into rows that know their line, whether it is JSON Lines or one array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mner.errors import MnerError

# CCKS has raw tabs inside strings.
_DECODER = json.JSONDecoder(strict=False)
# Files joined with `cat` keep their byte order marks.
_BETWEEN_ROWS = re.compile(r"[\s\ufeff,]*")


def json_rows(path: Path, content: str) -> Iterator[tuple[Any, str]]:
    """Yields each row with its origin. Rows that share a line are numbered too."""
    content = content.rstrip()
    is_array = content.lstrip().startswith("[")
    position = content.index("[") + 1 if is_array else 0
    stop = len(content) - (is_array and content.endswith("]"))
    line, counted, count = 1, 0, 0
    while (between := _BETWEEN_ROWS.match(content, position)) and (start := between.end()) < stop:
        breaks = content.count("\n", counted, start)
        line, counted, count = line + breaks, start, count + 1
        origin = f"{path}:{line}" + (f" (document {count})" if count > 1 and not breaks else "")
        try:
            row, position = _DECODER.raw_decode(content, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise MnerError(f"{origin}: not valid JSON ({error.msg}: {place})") from None
        except (ValueError, RecursionError):
            raise MnerError(f"{origin}: not valid JSON (too deep, or a number too long)") from None
        yield row, origin
    if is_array and (stop == len(content) or position > stop):
        raise MnerError(f"{path}:{line}: not valid JSON (the array is cut short after this row)")
