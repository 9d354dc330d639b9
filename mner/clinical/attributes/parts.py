"""Finds the parts of drug orders: those that have a fixed form, and the model's others."""

import re
from collections.abc import Iterator

from mner.clinical.attributes.links import SURE, Hint, Links
from mner.clinical.attributes.numbers import COMPARATORS, SMALL_COUNT, START
from mner.clinical.attributes.patterns import CONCENTRATION, DOSE, DURATION, FREQUENCY, ROUTE
from mner.clinical.attributes.units import WORD_END
from mner.clinical.word_patterns import words_of, zh
from mner.doc import Link
from mner.patterns import lazy_pattern

PART_KINDS = ("dose", "strength", "max_dose", "frequency", "route", "duration")

# What a part can begin with. One look at that saves trying each form in turn.
_FIRST_WORDS = (*words_of("routes", "frequencies", "vague_counts"), *COMPARATORS)
_FIRST = re.escape("".join(sorted({word[0] for word in _FIRST_WORDS})))
_MAY_START = rf"(?=[\d.a-z½¼¾⅓零一二两三四五六七八九十半每日周分{_FIRST}])"
_ABBREVIATION_END = rf"{WORD_END}(?:(?<=\.[a-z])\.)?"
# A duration may follow an x with no space: "bidx5 days".
_AFTER_X = r"(?:(?<=[a-z]x)|(?<=\bx))\d{1,3} ?(?:days?|d|w(?:ee)?ks?|w|天|周|/7|/52)(?![a-z\d])"
ORDER_PART = lazy_pattern(
    rf"{_MAY_START}(?:{START}(?:(?P<max_dose>{zh('days')}{zh('ceilings')}{SMALL_COUNT}次)"
    rf"|(?P<strength>{CONCENTRATION})|(?P<dose>{DOSE})"
    rf"|(?P<frequency>{FREQUENCY}){_ABBREVIATION_END}"
    rf"|(?P<route>{ROUTE}){_ABBREVIATION_END}|(?P<duration>{DURATION}))|{_AFTER_X})"
)
# Neither a later sentence nor the 7剂 after a prescription's last herb belongs to a part.
_NEXT_ENTRY = lazy_pattern(r"[\n。;]|\. |\d ?[剂付帖]")
_NUMERAL = lazy_pattern(r"[\d一二两三四五六七八九十半]")


def find_parts(links: Links, position: int, limit: int) -> Iterator[tuple[Link, bool]]:
    """Yields the parts in a range, each with whether the model found it."""
    hints = links.hints_between(position, limit, (*PART_KINDS, "time"))[::-1]
    while position < limit:
        # In a slice, a part can start in the middle of a word, as in 60mgpobid.
        found = ORDER_PART.search(links.text[position:limit])
        start, end = (position + found.start(), position + found.end()) if found else (limit, limit)
        while hints and (hints[-1].end <= start or not found):
            hint = hints.pop()
            if hint.start >= position and hint.end <= limit and hint.kind != "time":
                yield hint.to_link(), True
                position = hint.end
        if not found:
            return
        part, is_hinted = Link(start, end, found.lastgroup or "duration"), False
        if hints and (hint := hints[-1]).start < end:
            if hint.start >= position and hint[:3] != part:
                part = _reconcile(links.text, part, hint)
            is_hinted = hint.kind == part.kind
        if part.kind != "time":
            yield part, is_hinted
        position = max(part.end, position + 1)


def _reconcile(text: str, part: Link, hint: Hint) -> Link:
    """Chooses between a pattern's match and the model's span. The pattern knows its edges best."""
    if hint.kind == part.kind:
        extra = text[hint.start : part.start] + text[part.end : hint.end]
        is_other = ORDER_PART.search(extra) or _NEXT_ENTRY.search(extra)
        is_cut_short = _NUMERAL.search(extra) and not is_other
        return hint.to_link() if is_cut_short else part
    is_strength = part.kind == "dose" and hint.kind == "strength"
    knows_better = is_strength or hint.kind == "max_dose" or part.kind == "duration"
    return hint.to_link() if knows_better and hint.score >= SURE else part
