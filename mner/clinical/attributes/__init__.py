"""The stage that links drugs to their orders, tests to their values and findings to durations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from mner.clinical.attributes.durations import link_duration
from mner.clinical.attributes.links import REACH, Links, are_alike
from mner.clinical.attributes.orders import ORDER_PART, link_order
from mner.clinical.attributes.patterns import MEASUREMENT
from mner.clinical.attributes.quantities import parse_quantity
from mner.clinical.attributes.values import link_value
from mner.doc import Doc, Mention
from mner.records import Attribute, Kind
from mner.spans import Span

_MEASUREMENT = re.compile(MEASUREMENT)


def link_attributes(doc: Doc) -> None:
    """Gives each mention its attributes, in the order of the text."""
    if doc.options.skip_attributes:
        return
    links = _link_all(doc.text, doc.mentions)
    for index, outer in enumerate(doc.mentions):
        spans = links.by_mention.get(index, ())
        outer.facts.attributes = _attributes(doc, spans)
        for nested in outer.nested:
            own = _link_alone(doc.text, nested, outer, limit=links.next_start(index))
            inherited = spans if are_alike(nested.kind, outer.kind) else ()
            nested.facts.attributes = _attributes(doc, own or inherited)


def is_attribute(text: str) -> bool:
    """Whether a normalised text is wholly a measurement or one part of a drug order."""
    return bool(ORDER_PART.fullmatch(text) or _MEASUREMENT.fullmatch(text))


def _link_unknown(links: Links, index: int) -> None:
    """Links a mention of unknown kind to whatever stands beside it."""
    claimed = links.claimed
    link_order(links, index)
    if all(link.label == "duration" for link in links.by_mention.get(index, ())):
        links.by_mention.pop(index, None)
        links.claimed = claimed
        link_duration(links, index)
        if index not in links.by_mention:
            link_value(links, index)


_LINKERS: dict[Kind, Callable[[Links, int], None]] = {
    Kind.DISEASE: link_duration,
    Kind.SYMPTOM: link_duration,
    Kind.HABIT: link_duration,
    Kind.DRUG: link_order,
    Kind.TEST: link_value,
    Kind.IMAGING: link_value,
    Kind.UNKNOWN: _link_unknown,
}


def _link_all(text: str, mentions: Sequence[Mention]) -> Links:
    links = Links(text, mentions)
    for index, kind in enumerate(links.kinds):
        if link := _LINKERS.get(kind):
            link(links, index)
            links.share_with_full_name(index)
    return links


def _link_alone(text: str, nested: Mention, outer: Span, limit: int) -> list[Span]:
    """Links a nested mention as if it were the only one from `outer`'s start to `limit`."""
    start = min(max(outer.start, nested.start - REACH), nested.start)
    end = max(min(limit, nested.end + 2 * REACH), nested.end)
    moved = replace(nested, start=nested.start - start, end=nested.end - start)
    spans = _link_all(text[start:end], [moved]).by_mention.get(0, [])
    return [Span(start + span.start, start + span.end, span.label) for span in spans]


def _attributes(doc: Doc, spans: Sequence[Span]) -> tuple[Attribute, ...]:
    return tuple([_attribute(doc, span) for span in spans])


def _attribute(doc: Doc, span: Span) -> Attribute:
    start, end = doc.offsets.to_source(span.start, span.end)
    quantity = parse_quantity(span.label, doc.text[span.start : span.end])
    return Attribute(
        kind=span.label,
        start=start,
        end=end,
        text=doc.source[start:end],
        value=quantity.value,
        comparator=quantity.comparator,
        low=quantity.low,
        high=quantity.high,
        unit=quantity.unit,
    )
