"""Finds listed phrases in normalised text, in one pass."""

import itertools
import re
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick

from mner.clinical.characters import normalize_characters
from mner.spans import Span

_CHOICES = re.compile(r"\{([^{}]*)\}")
_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz")
_DIGITS = frozenset("0123456789")
_NEXT_WORD = re.compile(r" ?\w")
_MAX_PHRASES = 10_000


def expand(pattern: str) -> list[str]:
    """Returns the phrases that a pattern stands for: `no {|new }signs` stands for two."""
    parts = _CHOICES.split(normalize_characters(pattern))
    if any(mark in part for part in parts[::2] for mark in "{|}"):
        raise ValueError("has braces that do not pair, or a | outside them")
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    products = itertools.islice(itertools.product(*choices), _MAX_PHRASES + 1)
    phrases = [re.sub("  +", " ", "".join(each).strip(" ")) for each in products]
    if len(phrases) > _MAX_PHRASES:
        raise ValueError(f"stands for over {_MAX_PHRASES:,} phrases")
    if not all(phrase.removesuffix("$") for phrase in phrases):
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
        bare = sorted({phrase.removesuffix("$") for phrase in phrases})
        self._automaton = AhoCorasick(bare, store_patterns=False)
        self._entries = [
            _Entry(
                not_before=_LETTERS if phrase[0] in _LETTERS else (),
                not_after=_not_after(phrase),
                plain=phrase if phrase in phrases else None,
                final=f"{phrase}$" if f"{phrase}$" in phrases else None,
            )
            for phrase in bare
        ]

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
            not_before, not_after, phrase, final = self._entries[number]
            if text[start - 1] in not_before:
                continue
            # After a Chinese word, a full stop is no decimal point.
            if text[end : end + 1] in not_after and (phrase != "." or text[start - 1] < "\u4e00"):
                continue
            if final and not _NEXT_WORD.match(text, end):
                yield start, end, final
            elif phrase:
                yield start, end, phrase


def _not_after(phrase: str) -> Container[str]:
    if phrase[-1] in _LETTERS:
        return _LETTERS
    # A full stop before a digit is a decimal point.
    return _DIGITS if phrase == "." or phrase[-1] in _DIGITS else ()
