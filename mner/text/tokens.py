"""Cuts text into tokens, the units that get a tag, and remembers where each one stood.

A token is a run of letters, a run of digits or any other single character. White space is no
token. It is kept as the gap before the next one, so a hard-wrapped word reads as a whole word,
while a model can still tell that a line ended there.

With `split_digits`, each digit of a run that touches the letter before it is a token. A model can
then cut `FT34.5` into the test FT3 and the value 4.5.
"""

import enum
import itertools
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True, slots=True)
class TokenOffsets:
    """The place of each token in its text: token `i` is `text[starts[i]:ends[i]]`."""

    starts: Indices
    ends: Indices

    def to_code_points(self, span: Span) -> Span:
        """Converts a span of tokens to a span of the text."""
        start, end = self.starts.item(span.start), self.ends.item(span.end - 1)
        return Span(start=start, end=end, label=span.label, score=span.score)


# The pattern runs over one letter per character of the text; `_kind` lists the letters.
# Runs are capped so that no token outgrows a window.
_TOKEN = re.compile(r"([sm]m{0,31}|a[am]{0,31}|d{1,32})")
_DIGITS_AFTER_LETTER = re.compile("ad+")
_FIRST_UNSPACED_SCRIPT = "\u2e80"
_FULL_WIDTH_LATIN = re.compile("[Ａ-Ｚａ-ｚ]")


def _kind(character: str) -> str:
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


class _KindTable(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        return self.setdefault(code_point, _kind(chr(code_point)))


_KINDS = _KindTable()


def tokenize(
    text: str, lowercase: bool = True, split_digits: bool = False
) -> tuple[Tokens, TokenOffsets]:
    """Returns the tokens of `text`, and where each one is in it."""
    kinds = _kinds(text, split_digits)
    bounds = _bounds(kinds)
    starts, ends = np.fromiter(bounds, np.int64, len(bounds)).reshape(-1, 2).T
    return Tokens(_forms(text, bounds, lowercase), _gaps(kinds, starts)), TokenOffsets(starts, ends)


def forms_of(text: str, lowercase: bool = True, split_digits: bool = False) -> list[str]:
    """Returns only the forms that `tokenize` gives, several times faster for a short text."""
    return _forms(text, _bounds(_kinds(text, split_digits)), lowercase)


def _kinds(text: str, split_digits: bool) -> str:
    kinds = text.translate(_KINDS)
    if split_digits:
        return _DIGITS_AFTER_LETTER.sub(lambda run: run[0].replace("d", "s"), kinds)
    return kinds


def _bounds(kinds: str) -> list[int]:
    """Returns each token's start and end, in turn."""
    return list(itertools.accumulate(map(len, _TOKEN.split(kinds))))[:-1]


def _forms(text: str, bounds: list[int], lowercase: bool) -> list[str]:
    tokens = [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    return list(map(cached_fold(lowercase), tokens))


def _gaps(kinds: str, starts: Indices) -> Indices:
    codes = np.frombuffer(kinds.encode(), dtype=np.uint8)
    gaps = np.zeros(len(starts) + 1, dtype=np.int64)
    for kind, gap in (("w", Gap.SPACE), ("n", Gap.LINE_BREAK)):
        gaps[np.searchsorted(starts, np.flatnonzero(codes == ord(kind)))] = gap
    gaps[0] = Gap.NONE  # leading white space separates nothing
    return gaps[:-1]
