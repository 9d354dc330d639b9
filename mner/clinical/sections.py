"""Finds the headings of a record. A section runs from its heading to the next."""

import re
from typing import NamedTuple

from mner.clinical.prose import Prose
from mner.clinical.vocabulary import Vocabulary

_MARKED = re.compile(r"[ *_]{0,3}(?:\([^()\n]{1,24}\) ?)?:|[】\]]")
# With no colon, a heading must open its line, perhaps behind a number or some markup.
_OPENS_LINE = re.compile(
    r"(?:^|\n)[ #*=_<(-]*(?:(?:\d{1,2}|[一二三四五六七八九十]|[ivx]+)[.、)] ?)?[*_]*$"
)
_ENDS_LINE = re.compile(r"[ #*=_>).-]{0,12}(?:\n|$)| ?-+ ")
_MID_SENTENCE = re.compile(r"[a-z] $")
_UNKNOWN_HEADING = re.compile(r"\n\n([^\W\d][\w /]{1,30}):")
# The others have subheadings, such as "Lungs:", that are no reason to leave them.
_UNDIVIDED = ("chief_complaint", "past_history", "family_history")


class Heading(NamedTuple):
    start: int
    end: int
    section: str


def find_headings(prose: Prose, vocabulary: Vocabulary) -> list[Heading]:
    text = prose.text
    known = vocabulary.headings.find(text)
    headings = [Heading(*each) for each in known if _is_heading(prose, *each[:2])]
    unknown = []
    for index, heading in enumerate(headings):
        if heading.section in _UNDIVIDED:
            limit = headings[index + 1].start if index + 1 < len(headings) else len(text)
            for label in _UNKNOWN_HEADING.finditer(text, heading.end + 2, limit):
                # "Mother:" goes on with the family history.
                if not vocabulary.cues.find(label[1]):
                    unknown.append(Heading(*label.span(1), ""))
                    break
    return sorted(headings + unknown)


def _is_heading(prose: Prose, start: int, end: int) -> bool:
    text = prose.text
    if _MARKED.match(text, end):
        if " " in text[start:end] or not _MID_SENTENCE.search(text, max(start - 2, 0), start):
            return True
        return prose.source[prose.source_span(start, end)[0]].isupper()
    if text[end : end + 1].isalnum() or not _OPENS_LINE.search(text, max(start - 12, 0), start):
        return False
    if _ENDS_LINE.match(text, end):
        return True
    if text[end] != " ":
        return False
    if not text[start].isascii():
        return True
    first, last = prose.source_span(start, end)
    return prose.source[first:last].isupper() and not prose.source[last : last + 12].isupper()
