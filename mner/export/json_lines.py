"""A JSON object on a line for each result."""

import json
from typing import Any

from mner.records import Attribute, Entity, Result

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_QUANTITY_FIELDS = ("value", "comparator", "low", "high", "unit")


def to_json_line(result: Result) -> str:
    row: dict[str, Any] = {"id": result.id}
    if result.error:
        row["error"] = {"code": result.error.code, "message": result.error.message}
    else:
        row["model"] = result.model
        row["entities"] = list(map(_entity, result.entities))
    return one_line(row)


def one_line(row: dict[str, Any]) -> str:
    line = _encode(row)
    # Line separators beyond ASCII are legal in a JSON string, but some readers split at them.
    for separator in "\x85\u2028\u2029":
        if separator in line:
            line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def _entity(entity: Entity) -> dict[str, Any]:
    """A stage that was off leaves its key out, so that silence never reads as "present"."""
    row: dict[str, Any] = {
        "start": entity.start,
        "end": entity.end,
        "text": entity.text,
        "label": entity.label,
        "score": entity.score,
    }
    if entity.section is not None:
        row["section"] = entity.section or None
    if assertion := entity.assertion:
        row["assertion"] = {
            "certainty": assertion.certainty,
            "experiencer": assertion.experiencer,
            "temporality": assertion.temporality,
            "cues": [{"start": cue.start, "end": cue.end} for cue in assertion.cues],
        }
    if entity.attributes is not None:
        row["attributes"] = list(map(_attribute, entity.attributes))
    if entity.codes is not None:
        row["codes"] = [
            {"system": code.system, "code": code.code, "display": code.display, "score": code.score}
            for code in entity.codes
        ]
    return row


def _attribute(attribute: Attribute) -> dict[str, Any]:
    row = {
        "kind": attribute.kind,
        "start": attribute.start,
        "end": attribute.end,
        "text": attribute.text,
    }
    for name in _QUANTITY_FIELDS:
        if (value := getattr(attribute, name)) is not None:
            row[name] = value
    return row
