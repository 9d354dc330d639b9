"""Works out which unit a file's offsets count, where its tool has several, or says it cannot."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mner.corpus.edges import is_ragged
from mner.corpus.standoff import AnnotatedText, Annotation, recount
from mner.corpus.units import UNIT_FLAG, Unit

_log = logging.getLogger(__name__)


class _Dispute(NamedTuple):
    """An annotation that units put in different places. Only the places that fit are kept."""

    text: str
    stated: Annotation
    places: dict[Unit, tuple[int, int]]


def rank_units(texts: Sequence[AnnotatedText], units: Sequence[Unit], tool: str) -> list[Unit]:
    """Returns `units` with the likeliest first, and warns if the file does not prove that one.

    Quotes and impossible offsets count most, then ragged edges, then the order of `units`.
    """
    disputes = [dispute for each in texts for dispute in _find_disputes(each, units)]
    fitting = {unit: sum(unit in each.places for each in disputes) for unit in units}
    possible = [unit for unit in units if fitting[unit] == max(fitting.values())]
    ragged = {unit: _count_ragged(disputes, unit) for unit in possible}
    # Right offsets give a few ragged spans too, so only a wide margin rules a unit out.
    likely = [unit for unit in possible if ragged[unit] < 3 + 4 * min(ragged.values())]
    _warn_of_doubt(disputes, likely, units[0], tool)
    return list(dict.fromkeys([*likely, *units]))


def _find_disputes(annotated: AnnotatedText, units: Sequence[Unit]) -> Iterator[_Dispute]:
    text, annotations, _ = annotated
    recounted = [recount(text, annotations, unit) for unit in units]
    for stated, *readings in zip(annotations, *recounted, strict=True):
        if any(reading != readings[0] for reading in readings):
            places = {
                unit: reading.ranges[0]
                for unit, reading in zip(units, readings, strict=True)
                if reading and reading.matches(text)
            }
            yield _Dispute(text, stated, places)


def _count_ragged(disputes: Sequence[_Dispute], unit: Unit) -> int:
    return sum(is_ragged(each.text, *each.places[unit]) for each in disputes if unit in each.places)


def _warn_of_doubt(
    disputes: Sequence[_Dispute], likely: Sequence[Unit], usual: Unit, tool: str
) -> None:
    chosen = likely[0]
    doubts = []
    for each in disputes:
        # Without a quote, leaving the tool's usual unit is a judgement that the user should see.
        rivals = [*likely, usual] if each.stated.quote is None else likely
        others = [unit for unit in rivals if each.places.get(unit) != each.places.get(chosen)]
        if each.stated.quote is not None:
            others = [unit for unit in others if {unit, chosen} <= each.places.keys()]
        if others:
            doubts.append((each.stated.origin, others[0]))
    if doubts:
        origin, other = doubts[0]
        _log.warning(
            "%s: the file does not settle what %s's offsets count, which moves %d of its spans; "
            "they are read as %s; confirm that with %s %s, or give %s for %s",
            *(origin, tool, len(doubts), chosen.plural, UNIT_FLAG, chosen, other, other.plural),
        )
