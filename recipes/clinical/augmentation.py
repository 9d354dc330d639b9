"""Varies the student's passages: other names in the same places, and other layouts."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mner.layers.crf import OUTSIDE
from mner.models.model import Model
from mner.spans import Span
from mner.tagger import ASSERTIONS, IDENTIFIERS, MENTIONS
from mner.text.language import is_chinese
from mner.text.tokens import Gap, Indices, Tokens
from recipes.clinical.corpus import HEADS, LabelledText
from recipes.clinical.examples import OPEN, Example, join, to_example

# Names by their label.
Names = Mapping[str, Sequence[str]]

# The chance of each change to a passage's layout.
_HARD_WRAP, _ONE_LINE, _SPACED_PUNCTUATION, _NO_SEPARATORS = 0.15, 0.1, 0.1, 0.08
_SEPARATORS = frozenset(",、;。")
# A date is a span of two heads, and an age is an identifier only because of its number.
_NEVER_SWAPPED = ("date", "age")


class Augmenter:
    """Draws a name from one of the `sources` that have its label, each source as often."""

    def __init__(self, model: Model, sources: Sequence[Names]) -> None:
        self._model = model
        self._sources = sources
        self._head_of = {
            label: head
            for head in (MENTIONS, IDENTIFIERS)
            for label in model.head(head).crf.labels
            if label not in _NEVER_SWAPPED and any(source.get(label) for source in sources)
        }

    def swap_names(
        self, passage: Example, chances: Mapping[str, float], rng: random.Random
    ) -> Example:
        """Replaces each mention and identifier, by its head's chance, with another of its label."""
        is_inside = np.append(passage.is_inside, [[False] * len(HEADS)], axis=0)
        parts, done = [], 0
        begins = (passage.tags > OUTSIDE) & ~passage.is_inside
        for start, column in np.argwhere(begins).tolist():
            head = HEADS[column]
            label = self._model.head(head).crf.labels[passage.tags[start, column] // 2]
            if start < done or label not in self._head_of or rng.random() >= chances[head]:
                continue
            end = start + 1 + int(is_inside[start + 1 :, column].argmin())
            if not is_inside[[start, end]].any():  # or it would cut a span of another head
                name = self._name(label, passage.tokens.gaps[start], rng)
                _copy_assertion(passage[start:end], name)
                parts += [passage[done:start], name]
                done = end
        return join([*parts, passage[done:]])

    def list_names(self, rng: random.Random) -> Example:
        """Returns a few mentions of one label, one to a line."""
        label = rng.choice([label for label, head in self._head_of.items() if head == MENTIONS])
        gaps = [Gap.NONE, *[Gap.LINE_BREAK] * rng.randint(0, 5)]
        return join([self._name(label, gap, rng) for gap in gaps])

    def _name(self, label: str, gap: int, rng: random.Random) -> Example:
        name = rng.choice(rng.choice([each[label] for each in self._sources if each.get(label)]))
        span = Span(0, len(name), label)
        spans = {head: [span] if head == self._head_of[label] else [] for head in HEADS}
        example = to_example(LabelledText(name, spans), self._model)
        example.tokens.gaps[0] = gap
        example.tags[:, HEADS.index(ASSERTIONS)] = OPEN
        return example


def _copy_assertion(replaced: Example, name: Example) -> None:
    column = HEADS.index(ASSERTIONS)
    first = replaced.tags[0, column]
    name.tags[0, column] = first
    name.tags[1:, column] = first + 1 if first > OUTSIDE else first


def vary_layout(passage: Example, rng: random.Random) -> Example:
    """Changes the white space and punctuation as exports, dictation and hurried writers do."""
    if rng.random() < _NO_SEPARATORS:
        passage = _drop_separators(passage, rng.choice([Gap.SPACE, Gap.LINE_BREAK]))
    forms, gaps = passage.tokens.forms, passage.tokens.gaps.copy()
    if rng.random() < _ONE_LINE:
        gaps[gaps == Gap.LINE_BREAK] = Gap.SPACE
    if rng.random() < _SPACED_PUNCTUATION:
        is_mark = np.array([not form.isalnum() for form in forms])
        gaps[(is_mark | np.roll(is_mark, 1)) & (gaps == Gap.NONE)] = Gap.SPACE
    if rng.random() < _HARD_WRAP:
        _wrap(forms, gaps, rng)
    gaps[0] = Gap.NONE
    return replace(passage, tokens=Tokens(forms, gaps))


def _wrap(forms: Sequence[str], gaps: Indices, rng: random.Random) -> None:
    """Breaks the lines at a fixed width: Chinese anywhere, and English at a space."""
    if is_chinese(" ".join(forms)):
        places, width = np.arange(len(forms)), rng.randint(12, 40)
    else:
        places, width = np.flatnonzero(gaps), rng.randint(6, 14)
    gaps[places[rng.randint(1, width) :: width]] = Gap.LINE_BREAK


def _drop_separators(passage: Example, gap: Gap) -> Example:
    is_separator = np.array([form in _SEPARATORS for form in passage.tokens.forms])
    is_dropped = is_separator & (passage.tags <= OUTSIDE).all(axis=1)
    is_dropped[0] = False  # so that a token is always left
    gaps = np.where(np.roll(is_dropped, 1), gap, passage.tokens.gaps)
    kept = np.flatnonzero(~is_dropped)
    tokens = Tokens([passage.tokens.forms[index] for index in kept], gaps[kept])
    return Example(tokens, passage.tags[kept], passage.soft_tags[kept])
