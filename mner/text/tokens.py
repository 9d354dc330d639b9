"""Cuts text into tokens, the units that get a tag, and remembers where each one stood.

A token is a run of letters, a run of digits or any other single character, with any marks that
follow it. A run is cut after 32 characters, so that no token outgrows a window. White space is no
token. It is kept as the gap before the next one, so a hard-wrapped word reads as a whole word,
while a model can still tell that a line ended there.

With `split_digits`, each digit of a run that touches the letter before it is a token. A model can
then cut `FT34.5` into the test FT3 and the value 4.5.
"""

import enum
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mner import _native
from mner.spans import Span
from mner.text.folding import cached_fold

Indices = NDArray[np.int64]


class Gap(enum.IntEnum):
    NONE = 0
    SPACE = 1
    LINE_BREAK = 2


@dataclass(frozen=True, slots=True)
class Tokens:
    """Folded tokens, each with the `Gap` before it. This is all that a model sees of a text."""

    forms: list[str]
    gaps: Indices

    def __len__(self) -> int:
        return len(self.forms)

    def __getitem__(self, part: slice) -> "Tokens":
        return Tokens(self.forms[part], self.gaps[part])

    def lower(self) -> "Tokens":
        """Returns these tokens in lower case."""
        return Tokens([form.lower() for form in self.forms], self.gaps)

    def lines(self) -> Iterator["Tokens"]:
        """Yields the tokens of each line, with no line break before the first."""
        is_break = self.gaps == Gap.LINE_BREAK
        unbroken = Tokens(self.forms, np.where(is_break, Gap.NONE, self.gaps))
        bounds = sorted({0, *np.flatnonzero(is_break).tolist(), len(self)})
        for start, end in itertools.pairwise(bounds):
            yield unbroken[start:end]

    def spaced_forms(self) -> list[str]:
        """Returns the forms, with a space before each one that starts a word.

        A line break counts as a space, except in a script that wraps its lines inside words.
        """
        forms = []
        for index, (form, gap) in enumerate(zip(self.forms, self.gaps.tolist(), strict=True)):
            is_after_break = gap == Gap.LINE_BREAK and form < _FIRST_UNSPACED_SCRIPT
            starts_word = index == 0 or gap == Gap.SPACE or is_after_break
            forms.append(f" {form}" if form and starts_word else form)
        return forms


@dataclass(frozen=True, slots=True)
class TokenOffsets:
    """The place of each token in its text: token `i` is `text[starts[i]:ends[i]]`."""

    starts: Indices
    ends: Indices

    def to_code_points(self, span: Span) -> Span:
        """Converts a span of tokens to a span of the text."""
        start, end = self.starts.item(span.start), self.ends.item(span.end - 1)
        return Span(start=start, end=end, label=span.label, score=span.score)


_FIRST_UNSPACED_SCRIPT = "\u2e80"
_FULL_WIDTH_LATIN = re.compile("[Ａ-Ｚａ-ｚ]")


def classify(character: str) -> str:
    """Returns the letter for a character's class.

    `a` letter, `d` digit, `m` mark, `s` single, `n` line break, `w` space, `i` invisible.
    """
    category = unicodedata.category(character)
    if character.isspace():
        return "n" if character.splitlines() == [""] else "w"
    if category in ("Cc", "Cf", "Cs"):
        return "i"
    if category == "Nd":
        return "d"
    if category.startswith("M"):
        return "m"
    is_letter = category.startswith("L") or category == "Nl"
    is_spaced = character < _FIRST_UNSPACED_SCRIPT or _FULL_WIDTH_LATIN.match(character)
    return "a" if is_letter and is_spaced else "s"


def tokenize(
    text: str, lowercase: bool = True, split_digits: bool = False
) -> tuple[Tokens, TokenOffsets]:
    """Returns the tokens of `text`, and where each one is in it."""
    forms, starts, ends, gaps = _tokenizer(lowercase).tokenize(text, split_digits)
    return Tokens(forms, gaps), TokenOffsets(starts, ends)


def forms_of(text: str, lowercase: bool = True, split_digits: bool = False) -> list[str]:
    """Returns only the forms that `tokenize` gives."""
    return tokenize(text, lowercase, split_digits)[0].forms


@functools.cache
def _tokenizer(lowercase: bool) -> _native.Tokenizer:
    return _native.Tokenizer(classify, cached_fold(lowercase))
