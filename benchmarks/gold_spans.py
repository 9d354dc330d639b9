"""Runs the stages on a corpus's own spans, with no model."""

from collections.abc import Sequence

from mner import Entity, Extractor, Record
from mner.spans import Span


def annotate_spans(text: str, spans: Sequence[Span]) -> tuple[Entity, ...]:
    """Returns an entity for each span. The spans must be sorted by their starts."""
    entities = [Entity(start=each.start, end=each.end, text="", label=each.label) for each in spans]
    return Extractor([]).annotate(Record(id="gold", text=text, entities=entities)).entities
