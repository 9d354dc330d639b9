"""Finds listed phrases in normalised text, in one pass."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from mner.clinical.characters import normalize_characters
from mner.patterns import lazy_pattern
from mner.spans import Span

_CHOICES = lazy_pattern(r"\{([^{}]*)\}")
_MARKS = frozenset("{|}")
_SPACES = lazy_pattern("  +")
_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz")
_DIGITS = frozenset("0123456789")
_NEXT_WORD = lazy_pattern(r" ?\w")
_MAX_PHRASES = 10_000


def expand(pattern: str) -> list[str]:
    """Returns the phrases that a pattern stands for: `no {|new }signs` stands for two."""
    parts = _CHOICES.split(normalize_characters(pattern))
    if not _MARKS.isdisjoint("".join(parts[::2])):
        raise ValueError("has braces that do not pair, or a | outside them")
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    if math.prod(map(len, choices)) > _MAX_PHRASES:
        raise ValueError(f"stands for over {_MAX_PHRASES:,} phrases")
    phrases = [
        _SPACES.sub(" ", each.strip(" ")) if "  " in each else each.strip(" ")
        for each in map("".join, itertools.product(*choices))
    ]
    if "" in phrases or "$" in phrases:
        raise ValueError("stands for an empty phrase")
    return phrases


class _Entry(NamedTuple):
    """The characters that may not touch a phrase, and its listed forms without and with `$`."""

    not_before: Container[str]
    not_after: Container[str]
    plain: str | None
    final: str | None


class PhraseMatcher:
    """Finds phrases. Latin ones match whole words. No word may follow one that ends in `$`."""

    def __init__(self, phrases: Collection[str]) -> None:
        self._listed = phrases
        self._bare = sorted({phrase.removesuffix("$"): None for phrase in phrases})
        self._automaton = AhoCorasick(self._bare, store_patterns=False)
        # Few phrases ever occur, so each entry is made when its phrase is first found.
        self._entries: list[_Entry | None] = [None] * len(self._bare)

    def has_beginning(self, text: str) -> bool:
        """Whether any phrase begins with a text, which is not empty."""
        index = bisect_left(self._bare, text)
        return bool(text) and index < len(self._bare) and self._bare[index].startswith(text)

    def find(self, text: str, hidden: bytes | bytearray = b"") -> list[Span]:
        """Returns the phrases in the text, each labelled with its listed form.

        No phrase covers an offset at which `hidden` has a 1. Of phrases that overlap, the first
        wins, and then the longest.
        """
        found: list[tuple[int, int, str]] = []
        reached = 0
        for start, end, phrase in self.find_all(text):
            if hidden.find(1, start, end) >= 0:
                continue
            if start < reached:
                kept = len(found)
                while kept and found[kept - 1][0] >= start:
                    kept -= 1
                if kept and found[kept - 1][1] > start:
                    continue
                del found[kept:]
            found.append((start, end, phrase))
            reached = end
        return list(itertools.starmap(Span, found))

    def find_all(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yields the start, end and listed form of every match, in the order of their ends."""
        text += "\0"  # it also stands before the first character, at index -1
        for number, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            not_before, not_after, phrase, final = self._entries[number] or self._add_entry(number)
            if text[start - 1] in not_before:
                continue
            # After a Chinese word, a full stop is no decimal point.
            if text[end : end + 1] in not_after and (phrase != "." or text[start - 1] < "\u4e00"):
                continue
            if final and not _NEXT_WORD.match(text, end):
                yield start, end, final
            elif phrase:
                yield start, end, phrase

    def _add_entry(self, number: int) -> _Entry:
        phrase = self._bare[number]
        entry = self._entries[number] = _Entry(
            not_before=_LETTERS if phrase[0] in _LETTERS else (),
            not_after=_not_after(phrase),
            plain=phrase if phrase in self._listed else None,
            final=f"{phrase}$" if f"{phrase}$" in self._listed else None,
        )
        return entry


def _not_after(phrase: str) -> Container[str]:
    if phrase[-1] in _LETTERS:
        return _LETTERS
    # A full stop before a digit is a decimal point.
    return _DIGITS if phrase == "." or phrase[-1] in _DIGITS else ()
