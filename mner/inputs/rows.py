"""Turns a row into a record, whether the row comes from a table or from JSON."""

import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mner.errors import MnerError
from mner.inputs.dates import parse_date
from mner.inputs.source import Source
from mner.records import Entity, Record
from mner.requests import check_metadata, has_surrogate

_log = logging.getLogger(__name__)

_FIELDS = ("id", "text", "patient_id", "date", "metadata")
# From here on a float has lost digits, and as an id it would name somebody else.
_EXACT_FLOATS = 2**53
# What databases, spreadsheets and pandas write for a missing date or metadata.
_MISSING = frozenset({"", "-", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n"})
_BAD_DATE = (
    "the date is left out, because it is ambiguous or not a date; "
    "write the year first, as in 2024-03-05"
)
_BAD_METADATA = (
    'metadata is left out, because it is not a JSON object of strings; write it as in {"ward": "7"}'
)


def field_name(heading: str) -> str:
    """Returns the field that a heading or key names: `patient_id` for `Patient ID`."""
    name = heading.strip().lower()
    return "patient_id" if re.fullmatch("patient[ -]?id", name) else name


def find_columns(source: Source, headings: Sequence[str]) -> dict[str, int]:
    """Returns the index of the column that holds each of a record's fields."""
    names = [field_name(heading) for heading in headings]
    if "text" not in names or names.count("text") > 1 or names.count("id") > 1:
        raise MnerError(f"{source.name} needs one column named text, and at most one named id")
    if "id" not in names:
        _log.warning("%s has no column named id, so its rows are named by number", source.name)
    wanted = (*_FIELDS, "entities") if source.own_entities else _FIELDS
    columns = {name: index for index, name in enumerate(names) if name in wanted}
    # As in JSON, a heading that is spelled exactly wins over other spellings.
    columns |= {name: index for index, name in enumerate(headings) if name in wanted}
    for name in ("date", "metadata"):
        if names.count(name) > 1:
            _log.warning("%s has several columns named %s, so none is read", source.name, name)
            del columns[name]
    return columns


def to_record(source: Source, line: int | str, fields: Mapping[str, object]) -> Record:
    """Returns a row's record, or the error that takes its place.

    A row without an id is named by its file and line. A date or metadata that cannot be read is
    left out, and counted in the source's warnings.
    """
    record_id = ""
    try:
        record_id = _read_id(fields, "id")
        patient_id = _read_id(fields, "patient_id")
        if not isinstance(text := fields.get("text"), str):
            raise MnerError('there is no "text", or it is not a string')
        entities = _read_entities(fields.get("entities")) if source.own_entities else None
    except MnerError as error:
        return source.refuse(line, str(error), record_id)
    place = f"{source.name}:{line}"
    return Record(
        id=record_id or place,
        text=text,
        patient_id=patient_id,
        entities=entities,
        date=_read_date(fields.get("date"), source, place),
        metadata=_read_metadata(fields.get("metadata"), source, place),
    )


def _read_id(fields: Mapping[str, object], name: str) -> str:
    value = _to_int_if_whole(fields.get(name))
    if _is_null(value):
        return ""
    if type(value) not in (str, int):
        raise MnerError(f'"{name}" must be a string or an exact whole number')
    return str(value)


def _read_date(value: object, source: Source, place: str) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, str | int | float) and (date := parse_date(str(_to_int_if_whole(value)))):
        return date
    source.warnings.count(_BAD_DATE, place)
    return ""


def _read_metadata(value: object, source: Source, place: str) -> dict[str, str]:
    """Returns the entries that are strings, in key order. A cell may hold the object as JSON."""
    if _is_missing(value):
        return {}
    if isinstance(value, str):
        value = parse_json(value)
    if not isinstance(value, dict):
        source.warnings.count(_BAD_METADATA, place)
        return {}
    given = {key: each for key, each in value.items() if not _is_null(each)}
    metadata = {key: each for key, each in given.items() if _is_text(key) and _is_text(each)}
    if problem := check_metadata(metadata):
        source.warnings.count(f"metadata is left out, because {problem}", place)
        return {}
    if len(metadata) < len(given):
        source.warnings.count(_BAD_METADATA, place)
    return dict(sorted(metadata.items()))


def _read_entities(value: object) -> list[Entity]:
    """Returns the row's own entities. The extractor checks their values, as for any caller."""
    if not isinstance(value, list):
        raise MnerError('there is no list of "entities", which --own-entities needs')
    return [_read_entity(index, each) for index, each in enumerate(value)]


def _read_entity(index: int, entity: Any) -> Entity:
    if not isinstance(entity, dict) or not entity.keys() >= {"start", "end", "label"}:
        raise MnerError(f'entities[{index}] needs "start", "end" and "label"')
    score = entity.get("score")
    return Entity(
        start=_to_int_if_whole(entity["start"]),
        end=_to_int_if_whole(entity["end"]),
        text=entity.get("text") or "",
        label=entity["label"],
        score=1.0 if score is None else score,
    )


def parse_json(text: str) -> object:
    """Returns the value in a JSON text, or `None` if the text is not JSON."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_missing(value: object) -> bool:
    return _is_null(value) or (isinstance(value, str) and value.strip().lower() in _MISSING)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not has_surrogate(value)


def _to_int_if_whole(value: Any) -> Any:
    """Turns 3.0 into 3. pandas writes whole numbers so when their column has a gap."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS
    return int(value) if is_whole else value
