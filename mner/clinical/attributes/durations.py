"""Links a finding or a procedure to how long it has lasted."""

from mner.clinical.attributes.links import REACH, Links
from mner.clinical.attributes.numbers import START
from mner.clinical.attributes.patterns import DURATION, FULL_STOP
from mner.clinical.word_patterns import en, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind

_LONGEST_DURATION = 24
_REACH_BEFORE = 60
_KINDS = ("duration",)

# A short finding that the model missed may stand between: 咳嗽伴黄痰3天.
_MISSED_FINDING = r"[伴、及][^,。;\n\d伴、及一二两三四五六七八九十半数几]{1,6}+"
_SITE = r"(?:in|of|on) (?:the|his|her|both) (?:[a-z]+ ){1,2}(?=for )"
# Each repeat is atomic and bounded, so that a long list costs no more than its length.
_BEFORE_DURATION = (
    rf"(?>[ :(\"x×*]|{zh('before_duration')}|,(?={zh('duration_continuers')})|{_MISSED_FINDING}"
    rf"|{_SITE}|{en('before_duration')}\b){{0,14}}?"
)
_DURATION_AFTER = lazy_pattern(rf"{_BEFORE_DURATION}(?P<duration>{DURATION})")
# A quick test of whether some text may hold a duration.
_TIME_WORD = lazy_pattern(
    r"[\d天日周月年时分秒程钟拜期身]|day|w(?:ee)?k|mo|y(?:ea)?r|h(?:ou)?r|min|sec|night|life"
)
# As in "a 3-day history of dry cough".
_TO_FINDING = rf"(?: (?!{en('history_enders')}\b)[a-z-]+,?){{0,3}} $"
_DURATION_BEFORE = lazy_pattern(
    rf"{START}(?P<duration>{DURATION})(?:'s?)?(?: {en('history_words')})?(?: of)?"
    rf"(?<![\d ]){_TO_FINDING}"
)
_HISTORY = lazy_pattern(rf" (?:of|{en('history_words')}) ")
# What may stand between a mention and a duration that the model found, on either side.
_TO_HINT = lazy_pattern(
    rf"{_BEFORE_DURATION}|(?:(?!{FULL_STOP})[^,\d]){{0,30}} (?:for|x) (?:[a-z]+ ){{0,2}}"
)
_FROM_HINT = lazy_pattern(
    rf"来?,?(?:(?!{zh('negators')})[^ -~。、\n]){{0,10}}"
    rf"|(?:'s?)?(?: {en('history_words')})?{_TO_FINDING}"
)
# As in "For six weeks he has had a cough".
_OPENS_STATEMENT = lazy_pattern(r"\b(?:for|over) (?:the )?(?:past |last )?$")
_HAS_HAD = lazy_pattern(r",? (?:[a-z]+ ){0,2}ha[sd] (?:(?!no )[a-z-]+ ){0,4}")
_SPAN_UNTIL_NOW = lazy_pattern(r"^近|来$|^[ -~]+$")
# "48 Hour Summary:" is a heading.
_HEADING_WORD = lazy_pattern(r" [a-z]+:")


def link_duration(links: Links, index: int) -> None:
    """Links a mention, and those listed with it, to the duration after or before them."""
    if link := _duration_after(links, index):
        for each in links.unlinked_list_ending_at(index):
            links.by_mention[each] = [link]
        links.claimed = link.end
    elif link := _duration_before(links, index):
        links.by_mention[index] = [link]
    elif index - 1 in links.by_mention:
        links.inherit(index)


def _duration_after(links: Links, index: int) -> Link | None:
    text, end = links.text, links.ends[index]
    next_start = links.next_start(index)
    if next_start - end < 2 or text[end] in "。;\n":
        return None
    if not _TIME_WORD.search(text, end, min(next_start + 1, end + REACH)):
        return None
    if links.claimed > end and links.kinds[index] is not Kind.PROCEDURE:
        return None  # it is in a drug's order: "for pain for 5 days"
    if links.kinds[index] is Kind.PROCEDURE and "后" in text[end - 1 : end + 1]:
        return None  # 术后1年 says when
    found = _DURATION_AFTER.match(text, end, min(next_start + _LONGEST_DURATION, end + REACH))
    if found and found.start("duration") < next_start:
        is_heading = _HEADING_WORD.match(text, found.end())
        return None if is_heading else Link(*found.span("duration"), "duration")
    for hint in links.hints_between(end, next_start, _KINDS)[:1]:
        is_of_next = text.startswith(("近", " "), hint.start - 1) and _leads_on(links, hint.end)
        is_heading = _HEADING_WORD.match(text, hint.end)
        if _TO_HINT.fullmatch(text, end, hint.start) and not (is_of_next or is_heading):
            return hint.to_link()
    return None


def _leads_on(links: Links, offset: int) -> bool:
    """Whether a mention follows at once, as in the shorthand "3/7 cough"."""
    return links.kind_at(offset + 1) is not None and links.text[offset] == " "


def _duration_before(links: Links, index: int) -> Link | None:
    """Returns the duration in "a 3-day history of cough", "3/7 cough" or 近1周乏力."""
    text, start = links.text, links.starts[index]
    floor = max(start - _REACH_BEFORE, links.claimed)
    may_have_one = text[start - 1 : start] == " " and _HISTORY.search(text, floor, start)
    if may_have_one and (found := _DURATION_BEFORE.search(text, floor, start)):
        return Link(*found.span("duration"), "duration")
    if links.kinds[index] is Kind.PROCEDURE or not links.hints:
        return None
    hint = links.hint_over(floor, start)
    if not hint or hint.kind != "duration" or hint.start < floor:
        return None
    previous = links.previous_index(start)
    is_free = previous is None or links.ends[previous] <= hint.start
    if is_free and _OPENS_STATEMENT.search(text, max(hint.start - 24, 0), hint.start):
        return hint.to_link() if _HAS_HAD.fullmatch(text, hint.end, start) else None
    if is_free and _SPAN_UNTIL_NOW.search(text[hint.start : hint.end]):
        return hint.to_link() if _FROM_HINT.fullmatch(text[hint.end : start]) else None
    return None
