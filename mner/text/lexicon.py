"""Finds every lexicon word in a run of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mner import _native
from mner.text.tokens import Indices, Tokens, forms_of, tokenize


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
        self.lowercase = lowercase
        self._split_digits = split_digits
        # As one text, which is many times faster than word by word.
        tokens, places = tokenize("\n".join(self.words), lowercase, split_digits)
        word_starts = np.cumsum([0, *(len(word) + 1 for word in self.words)])
        self.lengths = np.diff(places.starts.searchsorted(word_starts))
        self.longest_word = int(self.lengths.max(initial=1))
        self._matcher = _native.WordMatcher(tokens.forms, self.lengths.tolist())

    def word_forms(self) -> list[list[str]]:
        """Returns the folded tokens of each word."""
        return [forms_of(word, self.lowercase, self._split_digits) for word in self.words]

    def match(self, tokens: Tokens) -> Matches:
        """Finds every occurrence of every word, including those that overlap."""
        ids, starts, lengths = self._matcher.match(tokens.forms)
        return Matches(ids=ids, starts=starts, lengths=lengths)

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
