"""Finds every lexicon word in a run of tokens."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation

from mner.text.tokens import Indices, Tokens, forms_of

# A control character, so no token holds it. Around each token, it keeps `ct` out of `doctor`.
_EDGE = "\x1f"


@dataclass(frozen=True, slots=True)
class Matches:
    """The words found, by start. Word `ids[j]` covers `lengths[j]` tokens from `starts[j]`."""

    ids: Indices
    starts: Indices
    lengths: Indices


class Lexicon:
    """A list of words to look for in texts.

    A word's id is its place in `words`. Words with the same folded form share the first one's id.
    """

    def __init__(
        self, words: Sequence[str], lowercase: bool = True, split_digits: bool = False
    ) -> None:
        self.words = tuple(words)
        self._lowercase = lowercase
        self._split_digits = split_digits
        word_forms = self.word_forms()
        self.lengths = np.array([len(forms) for forms in word_forms], dtype=np.int64)
        numbered = reversed(list(enumerate(word_forms)))
        ids = {_join(forms): word_id for word_id, forms in numbered if forms}
        self._ids = np.fromiter(ids.values(), np.int64)
        self._automaton = BytesAhoCorasick(ids, implementation=Implementation.ContiguousNFA)

    def word_forms(self) -> list[list[str]]:
        """Returns the folded tokens of each word."""
        return [forms_of(word, self._lowercase, self._split_digits) for word in self.words]

    def match(self, tokens: Tokens) -> Matches:
        """Finds every occurrence of every word, including those that overlap."""
        text = _join(tokens.forms)
        found = self._automaton.find_matches_as_indexes(text, overlapping=True)
        numbers = np.fromiter(itertools.chain.from_iterable(found), np.int64, 3 * len(found))
        patterns, starts = numbers[::3], numbers[1::3]
        order = starts.argsort(kind="stable")
        ids = self._ids[patterns[order]]
        edges = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(_EDGE))
        return Matches(ids=ids, starts=edges.searchsorted(starts[order]), lengths=self.lengths[ids])

    def covering(self, tokens: Tokens, most: int) -> Indices:
        """Returns `[tokens, most]`: the ids of the longest words over each token, and then -1."""
        found = self.match(tokens)
        matches = np.repeat(np.arange(len(found.ids)), found.lengths)
        places = found.starts[matches] + _ranks(matches)
        order = np.lexsort((-found.lengths[matches], places))
        ids, places, ranks = found.ids[matches][order], places[order], _ranks(places[order])
        slots = np.full((len(tokens), most), -1)
        slots[places[ranks < most], ranks[ranks < most]] = ids[ranks < most]
        return slots


def _ranks(ascending: Indices) -> Indices:
    """Returns how many equal values come before each one."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def _join(forms: Sequence[str]) -> bytes:
    return f"{_EDGE}{_EDGE.join(forms)}{_EDGE}".encode()
