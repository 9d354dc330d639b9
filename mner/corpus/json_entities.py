"""Parses one entity of an annotated JSON file, in whichever tool's shape."""

import re
from typing import Any

from mner.corpus.standoff import Annotation
from mner.corpus.units import Unit, count_units
from mner.errors import MnerError

# The keys under which a row may list its entities.
ENTITY_KEYS = ("entities", "mention_data", "label", "labels")


def parse_entity(entity: Any, text: str, origin: str, unit: Unit) -> Annotation:
    """Returns the entity with its offsets as stated, in `unit`."""
    match entity:
        case {"start": start, "end": end, "label": label}:
            return to_annotation(start, end, label, entity.get("text"), origin)
        case [start, end, label] | {"start_offset": start, "end_offset": end, "label": label}:
            return to_annotation(start, end, label, None, origin)  # doccano
        case {"start_pos": start, "end_pos": end, "label_type": label}:  # CCKS
            return to_annotation(start, end, label, None, origin)
        case {"start_idx": start, "end_idx": end, "type": label}:  # CMeEE
            start, end, quote = _offset(start, origin), _offset(end, origin), entity.get("entity")
            # The end is inclusive, except in CMeEE-V2. Only the quote tells the two apart.
            is_exclusive = bool(quote) and text[start:end] == quote
            return to_annotation(start, end + (not is_exclusive), label, quote, origin)
        case {"mention": str(quote), "offset": start} if entity.keys() & {"label", "type"}:
            label = entity.get("label", entity.get("type"))  # ChineseBLUE
            end = _offset(start, origin) + count_units(quote, unit)
            return to_annotation(start, end, label, quote, origin)
    raise MnerError(f'{origin}: an entity needs "start", "end" and "label"')


def to_annotation(
    start: object, end: object, label: object, quote: object, origin: str
) -> Annotation:
    """Checks the types of an entity's JSON values, and returns it as an annotation."""
    if not isinstance(label, str):
        raise MnerError(f"{origin}: a label must be a string")
    ranges = [(_offset(start, origin), _offset(end, origin))]
    return Annotation(ranges, label, quote if isinstance(quote, str) else None, origin)


def _offset(value: object, origin: str) -> int:
    """Parses an offset. ChineseBLUE writes `"3"`, and pandas `3.0`."""
    if digits := re.fullmatch(r"(\d{1,9})(\.0)?", str(value)):
        return int(digits[1])
    raise MnerError(f"{origin}: offsets must be whole numbers from 0")
