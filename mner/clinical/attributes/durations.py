"""Links a finding to how long it has lasted."""

import re

from mner.clinical.attributes.links import REACH, Links
from mner.clinical.attributes.numbers import START
from mner.clinical.attributes.patterns import DURATION
from mner.clinical.word_patterns import en, zh
from mner.spans import Span

_LONGEST_DURATION = 24
_REACH_BEFORE = 60

# A short finding that the model missed may stand between: 咳嗽伴黄痰3天.
_MISSED_FINDING = r"[伴、及][^,。;\n\d伴、及一二两三四五六七八九十半数几]{1,6}+"
_SITE = r"(?:in|of|on) (?:the|his|her|both) (?:[a-z]+ ){1,2}(?=for )"
# Each repeat is atomic and bounded, so that a long list costs no more than its length.
_DURATION_AFTER = re.compile(
    rf"(?>[ :(\"x×*]|{zh('before_duration')}|,(?={zh('duration_continuers')})|{_MISSED_FINDING}"
    rf"|{_SITE}|{en('before_duration')}\b){{0,14}}?(?P<duration>{DURATION})"
)
# As in "a 3-day history of dry cough".
_DURATION_BEFORE = re.compile(
    rf"{START}(?P<duration>{DURATION})(?:'s?)?(?: {en('history_words')})?(?: of)?"
    rf"(?<![\d ])(?: (?!{en('history_enders')}\b)[a-z-]+,?){{0,3}} $"
)


def link_duration(links: Links, index: int) -> None:
    """Links a finding, and those listed with it, to the duration after or before them."""
    text, start, end = links.text, links.starts[index], links.ends[index]
    next_start = links.next_start(index)
    found = _DURATION_AFTER.match(text, end, min(next_start + _LONGEST_DURATION, end + REACH))
    if found and found.start("duration") < next_start:
        for each in links.list_ending_at(index):
            links.by_mention[each] = [Span(*found.span("duration"), "duration")]
        links.claimed = found.end()
    elif text.endswith(" ", 0, start):
        floor = max(start - _REACH_BEFORE, links.claimed)
        before = text[floor:start]
        may_have_one = " of " in before or " h/o " in before
        if may_have_one and (found := _DURATION_BEFORE.search(text, floor, start)):
            links.by_mention[index] = [Span(*found.span("duration"), "duration")]
        else:
            links.inherit(index)
