"""Converts offsets between code points and the units that other languages index strings by."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mner.errors import MnerError
from mner.records import Attribute, Cue, Entity, Identifier, OffsetUnit
from mner.spans import Span

# The codec, and its bytes to a unit.
_ENCODINGS = {
    OffsetUnit.CODE_POINT: ("utf-32-le", 4),
    OffsetUnit.UTF16: ("utf-16-le", 2),
    OffsetUnit.UTF8: ("utf-8", 1),
}


class MisplacedEntityError(MnerError):
    """One of the caller's own entities does not fit the text."""


def spans_from_unit(text: str, entities: Sequence[Entity], unit: OffsetUnit) -> list[Span]:
    """Returns the caller's entities as spans of code points, sorted by their starts."""
    edges = {edge for entity in entities for edge in (entity.start, entity.end)}
    points = _to_code_points(text, edges, unit)
    spans = []
    for index, entity in enumerate(entities):
        start, end = points.get(entity.start), points.get(entity.end)
        if start is None or end is None:
            problem = "runs past the end of the text, or splits a character"
        elif entity.text and entity.text != text[start:end]:
            problem = "holds other text than the record does there"
        else:
            # On the wire, a caller with no score sends zero.
            spans.append(Span(start, end, entity.label, float(entity.score) or 1.0))
            continue
        place = f"entities[{index}] at [{entity.start}, {entity.end})"
        raise MisplacedEntityError(f"{place} {problem}; offsets were read as {unit}")
    return sorted(spans, key=lambda span: span.start)


def entities_to_unit(text: str, entities: Sequence[Entity], unit: OffsetUnit) -> tuple[Entity, ...]:
    """Returns the entities with all their offsets, of cues and attributes too, in `unit`."""
    codec, unit_bytes = _ENCODINGS[unit]
    if unit == OffsetUnit.CODE_POINT or len(text.encode(codec)) == unit_bytes * len(text):
        return tuple(entities)
    parts = (part for entity in entities for part in _parts_of(entity))
    offsets = recount(text, {edge for part in parts for edge in (part.start, part.end)}, unit)
    return tuple(_move(entity, offsets) for entity in entities)


def identifiers_to_unit(
    original: str, new_text: str, identifiers: Sequence[Identifier], unit: OffsetUnit
) -> tuple[Identifier, ...]:
    """Returns the identifiers with their offsets into both texts in `unit`."""
    if unit == OffsetUnit.CODE_POINT:
        return tuple(identifiers)
    old = recount(original, (edge for each in identifiers for edge in (each.start, each.end)), unit)
    edges = (edge for each in identifiers for edge in (each.new_start, each.new_end))
    new = recount(new_text, edges, unit)
    return tuple(
        Identifier(
            start=old[each.start],
            end=old[each.end],
            label=each.label,
            new_start=new[each.new_start],
            new_end=new[each.new_end],
        )
        for each in identifiers
    )


def recount(text: str, offsets: Iterable[int], unit: OffsetUnit) -> dict[int, int]:
    """Maps each code point offset to its value in `unit`, reading the text once."""
    codec, unit_bytes = _ENCODINGS[unit]
    recounted = {}
    previous = total = 0
    for offset in sorted(offsets):
        total += len(text[previous:offset].encode(codec)) // unit_bytes
        recounted[offset], previous = total, offset
    return recounted


def _to_code_points(text: str, offsets: Iterable[int], unit: OffsetUnit) -> dict[int, int]:
    """Maps each offset in `unit` to code points, unless it is not between two characters."""
    codec, unit_bytes = _ENCODINGS[unit]
    encoded = text.encode(codec)
    decoder = codecs.getincrementaldecoder(codec)()
    points = {}
    previous = total = 0
    for offset in sorted(offsets):
        total += len(decoder.decode(encoded[previous * unit_bytes : offset * unit_bytes]))
        unfinished, _ = decoder.getstate()
        if not unfinished and offset * unit_bytes <= len(encoded):
            points[offset] = total
        previous = offset
    return points


def _parts_of(entity: Entity) -> list[Entity | Cue | Attribute]:
    cues = entity.assertion.cues if entity.assertion else ()
    return [entity, *cues, *(entity.attributes or ())]


def _move(entity: Entity, offsets: Mapping[int, int]) -> Entity:
    assertion, attributes = entity.assertion, entity.attributes
    if assertion and assertion.cues:
        cues = tuple(Cue(offsets[cue.start], offsets[cue.end]) for cue in assertion.cues)
        assertion = replace(assertion, cues=cues)
    if attributes:
        attributes = tuple(
            replace(each, start=offsets[each.start], end=offsets[each.end]) for each in attributes
        )
    start, end = offsets[entity.start], offsets[entity.end]
    return replace(entity, start=start, end=end, assertion=assertion, attributes=attributes)
