"""Finds listed phrases in plain text, in one pass."""

import itertools
import re
from collections.abc import Container, Mapping
from typing import Generic, TypeVar

from ahocorasick_rs import AhoCorasick

from mner.clinical.prose import plain

T = TypeVar("T")

_CHOICES = re.compile(r"\{([^{}]*)\}")
_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz")
_DIGITS = frozenset("0123456789")
_MORE_WORDS = re.compile(r" ?\w")
_MAX_SPELLINGS = 10_000


def spellings(pattern: str) -> list[str]:
    """`no {|new }signs` stands for `no signs` and `no new signs`."""
    parts = _CHOICES.split(plain(pattern))
    if any(mark in part for part in parts[::2] for mark in "{|}"):
        raise ValueError("has braces that do not pair, or a | outside them")
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    products = itertools.islice(itertools.product(*choices), _MAX_SPELLINGS + 1)
    found = [re.sub("  +", " ", "".join(each).strip(" ")) for each in products]
    if len(found) > _MAX_SPELLINGS:
        raise ValueError(f"stands for over {_MAX_SPELLINGS:,} phrases")
    if not all(each.removesuffix("$") for each in found):
        raise ValueError("stands for an empty phrase")
    return found


class Phrases(Generic[T]):
    """Latin phrases match whole words. One that ends in `$` matches where no word follows."""

    def __init__(self, meanings: Mapping[str, T]) -> None:
        phrases = sorted({spelling.removesuffix("$") for spelling in meanings})
        self._automaton = AhoCorasick(phrases, store_patterns=False)
        self._entries: list[tuple[Container[str], Container[str], T | None, T | None]] = []
        for phrase in phrases:
            not_before = _LETTERS if phrase[0] in _LETTERS else ()
            # A full stop before a digit is a decimal point.
            is_numeric = phrase == "." or phrase[-1] in _DIGITS
            not_after = _LETTERS if phrase[-1] in _LETTERS else _DIGITS if is_numeric else ()
            senses = meanings.get(phrase), meanings.get(f"{phrase}$")
            self._entries.append((not_before, not_after, *senses))

    def find(self, text: str) -> list[tuple[int, int, T]]:
        """Start, end and meaning. Of phrases that overlap, the first wins, and then the longest."""
        found: list[tuple[int, int, T]] = []
        reached = 0
        text += "\0"  # stands before the first character, too
        for number, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            not_before, not_after, meaning, final = self._entries[number]
            if text[start - 1] in not_before or text[end : end + 1] in not_after:
                continue
            if final is not None and not _MORE_WORDS.match(text, end):
                meaning = final
            elif meaning is None:
                continue
            if start < reached:
                kept = len(found)
                while kept and found[kept - 1][0] >= start:
                    kept -= 1
                if kept and found[kept - 1][1] > start:
                    continue
                del found[kept:]
            found.append((start, end, meaning))
            reached = end
        return found
