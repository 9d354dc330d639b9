"""Finds the identifiers of fixed form that a line break cuts in two."""

from collections.abc import Iterator

from mner.clinical.characters import normalize_characters
from mner.deidentification.date_forms import match_certain_date
from mner.deidentification.numbers import EMAIL, PERSONAL_NUMBER, PHONE
from mner.deidentification.passage import Passage
from mner.patterns import lazy_pattern
from mner.spans import Span

# How much of each line is read.
_REACH = 40
_CUT = lazy_pattern(r"\n(?= ?[a-z0-9@./_年月日-])")
_LINE_END = lazy_pattern(r"[!-~年月 ]*(?<=[a-z0-9@.:/_年月-]) ?\r?\Z")
_LINE_START = lazy_pattern(r" ?(?P<text>(?:[!-~年月日 ]|\r?\n(?=[!-~]))+)")
_NUMBER_START = lazy_pattern(r"(?<![\d.])(?:\(?\d{3}|\d\d?(?=月|[-/.]\d\d?[-/.]))")
_SIGN = lazy_pattern(r"[@\d]")


def find_wrapped(passage: Passage) -> Iterator[Span]:
    """Yields the emails, long numbers and dates that are whole only if their lines are joined."""
    text = normalize_characters(passage.source) if "\n" in passage.source else ""
    for cut in _CUT.finditer(text):
        line_end = _LINE_END.search(text, max(cut.start() - _REACH, 0), cut.start())
        line_start = _LINE_START.match(text, cut.end(), cut.end() + _REACH)
        if not line_end or not line_start:
            continue
        if not _SIGN.search(text, line_end.start(), line_start.end()):
            continue
        # A long identifier may go on over a third line.
        places = [at for at in range(*line_start.span("text")) if text[at] not in "\r\n"]
        before, after = line_end[0].rstrip(), "".join(text[at] for at in places)
        first_line = line_start["text"].splitlines()[0]
        for span in _find_forms(before + after):
            halves = before[span.start :], first_line[: span.end - len(before)]
            if span.start < len(before) < span.end and not _is_either_whole(halves, span.label):
                start = line_end.start() + span.start
                end = places[span.end - len(before) - 1] + 1
                yield Span(passage.offsets.to_text(start), passage.offsets.to_text(end), span.label)


def _is_either_whole(halves: tuple[str, str], label: str) -> bool:
    return any(Span(0, len(half), label) in _find_forms(half) for half in halves)


def _find_forms(text: str) -> Iterator[Span]:
    if "@" in text:
        yield from (Span(*found.span(), "email") for found in EMAIL.finditer(text))
    for start in (found.start() for found in _NUMBER_START.finditer(text)):
        if found := PERSONAL_NUMBER.match(text, start):
            yield Span(*found.span(), "id")
        elif found := PHONE.match(text, start):
            yield Span(*found.span(), "phone")
        elif found := match_certain_date(text, start):
            yield Span(*found.span(), "date")
