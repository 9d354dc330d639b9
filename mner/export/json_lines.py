"""Writes a JSON object on a line for each result."""

import json
from collections.abc import Mapping
from typing import Any

from mner.export.layouts import Layout
from mner.records import Attribute, Code, Entity, Record, Result
from mner.requests import UnreadableRecord

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
_OPTIONAL_FIELDS = ("value", "comparator", "low", "high", "unit", "date")


def to_json_line(record: Record, result: Result, *, with_text: bool = False) -> str:
    """Returns the result's line, with the fields that are passed on from the record."""
    row: dict[str, Any] = {"id": result.id}
    if result.error:
        row["error"] = {"code": result.error.code, "message": result.error.message}
    else:
        row["model"] = result.model
        row["entities"] = [_entity_object(entity) for entity in result.entities]
        row["model_version"] = result.model_version
    if record.patient_id:
        row["patient_id"] = record.patient_id
    if record.date:
        row["date"] = record.date
    if record.metadata:
        row["metadata"] = dict(record.metadata)
    if with_text and not isinstance(record, UnreadableRecord):
        row["text"] = record.text
    return one_line(row)


def one_line(row: Mapping[str, Any]) -> str:
    """Returns an object as one line of JSON."""
    line = _encode(row)
    # Line separators beyond ASCII are legal in a JSON string, but some readers split at them.
    for separator in "\x85\u2028\u2029":
        if separator in line:
            line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line + "\n"


def _entity_object(entity: Entity) -> dict[str, Any]:
    """Returns an entity's keys. A stage that was off has none, so nobody reads it as "present"."""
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
        row["attributes"] = [_attribute_object(each) for each in entity.attributes]
    if entity.codes is not None:
        row["codes"] = [_code_object(code) for code in entity.codes]
    if entity.heading:
        row["heading"] = entity.heading
    if entity.candidates is not None:
        row["candidates"] = [_code_object(code) for code in entity.candidates]
    return row


def _code_object(code: Code) -> dict[str, Any]:
    return {"system": code.system, "code": code.code, "display": code.display, "score": code.score}


def _attribute_object(attribute: Attribute) -> dict[str, Any]:
    row = {
        "kind": attribute.kind,
        "start": attribute.start,
        "end": attribute.end,
        "text": attribute.text,
    }
    for name in _OPTIONAL_FIELDS:
        if (value := getattr(attribute, name)) is not None:
            row[name] = value
    return row


LAYOUT: Layout = Layout(name="jsonl", render=lambda record, result, _: to_json_line(record, result))
LAYOUT_WITH_TEXT: Layout = Layout(
    name="jsonl with text",
    render=lambda record, result, _: to_json_line(record, result, with_text=True),
)
