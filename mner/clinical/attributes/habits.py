"""Links tobacco or alcohol to how much of it is used, and for how long."""

from mner.clinical.attributes.links import Links
from mner.clinical.attributes.patterns import AMOUNT, DURATION
from mner.clinical.word_patterns import either, en
from mner.doc import Link
from mner.patterns import lazy_pattern

_REACH_BEFORE = 40
_NEAR = 20
_KINDS = ("amount", "duration")

_PART = lazy_pattern(rf"(?<![a-z\d.])(?<!every )(?:(?P<amount>{AMOUNT})|(?P<duration>{DURATION}))")
# The years after this word are those since giving up.
_GIVING_UP = lazy_pattern(rf"戒|停|\b(?:{either('actions', 'stop')}|{en('abstinence')})\b")
_TO_HABIT = lazy_pattern(rf"(?: {en('history_words')})?(?: of)?(?: [a-z]+)? |[吸抽饮喝]?")


def link_habit(links: Links, index: int) -> None:
    """Links a habit to the amounts and the duration in its sentence, up to the next mention."""
    text, start, end = links.text, links.starts[index], links.ends[index]
    for part in _find_parts(links, links.free_start(index, _REACH_BEFORE), start)[-1:]:
        if _TO_HABIT.fullmatch(text, part.end, start):  # a 40 pack-year smoking history
            links.add(index, part)
    next_start = links.next_start(index)
    limit = links.sentence_end(end, next_start)
    giving_up = _GIVING_UP.search(text, max(start - 1, 0), limit)
    for part in _find_parts(links, end, limit):
        leads_on = links.kind_at(next_start) is not None and " of " in text[part.end : next_start]
        if leads_on and _TO_HABIT.fullmatch(text, part.end, next_start):
            break
        if (
            part.kind == "amount"
            or not giving_up
            or not 0 <= part.start - giving_up.start() < _NEAR
        ):
            links.add(index, part)
            links.claimed = part.end


def _find_parts(links: Links, start: int, end: int) -> list[Link]:
    """Returns the amounts and durations in a range: the patterns', and the model's others."""
    parts = [
        Link(start + found.start(), start + found.end(), found.lastgroup or "")
        for found in _PART.finditer(links.text[start:end])
    ]
    for hint in links.hints_between(start, end, _KINDS):
        if not any(part.start < hint.end and hint.start < part.end for part in parts):
            parts.append(hint.to_link())
    return sorted(parts)
