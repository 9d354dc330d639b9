"""A record's text as the rules read it, with what a model found in it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter

from mner.clinical.characters import HAN
from mner.clinical.normalization import normalize
from mner.deidentification.new_record import TIME_LABELS, Heads
from mner.patterns import lazy_pattern
from mner.spans import Span
from mner.tagger import ATTRIBUTES, IDENTIFIERS, MENTIONS
from mner.text.language import Language

# The model takes many unknown names for mentions, but is seldom as sure of those as this.
_MIN_MENTION_SCORE = 0.65

# Latin, Greek and Cyrillic capitals, and those of full width.
CAPITALS = "".join(
    character
    for character in map(chr, [*range(0x530), *range(0x1E00, 0x1F00), *range(0xFF21, 0xFF3B)])
    if character.isupper()
)
HAS_HAN = lazy_pattern(HAN)
_CAPITALS_OR_GAP = lazy_pattern(rf"[{CAPITALS}]+|(?P<gap>(?<!\s)(?: {{3,}}| *\t))")
_END = attrgetter("end")


class Passage:
    """A normalised text, and the model's spans at its offsets.

    Attributes:
        text: In lower case, half width and simplified characters, with wrapped lines rejoined.
        guesses: The identifiers that the model found.
    """

    def __init__(self, source: str, language: Language, heads: Heads) -> None:
        self.source = source
        self.text, self.offsets = normalize(source)
        self.is_chinese = language == "zh"
        # The spans of two models may be mixed.
        heads = {head: sorted(spans, key=_END) for head, spans in heads.items()}
        self.guesses = self._from_source(heads[IDENTIFIERS])
        self._mentions = [span for span in heads[MENTIONS] if span.score >= _MIN_MENTION_SCORE]
        self._times = [span for span in heads[ATTRIBUTES] if span.label in TIME_LABELS]
        self._measures = [span for span in heads[ATTRIBUTES] if span.label not in TIME_LABELS]

    @cached_property
    def cased(self) -> str:
        """The same text with its capitals, and with a tab for each gap between columns."""
        pieces: list[str] = []
        position = 0
        for run in _CAPITALS_OR_GAP.finditer(self.source):
            start = self.offsets.to_text(run.start())
            folded = self.text[start : start + (1 if run["gap"] else len(run[0]))]
            restored = folded.replace(" ", "\t") if run["gap"] else folded.upper()
            if len(restored) == len(folded):
                pieces += self.text[position:start], restored
                position = start + len(restored)
        return "".join(pieces) + self.text[position:]

    @cached_property
    def has_capitals(self) -> bool:
        """Whether the writer used any, so that a word without one says something."""
        return not self.cased.islower()

    def mention_at(self, start: int, end: int) -> Span | None:
        """Returns the first clinical mention that overlaps the range, and is fairly sure."""
        return self._overlapping(self._mentions, start, end)

    def is_measure(self, start: int, end: int) -> bool:
        """Whether the model is surer that the range is a dose or a result than an identifier."""
        measure, guess = self._overlapping(self._measures, start, end), self.guess_at(start, end)
        return measure is not None and (guess is None or guess.score < measure.score)

    def is_time(self, start: int, end: int) -> bool:
        """Whether the model reads the range as the time of something."""
        return self._overlapping(self._times, start, end) is not None

    def guess_at(self, start: int, end: int) -> Span | None:
        """Returns the first of the model's identifiers that overlaps the range."""
        return _first_overlap(self.guesses, start, end)

    def follows(self, pattern: re.Pattern[str], offset: int, reach: int = 30) -> bool:
        """Whether the text just before `offset` matches a pattern, which must end in `\\Z`."""
        return pattern.search(self.text, max(offset - reach, 0), offset) is not None

    def _overlapping(self, spans: Sequence[Span], start: int, end: int) -> Span | None:
        """Searches spans of the source. Few are ever asked for, so they are not all converted."""
        span = _first_overlap(spans, *self.offsets.to_source(start, end))
        return self._from_source([span])[0] if span else None

    def _from_source(self, spans: Iterable[Span]) -> list[Span]:
        to_text = self.offsets.to_text
        return [
            Span(to_text(each.start), to_text(each.end), each.label, each.score) for each in spans
        ]


def _first_overlap(spans: Sequence[Span], start: int, end: int) -> Span | None:
    index = bisect_right(spans, start, key=_END)
    return spans[index] if index < len(spans) and spans[index].start < end else None
