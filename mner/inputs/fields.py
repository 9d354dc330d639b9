"""The values of a row, as JSON, CSV and pandas write them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from mner.errors import MnerError
from mner.records import Entity

# Past this a float has lost digits, and as an id would name somebody else.
_EXACT_FLOATS = 2**53


def field_name(key: str) -> str:
    """`Patient ID` and `patientId` are `patient_id`."""
    name = key.strip().lower()
    return "patient_id" if re.fullmatch("patient[ -]?id", name) else name


def identifier(fields: Mapping[str, object], name: str) -> str:
    """Empty if the row has none."""
    value = _whole(fields.get(name))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if type(value) not in (str, int):
        raise MnerError(f'"{name}" must be a string or an exact whole number')
    return str(value)


def entities(fields: Mapping[str, object]) -> list[Entity]:
    """Their values are checked later, like those of any caller's entities."""
    if not isinstance(listed := fields.get("entities"), list):
        raise MnerError('there is no list of "entities", which --own-entities needs')
    return [_entity(index, each) for index, each in enumerate(listed)]


def _entity(index: int, entity: Any) -> Entity:
    if not isinstance(entity, dict) or not entity.keys() >= {"start", "end", "label"}:
        raise MnerError(f'entities[{index}] needs "start", "end" and "label"')
    score = entity.get("score")
    return Entity(
        _whole(entity["start"]),
        _whole(entity["end"]),
        entity.get("text") or "",
        entity["label"],
        1.0 if score is None else score,
    )


def _whole(value: Any) -> Any:
    """pandas writes 3 as 3.0 once its column has a gap."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS
    return int(value) if is_whole else value
