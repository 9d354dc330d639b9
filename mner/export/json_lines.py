"""A JSON object on a line for each result."""

import json
from typing import Any

from mner.records import Result


def to_json_line(result: Result) -> str:
    row: dict[str, Any] = {"id": result.id}
    if result.error:
        row["error"] = {"code": result.error.code, "message": result.error.message}
    else:
        row["model"] = result.model
        row["entities"] = [
            {"start": e.start, "end": e.end, "text": e.text, "label": e.label, "score": e.score}
            for e in result.entities
        ]
    # Line separators beyond ASCII are legal in a JSON string, but some readers split at them.
    return json.dumps(row, ensure_ascii=False).translate(_LINE_SEPARATORS) + "\n"


_LINE_SEPARATORS = {point: f"\\u{point:04x}" for point in (0x85, 0x2028, 0x2029)}
