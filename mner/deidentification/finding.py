"""Joins what the rules and the model find into one list of identifiers."""

import re
from collections.abc import Iterable, Iterator, Mapping

from mner.cancellation import checkpoint
from mner.deidentification.ages import find_ages
from mner.deidentification.dates import find_dates
from mner.deidentification.en import names as english_names
from mner.deidentification.en import places as english_places
from mner.deidentification.en.runs import find_runs
from mner.deidentification.guesses import WORD_LABELS, check_guessed_number, find_guessed_words
from mner.deidentification.numbers import find_certain_numbers, find_codes, find_contacts
from mner.deidentification.passage import HAS_HAN, Passage
from mner.deidentification.recurrences import find_recurrences
from mner.deidentification.tables import find_cells
from mner.deidentification.wrapping import find_wrapped
from mner.deidentification.zh import names as chinese_names
from mner.deidentification.zh import places as chinese_places
from mner.patterns import lazy_pattern
from mner.spans import Span

# An identifier with these labels, and at least this score, is removed wherever else it stands.
_RECURRING = (*WORD_LABELS, "id", "phone")
_MIN_SCORE_TO_RECUR = 0.5

_HAS_LATIN = lazy_pattern("[a-z]{2}")
_CORE = lazy_pattern(r"[^\W_](?:.*[^\W_])?", re.DOTALL)
_FREE = re.compile(b"\0+")  # `lazy_pattern` takes no bytes


def find_identifiers(passage: Passage, known: Mapping[str, str]) -> list[Span]:
    """Returns the identifiers at their offsets in the source, in order and without overlaps.

    `known` maps the identifiers that the record's other fields hold to their labels.
    """
    text = passage.text
    claims = _Claims(text)
    # The surest come first. Each later span gets only what is left of it.
    claims.add(_merge([*find_contacts(passage), *find_wrapped(passage)]))
    claims.add(_merge(find_certain_numbers(passage)))
    claims.add(find_dates(passage))
    claims.add(find_ages(passage))
    claims.add(_merge(_find_words(passage)))
    claims.add(find_cells(passage, claims.is_free))
    claims.add(code for code in find_codes(passage) if not claims.is_mostly_taken(code))
    guesses = [guess for guess in passage.guesses if guess.label not in (*WORD_LABELS, "age")]
    rest = [part for guess in guesses for part in claims.list_free_parts(guess)]
    claims.add(filter(None, (check_guessed_number(passage, part) for part in rest)))
    seen = {
        text[span.start : span.end]: span.label
        for span in claims.spans
        if span.label in _RECURRING and span.score >= _MIN_SCORE_TO_RECUR
    }
    claims.add(_merge(find_recurrences(passage, {**seen, **known})))
    return [
        Span(*passage.offsets.to_source(span.start, span.end), span.label)
        for span in _join_touching(sorted(claims.spans))
    ]


def _find_words(passage: Passage) -> Iterator[Span]:
    """Yields the names, addresses and organizations. They may overlap."""
    guesses = list(find_guessed_words(passage))
    yield from guesses
    if HAS_HAN.search(passage.text):
        names = [*chinese_names.find_names(passage), *(g for g in guesses if g.label == "name")]
        for found in names:
            name = chinese_names.widen_name(passage, chinese_names.trim_name(passage.text, found))
            yield name
            yield from chinese_names.find_listed_with(passage, name)
        yield from chinese_places.find_places(passage)
        yield from chinese_names.find_pinyin_names(passage)
    if _HAS_LATIN.search(passage.text):
        yield from english_names.find_cued_names(passage)
        if not passage.is_chinese:
            yield from english_places.find_addresses(passage)
            guessed = (guess for guess in guesses if guess.label != "name")
            yield from (english_places.widen_place(passage, place) for place in guessed)
        for run in find_runs(passage):
            places = list(english_places.find_places_in(passage, run))
            yield from places
            if not any(place.start <= run.start and run.end <= place.end for place in places):
                yield from english_names.find_names_in(passage, run)


class _Claims:
    """The spans found so far, which never overlap."""

    def __init__(self, text: str) -> None:
        self.spans: list[Span] = []
        self._text = text
        self._taken = bytearray(len(text))

    def add(self, spans: Iterable[Span]) -> None:
        """Adds the parts of the spans that are still free."""
        checkpoint()
        for span in spans:
            for part in self.list_free_parts(span):
                self.spans.append(part)
                self._taken[part.start : part.end] = b"\1" * (part.end - part.start)

    def is_free(self, span: Span) -> bool:
        """Whether none of the span's characters is taken."""
        return self._taken.find(1, span.start, span.end) < 0

    def is_mostly_taken(self, span: Span) -> bool:
        """Whether no more than two of the span's characters are free."""
        return self._taken.count(0, span.start, span.end) <= 2

    def list_free_parts(self, span: Span) -> list[Span]:
        """Returns the span, or its free parts without the marks and spaces at their ends."""
        if self.is_free(span):
            return [span]
        parts = _FREE.finditer(self._taken, span.start, span.end)
        cores = filter(None, (_CORE.search(self._text, *part.span()) for part in parts))
        return [Span(*core.span(), span.label, span.score) for core in cores]


def _merge(spans: Iterable[Span]) -> list[Span]:
    """Joins the spans that overlap. The label is that of the longest, and then of the surest."""
    merged: list[Span] = []
    best = (0, 0.0)
    for span in sorted(spans):
        rank = (span.end - span.start, span.score)
        if merged and span.start < merged[-1].end:
            label = span.label if rank > best else merged[-1].label
            merged[-1], best = _union(merged[-1], span, label), max(best, rank)
        else:
            merged.append(span)
            best = rank
    return merged


def _join_touching(spans: Iterable[Span]) -> list[Span]:
    """Joins the parts of one identifier. Two dates stay apart, since each is moved by itself."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if last and last.end == span.start and last.label == span.label != "date":
            joined[-1] = _union(last, span, span.label)
        else:
            joined.append(span)
    return joined


def _union(first: Span, second: Span, label: str) -> Span:
    return Span(first.start, max(first.end, second.end), label, max(first.score, second.score))
