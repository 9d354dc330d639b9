"""Moves a document's spans from characters to tokens, and cuts it into passages."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mner.corpus.documents import Document
from mner.spans import Span
from mner.text.tokens import TokenOffsets, Tokens, tokenize

_SENTENCE_ENDS = frozenset("。.;?!")


@dataclass(frozen=True, slots=True)
class Example:
    """A text to learn from. Spans count tokens, and `spans` are disjoint and in order."""

    tokens: Tokens
    spans: tuple[Span, ...] = ()
    uncertain: tuple[Span, ...] = ()

    def __len__(self) -> int:
        return len(self.tokens)

    def cut(self, start: int, end: int) -> "Example":
        """Returns tokens `start:end` as an example. Neither bound may be inside one of `spans`."""

        def inside(spans: Sequence[Span]) -> tuple[Span, ...]:
            return tuple(
                Span(max(span.start, start) - start, min(span.end, end) - start, span.label)
                for span in spans
                if span.start < end and start < span.end
            )

        return Example(self.tokens[start:end], inside(self.spans), inside(self.uncertain))


def to_example(document: Document, lowercase: bool, split_digits: bool = False) -> Example:
    """Returns the document in tokens. `gold.py` reports the spans that are changed or left out."""
    tokens, places = tokenize(document.text, lowercase, split_digits)
    spans = []
    uncertain = [_covering(span, places) for span in document.uncertain]
    for fragments in document.discontinuous:
        uncertain += [_covering(fragment, places) for fragment in fragments]
    taken = np.zeros(len(tokens), dtype=bool)
    for span in sorted(set(document.spans), key=lambda span: (span.start - span.end, span)):
        covered = _covering(span, places)
        if span in document.misplaced or covered.start == covered.end:
            uncertain.append(covered)
        elif not taken[covered.start : covered.end].any():
            taken[covered.start : covered.end] = True
            spans.append(covered)
    return Example(tokens, tuple(sorted(spans)), tuple(uncertain))


def _covering(span: Span, places: TokenOffsets) -> Span:
    first = int(np.searchsorted(places.ends, span.start, side="right"))
    return Span(first, int(np.searchsorted(places.starts, span.end)), span.label)


def passages(
    example: Example, longest: int, short_share: float, rng: random.Random
) -> Iterator[Example]:
    """Cuts an example at random places: never inside an entity, and mostly between sentences."""
    can_cut = np.ones(len(example) + 1, dtype=bool)
    for span in example.spans:
        can_cut[span.start + 1 : span.end] = False
    start = 0
    while start < len(example):
        is_short = rng.random() < short_share
        end = min(
            start + rng.randint(*((2, 24) if is_short else (longest // 2, longest))), len(example)
        )
        if not is_short and len(example) - start <= longest:
            end = len(example)
        elif not is_short:
            end = _last_sentence_end(example.tokens, (start + end) // 2, end)
        while not can_cut[end]:
            end += 1
        yield example.cut(start, end)
        start = end


def _last_sentence_end(tokens: Tokens, earliest: int, latest: int) -> int:
    for end in range(latest, earliest, -1):
        form = tokens.forms[end - 1]
        if form in _SENTENCE_ENDS and (form != "." or tokens.gaps[end]):  # not a decimal point
            return end
    return latest
