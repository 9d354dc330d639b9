"""The stage that links each mention to its attributes: doses, values, sites, times and the rest.

Patterns find what has a fixed form, and the model's `attributes` head, if it has one, finds more.
A small grammar for each kind of mention then decides whose each span is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mner.clinical.attributes.actions import REPLACED, link_actions
from mner.clinical.attributes.anchoring import Calendar
from mner.clinical.attributes.durations import link_duration
from mner.clinical.attributes.findings import link_findings
from mner.clinical.attributes.habits import link_habit
from mner.clinical.attributes.links import REACH, Links, are_alike
from mner.clinical.attributes.orders import link_order
from mner.clinical.attributes.parts import ORDER_PART
from mner.clinical.attributes.quantities import parse_quantity, parse_result
from mner.clinical.attributes.times import link_times
from mner.clinical.attributes.values import MEASUREMENT_ALONE, link_value
from mner.doc import Doc, Link, Mention
from mner.records import Attribute, Kind
from mner.spans import Span
from mner.tagger import ATTRIBUTES

_TEXT_ONLY = ("site", "side", "stage", "route", "action")


def link_attributes(doc: Doc) -> None:
    """Gives each mention its attributes, in the order of the text.

    The assertion needs the links too, since a drug that was stopped is past.
    """
    if doc.options.skip_attributes and doc.options.skip_assertion:
        return
    links = _link_all(doc.text, doc.mentions, doc.layers.get(ATTRIBUTES, ()))
    calendar = Calendar(doc)
    for index, outer in enumerate(doc.mentions):
        if found := links.by_mention.get(index, ()):
            _report(doc, outer, found, calendar)
        elif not doc.options.skip_attributes:
            outer.facts.attributes = ()
        for nested in outer.nested:
            own = _link_alone(doc.text, nested, outer, limit=links.next_start(index))
            inherited = found if are_alike(nested.kind, outer.kind) else ()
            _report(doc, nested, own or inherited, calendar)


def is_attribute(text: str) -> bool:
    """Whether a normalised text is wholly a measurement or one part of a drug order."""
    return bool(ORDER_PART.fullmatch(text) or MEASUREMENT_ALONE.fullmatch(text))


def _link_unknown(links: Links, index: int) -> None:
    """Links a mention of unknown kind to whatever stands beside it."""
    claimed = links.claimed
    link_order(links, index)
    if all(link.kind in ("duration", "strength") for link in links.by_mention.get(index, ())):
        links.by_mention.pop(index, None)
        links.claimed = claimed
        link_duration(links, index)
        if index not in links.by_mention:
            link_value(links, index)


_LINKERS: dict[Kind, Callable[[Links, int], None]] = {
    Kind.DISEASE: link_duration,
    Kind.SYMPTOM: link_duration,
    Kind.PROCEDURE: link_duration,
    Kind.HABIT: link_habit,
    Kind.DRUG: link_order,
    Kind.TEST: link_value,
    Kind.IMAGING: link_value,
    Kind.UNKNOWN: _link_unknown,
}


def _link_all(text: str, mentions: Sequence[Mention], hints: Sequence[Span] = ()) -> Links:
    links = Links(text, mentions, hints)
    for index, kind in enumerate(links.kinds):
        if link := _LINKERS.get(kind):
            link(links, index)
            if index in links.by_mention and text.startswith(")", links.ends[index]):
                links.share_with_full_name(index)
    for index in links.indexes_of(Kind.DRUG, Kind.HABIT):
        link_actions(links, index)
    link_findings(links)
    link_times(links)
    return links


def _link_alone(text: str, nested: Mention, outer: Span, limit: int) -> list[Link]:
    """Links a nested mention as if it were the only one from `outer`'s start to `limit`."""
    start = min(max(outer.start, nested.start - REACH), nested.start)
    end = max(min(limit, nested.end + 2 * REACH), nested.end)
    moved = replace(nested, start=nested.start - start, end=nested.end - start)
    found = _link_all(text[start:end], [moved]).by_mention.get(0, [])
    return [Link(start + link.start, start + link.end, link.kind) for link in found]


def _report(doc: Doc, mention: Mention, links: Sequence[Link], calendar: Calendar) -> None:
    if len(links) > 1:
        links = sorted(set(links), key=lambda link: (link.start, -link.end, link.kind))
    mention.facts.links = links
    if not doc.options.skip_attributes:
        attributes = [
            _attribute(doc, mention, link, calendar) for link in links if link.kind != REPLACED
        ]
        mention.facts.attributes = tuple(attributes)


def _attribute(doc: Doc, mention: Mention, link: Link, calendar: Calendar) -> Attribute:
    start, end = doc.offsets.to_source(link.start, link.end)
    written = doc.source[start:end]
    if link.kind in _TEXT_ONLY:
        return Attribute(kind=link.kind, start=start, end=end, text=written)
    words = doc.text[link.start : link.end]
    if link.kind in ("value", "range"):
        quantity = parse_result(words, written, doc.text[mention.start : mention.end])
    else:
        quantity = parse_quantity(link.kind, words)
    unit = quantity.unit
    if link.kind in ("systolic", "diastolic"):
        unit = "kPa" if "kpa" in doc.text[link.end : link.end + 10] else "mm[Hg]"
    return Attribute(
        kind=link.kind,
        start=start,
        end=end,
        text=written,
        value=quantity.value,
        comparator=quantity.comparator,
        low=quantity.low,
        high=quantity.high,
        unit=unit,
        date=calendar.date_of(link) if link.kind == "time" else None,
    )
