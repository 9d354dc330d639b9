"""Varies training passages in the ways that real records differ from a corpus."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mner.spans import Span
from mner.text.tokens import Gap, Tokens
from mner.training.examples import Example
from mner.training.settings import AugmentationSettings

_SEPARATORS = frozenset(",、;。")
_UNKNOWN_FORM = ""


class Augmenter:
    def __init__(
        self, settings: AugmentationSettings, examples: Iterable[Example], rng: random.Random
    ) -> None:
        self._settings = settings
        self._rng = rng
        distinct: defaultdict[str, dict[tuple[str, ...], Tokens]] = defaultdict(dict)
        for example in examples:
            for span in example.spans:
                mention = example.tokens[span.start : span.end]
                distinct[span.label].setdefault(tuple(mention.forms), mention)
        self._mentions = {label: list(found.values()) for label, found in distinct.items()}

    def vary(self, passage: Example) -> list[Example]:
        """Returns the varied passage, and sometimes a list of mentions after it."""
        settings = self._settings
        varied = _join([self._swap_mention(part) for part in _split_at_entities(passage)])
        if self._chance(settings.drop_punctuation):
            varied = self._drop_punctuation(varied)
        if self._chance(settings.hard_wrap):
            varied = self._hard_wrap(varied)
        forms = [
            _UNKNOWN_FORM if self._chance(settings.hide_token) else form
            for form in varied.tokens.forms
        ]
        varied = replace(varied, tokens=Tokens(forms, varied.tokens.gaps))
        if passage.spans and self._chance(settings.add_list):
            return [varied, self._list_of(self._rng.choice(passage.spans).label)]
        return [varied]

    def _chance(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _mention(self, label: str, gap: int) -> Example:
        tokens = self._rng.choice(self._mentions[label])
        return _with_first_gap(gap, Example(tokens, (Span(0, len(tokens), label),)))

    def _swap_mention(self, part: Example) -> Example:
        if part.spans and self._chance(self._settings.swap_mention):
            return self._mention(part.spans[0].label, part.tokens.gaps[0])
        return part

    def _list_of(self, label: str) -> Example:
        lines = [self._mention(label, Gap.LINE_BREAK) for _ in range(self._rng.randint(1, 5))]
        return _with_first_gap(Gap.NONE, _join(lines))

    def _hard_wrap(self, passage: Example) -> Example:
        width = self._rng.randint(12, 40)
        gaps = passage.tokens.gaps.copy()
        gaps[self._rng.randint(1, width) :: width] = Gap.LINE_BREAK
        return replace(passage, tokens=Tokens(passage.tokens.forms, gaps))

    def _drop_punctuation(self, passage: Example) -> Example:
        gap = self._rng.choice([Gap.SPACE, Gap.LINE_BREAK])
        in_entity = {index for span in passage.spans for index in range(span.start, span.end)}
        marks = [
            index
            for index, form in enumerate(passage.tokens.forms)
            if form in _SEPARATORS and index not in in_entity
        ]
        bounds = zip([-1, *marks], [*marks, len(passage)], strict=True)
        clauses = [
            _with_first_gap(gap, passage.cut(mark + 1, end))
            for mark, end in bounds
            if mark + 1 < end
        ]
        return _with_first_gap(Gap.NONE, _join(clauses)) if clauses else passage


def _split_at_entities(passage: Example) -> list[Example]:
    """Returns each entity, and each stretch between entities."""
    edges = {edge for span in passage.spans for edge in (span.start, span.end)}
    bounds = sorted({0, len(passage), *edges})
    return list(map(passage.cut, bounds, bounds[1:]))


def _with_first_gap(gap: int, example: Example) -> Example:
    gaps = example.tokens.gaps.copy()
    gaps[0] = gap
    return replace(example, tokens=Tokens(example.tokens.forms, gaps))


def _join(parts: Sequence[Example]) -> Example:
    forms: list[str] = []
    spans: list[Span] = []
    uncertain: list[Span] = []
    for part in parts:
        for ours, theirs in ((spans, part.spans), (uncertain, part.uncertain)):
            ours += [
                Span(span.start + len(forms), span.end + len(forms), span.label) for span in theirs
            ]
        forms += part.tokens.forms
    gaps = np.concatenate([part.tokens.gaps for part in parts])
    return Example(Tokens(forms, gaps), tuple(spans), tuple(uncertain))
