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
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_INTS)
        spellings = [tokenize(word, lowercase)[0].forms for word in words]
        self.lengths = np.array([len(forms) for forms in spellings], dtype=np.int64)
        for word_id, forms in reversed(list(enumerate(spellings))):
            if forms:
                self._automaton.add_word(_joined(forms), word_id)
        self._automaton.make_automaton()

    def match(self, tokens: Tokens) -> Matches:
        found = list(self._automaton.iter(_joined(tokens.forms))) if len(self._automaton) else []
        last_edges, ids = np.array(found, dtype=np.int64).reshape(-1, 2).T
        edges = np.cumsum([0, *(len(form) + 1 for form in tokens.forms)])
        lengths = self.lengths[ids]
        heads = np.searchsorted(edges, last_edges) - lengths
        order = np.argsort(heads, kind="stable")
        return Matches(ids[order], heads[order], lengths[order])


def _joined(forms: Sequence[str]) -> str:
    return _EDGE + _EDGE.join(forms) + _EDGE
