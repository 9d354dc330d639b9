"""Finds the headings of a record. A section runs from its heading to the next."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from mner.clinical.prose import Prose
from mner.clinical.vocabulary import DIFFERENTIAL, FINDING, Vocabulary

_MARKED = re.compile(
    r"(?: (?:on|at|upon|by) [a-z]{3,12})?[ *_]{0,3}(?:\([^()\n]{1,24}\) ?)?[:︰∶]|[】〗〕》\]]"
    r"|>(?![ =\d])"
)
# With no colon, a heading must open its line, perhaps behind a number or some markup.
_OPENS_LINE = re.compile(
    r"(?:^|\n)[ #*=_<(■◆●-]*(?:(?:\d{1,2}|[一二三四五六七八九十]|[ivx]+)[.、)] ?)?[*_]*\Z"
)
_ENDS_LINE = re.compile(r"[ #*=_>).-]{0,12}(?:\n|$)| ?-+ |;")
_OPENS_SENTENCE = re.compile(r"(?:^|[\n。]|\. ) ?\Z")
_OPENS_ITEM = re.compile(r"(?:\d[.)]|[#*-]) ?\Z")
_AFTER_WORD = re.compile(r"[a-z] \Z")
_AFTER_CLAUSE = re.compile(r"[\u4e00-\u9fff]{5}\Z")
_SOAP = re.compile(r"^[soap](?=:)", re.MULTILINE)
_SOAP_SECTIONS = {"s": "present_illness", "o": "examination", "a": "diagnosis", "p": "plan"}

# Other sections have subheadings, such as "Lungs:", that are no reason to leave them. These make
# what they hold past or a relative's, so must not run on over a heading that we do not know.
_LABEL = r"(?P<label>[^\W\d][\w /]{1,30}):"
_VITALS = r"(?:[\n。]|\. ) ?(?P<vitals>t|temp|bp|体温)[ :]{0,2}\d"
_AFTER_BLANK_LINE = re.compile(rf"{_VITALS}|\n\n{_LABEL}")
_WAYS_OUT = {
    "chief_complaint": _AFTER_BLANK_LINE,
    "past_history": _AFTER_BLANK_LINE,
    "family_history": re.compile(rf"{_VITALS}|(?:[\n。]|\. ) ?{_LABEL}"),
}


class Heading(NamedTuple):
    start: int
    end: int
    topic: str  # a section, `DIFFERENTIAL`, or empty

    @property
    def section(self) -> str:
        return "diagnosis" if self.topic == DIFFERENTIAL else self.topic


def find_listed_headings(prose: Prose, kinds: str, vocabulary: Vocabulary) -> list[Heading]:
    headings: list[Heading] = []
    for found in map(Heading._make, vocabulary.headings.find(prose.text)):
        if _is_heading(prose, kinds, found, headings[-1].topic if headings else ""):
            headings.append(found)
    return headings


def find_headings(prose: Prose, kinds: str, vocabulary: Vocabulary) -> list[Heading]:
    headings = find_listed_headings(prose, kinds, vocabulary)
    if "\no:" in prose.text:
        headings = _with_soap(prose.text, headings)
    return sorted([*headings, *_ways_out(prose, kinds, headings, vocabulary)])


def _is_heading(prose: Prose, kinds: str, found: Heading, current: str) -> bool:
    text, (start, end, topic) = prose.text, found
    if _MARKED.match(text, end):
        return _stands_apart(prose, kinds, found)
    opens_line = _precedes(_OPENS_LINE, text, start)
    if opens_line and _ENDS_LINE.match(text, end):
        return True
    opens_sentence = opens_line or _precedes(_OPENS_SENTENCE, text, start)
    if current in _WAYS_OUT and topic in ("examination", "results") and opens_sentence:
        return not _is_finding(prose, kinds, start)  # 查体见, "On exam there is", but not PE
    if text[start].isascii():
        if not opens_sentence or text[end : end + 1] not in (" ", "."):
            return False
        first, last = prose.source_span(start, end)
        is_set_off = prose.source[first:last].isupper() and not _is_finding(prose, kinds, start)
        return is_set_off and not prose.source[last : last + 12].isupper()
    is_spaced = text[start - 1 : start] == " " and end - start > 2 and topic != current
    return text[end : end + 1] == " " and (opens_sentence or is_spaced)


def _stands_apart(prose: Prose, kinds: str, found: Heading) -> bool:
    """A colon also follows the last word of a sentence, and the PE of a list of problems."""
    text, (start, end, topic) = prose.text, found
    if not text[start].isascii():
        is_short = end - start == 2 and topic in ("diagnosis", "plan", "results", "course")
        return not (is_short and _precedes(_AFTER_CLAUSE, text, start))
    if _precedes(_OPENS_ITEM, text, start):
        return not _is_finding(prose, kinds, start)
    if " " in text[start:end] or not _precedes(_AFTER_WORD, text, start):
        return True
    earlier = bisect_left(prose.starts, start) - 1
    follows_mention = earlier >= 0 and prose.ends[earlier] == start - 1
    return follows_mention or prose.source[prose.source_span(start, end)[0]].isupper()


def _with_soap(text: str, headings: list[Heading]) -> list[Heading]:
    """S, O, A and P count only in that order, since P is also the pulse."""
    previous = "p"
    for letter in _SOAP.finditer(text):
        if previous + letter[0] in "psoap" or letter[0] == "s":
            headings.append(Heading(*letter.span(), _SOAP_SECTIONS[letter[0]]))
            previous = letter[0]
    return sorted(headings)


def _ways_out(
    prose: Prose, kinds: str, headings: list[Heading], vocabulary: Vocabulary
) -> Iterator[Heading]:
    text = prose.text
    limits = [*(heading.start for heading in headings[1:]), len(text)]
    for heading, limit in zip(headings, limits, strict=False):
        if heading.topic not in _WAYS_OUT:
            continue
        for found in _WAYS_OUT[heading.topic].finditer(text, heading.end + 2, limit):
            if found["vitals"]:
                yield Heading(*found.span("vitals"), "examination")
                break
            # "Mother:" and "Diabetes:" go on with the family history.
            is_entry = vocabulary.cues.find(found["label"] + ":")
            if not is_entry and not _is_finding(prose, kinds, found.start("label")):
                yield Heading(*found.span("label"), "")
                break


def _precedes(pattern: re.Pattern[str], text: str, position: int) -> bool:
    return pattern.search(text, max(position - 12, 0), position) is not None


def _is_finding(prose: Prose, kinds: str, start: int) -> bool:
    index = bisect_left(prose.starts, start)
    return index < len(kinds) and prose.starts[index] == start and kinds[index] in FINDING
