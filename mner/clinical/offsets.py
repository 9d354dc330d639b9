"""Carries entities between a request's offset unit and the code points that the stages use."""

import codecs
from collections.abc import Sequence
from dataclasses import replace

from mner.clinical.stages import Mention
from mner.errors import MnerError
from mner.records import Attribute, Cue, Entity, OffsetUnit
from mner.text.offsets import recount

# The codec, and its bytes to a unit.
_ENCODINGS = {
    OffsetUnit.CODE_POINT: ("utf-32-le", 4),
    OffsetUnit.UTF16: ("utf-16-le", 2),
    OffsetUnit.UTF8: ("utf-8", 1),
}


class MisplacedEntityError(MnerError):
    """One of the caller's own entities does not fit the text."""


def mentions_of(text: str, entities: Sequence[Entity], unit: OffsetUnit) -> list[Mention]:
    """The caller's entities in code points, sorted by their starts."""
    edges = {edge for each in entities for edge in (each.start, each.end)}
    points = _code_points(text, edges, unit)
    mentions = []
    for index, entity in enumerate(entities):
        start, end = points.get(entity.start), points.get(entity.end)
        if start is None or end is None:
            problem = "runs past the end of the text, or parts a character"
        elif entity.text and entity.text != text[start:end]:
            problem = "holds other text than the record does there"
        else:
            # Zero is what a caller on the wire sends who has no score.
            mentions.append((start, end, entity.label, float(entity.score) or 1.0))
            continue
        place = f"entities[{index}] at [{entity.start}, {entity.end})"
        raise MisplacedEntityError(f"{place} {problem}; offsets were read as {unit}")
    return sorted(mentions, key=lambda mention: mention[0])


def _code_points(text: str, offsets: set[int], unit: OffsetUnit) -> dict[int, int]:
    """Leaves out the offsets that are not between two characters."""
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


def recounted(text: str, entities: Sequence[Entity], unit: OffsetUnit) -> tuple[Entity, ...]:
    codec, unit_bytes = _ENCODINGS[unit]
    if unit == OffsetUnit.CODE_POINT or len(text.encode(codec)) == unit_bytes * len(text):
        return tuple(entities)
    parts = (part for entity in entities for part in _parts(entity))
    edges = {edge for part in parts for edge in (part.start, part.end)}
    offsets = recount(text, edges, unit)
    return tuple(_moved(entity, offsets) for entity in entities)


def _parts(entity: Entity) -> list[Entity | Cue | Attribute]:
    return [
        entity,
        *(entity.assertion.cues if entity.assertion else ()),
        *(entity.attributes or ()),
    ]


def _moved(entity: Entity, offsets: dict[int, int]) -> Entity:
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
