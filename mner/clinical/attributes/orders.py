"""Links a drug to its order: the dose, frequency, route and duration."""

import re

from mner.clinical.attributes.links import LONGEST_LIST, REACH, Links
from mner.clinical.attributes.numbers import START
from mner.clinical.attributes.patterns import DOSE, DURATION, FREQUENCY, ROUTE
from mner.clinical.attributes.units import WORD_END
from mner.clinical.characters import HAN
from mner.clinical.word_patterns import either, en, zh
from mner.spans import Span

_MOST_PARTS = 8
_REACH_BEFORE = 36

_ABBREVIATION_END = rf"{WORD_END}(?:(?<=\.[a-z])\.)?"
# One part of an order. A duration may follow an x with no space: "bidx5 days".
ORDER_PART = re.compile(
    rf"{START}(?:(?P<dose>{DOSE})(?! ?/ ?(?:[dmuμ]?l|mm|毫?升))"
    rf"|(?P<frequency>{FREQUENCY}){_ABBREVIATION_END}"
    rf"|(?P<route>{ROUTE}){_ABBREVIATION_END}|(?P<duration>{DURATION}))"
    rf"|(?:(?<=[a-z]x)|(?<=\bx)){DURATION}"
)
# Between a drug and a part, or two parts, stand a few words that start no other statement.
# Each repeat is possessive and bounded, so that a long list costs no more than its length.
_BETWEEN_PARTS = re.compile(
    rf"(?: ?\([^()]{{1,24}}\))?(?:[ \"():*×/®-]|d[\d,d-]{{1,7}}|[\d.]{{1,5}} ?%|{either('meals')}"
    rf"|(?:(?!{zh('order_enders')}){HAN}){{1,5}}+(?!{HAN})"
    rf"|(?!{en('order_enders')}\b)[a-z]++\b){{0,14}}+"
    rf"(?:[,、] ?(?:{either('meals')}|{either('order_continuers')}| )*+)?"
)
# What a drug is dissolved in, and how many a box holds, are not its dose.
_SOLVENT_OR_PACK = re.compile(
    rf" ?(?:\+|{either('dissolved_in')}) ?(?:[\d.]{{1,4}}%)? ?"
    rf"{either('solvents')}{zh('solutions')}? ?\d{{1,4}} ?(?:ml|毫升)中?"
    rf"| ?[*×x] ?(?:[7-9]|\d{{2,3}}){zh('pack_units')}"
)
_BEFORE_POINT_IN_TIME = re.compile(
    rf"(?:\b(?:{en('not_before_duration')}|of)|{zh('not_before_duration')}) ?$"
)
_BEFORE_LENGTH = re.compile(rf"{en('duration_nouns')} of ?$")
_BEFORE_DRUG = re.compile(rf"[ \"(:]*(?:{en('order_nouns')} )?(?:of |with |的|药物)?[ \"]*")
# A quick test of whether the text before a drug can be the end of a part.
_MAY_END_PART = re.compile(r"[\d服注滴推点入用化]|[a-z] $")
_DOSE_CHANGE = re.compile(rf" to |{zh('dose_changes')}")
_COMMA = re.compile(r"[,、]")
_BETWEEN_DRUGS = re.compile(rf"[\" )]*(?:[、+]|{zh('drug_conjunctions')})[\" ]*")


def link_order(links: Links, index: int) -> None:
    """Links a drug to the parts of its order, on both sides of it."""
    if parts := _parts_before(links, index) + _parts_after(links, index):
        links.by_mention[index] = parts
        links.claimed = max(links.claimed, parts[-1].end)
    _share_route(links, index)


def _parts_before(links: Links, index: int) -> list[Span]:
    """Returns the parts in 口服X, "IV X" and "a 7-day course of X"."""
    text, position = links.text, links.starts[index]
    floor = links.free_start(index, _REACH_BEFORE)
    parts: list[Span] = []
    if floor < position and _MAY_END_PART.search(text, max(floor, position - 4), position):
        for found in reversed(list(ORDER_PART.finditer(text, floor, position))):
            part, gap = _span_of(found, 0), text[found.end() : position]
            if not _BEFORE_DRUG.fullmatch(gap) or (part.label == "duration" and "of" not in gap):
                break
            parts.insert(0, part)
            position = part.start
    return parts


def _parts_after(links: Links, index: int) -> list[Span]:
    """Returns the parts that follow a drug, without a dose that a later one replaces."""
    text, position = links.text, links.ends[index]
    next_start = links.next_start(index)
    limit = min(next_start, position + REACH)
    parts: list[Span] = []
    first_after_comma = None
    while len(parts) < _MOST_PARTS:
        if parts and (aside := _SOLVENT_OR_PACK.match(text, position)):
            position = aside.end()
            if next_start < position:  # the solvent is a mention too
                next_start = links.next_start(index, position)
                limit = min(next_start, position + REACH)
        # In a slice, a part can start in the middle of a word, as in 60mgpobid.
        found = ORDER_PART.search(text[position:limit])
        if not found or not _BETWEEN_PARTS.fullmatch(gap := found.string[: found.start()]):
            break
        part = _span_of(found, position)
        if part.label == "duration" and _is_point_in_time(gap):
            break
        if _COMMA.search(gap):
            first_after_comma = len(parts)
        if parts and parts[-1].label == part.label == "dose" and _DOSE_CHANGE.fullmatch(gap):
            parts.pop()
        parts.append(part)
        position = part.end
    # In "aspirin, IV heparin", what comes after the comma belongs to the next drug.
    if first_after_comma is not None and next_start == limit < len(text):
        has_duration = any(part.label == "duration" for part in parts[first_after_comma:])
        if not has_duration and _BEFORE_DRUG.fullmatch(text, position, next_start):
            del parts[first_after_comma:]
    return parts


def _is_point_in_time(gap: str) -> bool:
    """Whether the time after these words says when, as in "in 2 weeks", and not for how long."""
    return bool(_BEFORE_POINT_IN_TIME.search(gap)) and not _BEFORE_LENGTH.search(gap)


def _share_route(links: Links, index: int) -> None:
    """Shares a route that is named once for a list of drugs: 口服X、Y, or X+Y静滴."""
    own = _route_of(links, index)
    for earlier in range(index - 1, max(index - LONGEST_LIST, -1), -1):
        parts = links.by_mention.get(earlier, [])
        end = max(links.ends[earlier], parts[-1].end if parts else 0)
        if not _BETWEEN_DRUGS.fullmatch(links.text, end, links.starts[earlier + 1]):
            return
        theirs = _route_of(links, earlier)
        if theirs and not own and theirs.start < links.starts[earlier]:
            links.by_mention[index] = [theirs, *links.by_mention.get(index, [])]
        if theirs or not own or links.kinds[earlier] is not links.kinds[index]:
            return
        links.by_mention[earlier] = [*parts, own]


def _route_of(links: Links, index: int) -> Span | None:
    return next((part for part in links.by_mention.get(index, ()) if part.label == "route"), None)


def _span_of(part: re.Match[str], offset: int) -> Span:
    return Span(offset + part.start(), offset + part.end(), part.lastgroup or "duration")
