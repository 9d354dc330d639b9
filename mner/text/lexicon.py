"""Finds every lexicon word in a run of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import ahocorasick
import numpy as np

from mner.text.tokens import Indices, Tokens, tokenize

# A control character, so no token holds it. Around each token, it keeps `ct` out of `doctor`.
_EDGE = "\x1f"


@dataclass(frozen=True, slots=True)
class Matches:
    """Word `ids[j]` covers `lengths[j]` tokens from token `heads[j]`. Sorted by head."""

    ids: Indices
    heads: Indices
    lengths: Indices


class Lexicon:
    """A word's id is its place in `words`. Words that fold alike share the first one's id."""

    def __init__(self, words: Sequence[str], lowercase: bool = True) -> None:
        self.words = tuple(words)
        self._lowercase = lowercase
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_INTS)
        spellings = self.spellings()
        self.lengths = np.array([len(forms) for forms in spellings], dtype=np.int64)
        for word_id, forms in reversed(list(enumerate(spellings))):
            if forms:
                self._automaton.add_word(_joined(forms), word_id)
        self._automaton.make_automaton()

    def spellings(self) -> list[list[str]]:
        return [tokenize(word, self._lowercase)[0].forms for word in self.words]

    def match(self, tokens: Tokens) -> Matches:
        found = list(self._automaton.iter(_joined(tokens.forms))) if len(self._automaton) else []
        last_edges, ids = np.array(found, dtype=np.int64).reshape(-1, 2).T
        edges = np.cumsum([0, *(len(form) + 1 for form in tokens.forms)])
        lengths = self.lengths[ids]
        heads = np.searchsorted(edges, last_edges) - lengths
        order = np.argsort(heads, kind="stable")
        return Matches(ids[order], heads[order], lengths[order])

    def covering(self, tokens: Tokens, most: int) -> Indices:
        """`[tokens, most]`: the ids of the longest words over each token, and then -1."""
        found = self.match(tokens)
        matches = np.repeat(np.arange(len(found.ids)), found.lengths)
        places = found.heads[matches] + _ranks(matches)
        order = np.lexsort((-found.lengths[matches], places))
        ids, places, ranks = found.ids[matches][order], places[order], _ranks(places[order])
        slots = np.full((len(tokens), most), -1)
        slots[places[ranks < most], ranks[ranks < most]] = ids[ranks < most]
        return slots


def _ranks(ascending: Indices) -> Indices:
    """How many equal values come before each one."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def _joined(forms: Sequence[str]) -> str:
    return _EDGE + _EDGE.join(forms) + _EDGE
