"""Lists of everyday terms, one for each label, which a bundled model gets in its lexicon."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mner.spans import Span
from mner.text.lexicon import Lexicon
from mner.text.tokens import tokenize
from mner.training.word_vectors import join_forms

# About the length of a learned vector's few largest components together.
_CODE_SIZE = 3.0


class TermLists:
    """Reads `folder/LABEL.txt`: terms between commas or line ends, and comments after `#`."""

    def __init__(self, folder: Path) -> None:
        files = sorted(folder.glob("*.txt"))
        self.labels = [file.stem for file in files]
        self._labels_of: defaultdict[str, list[str]] = defaultdict(list)
        for file in files:
            listed = re.split("[,\n]", re.sub("#.*", "", file.read_text("utf-8")))
            for term in {_fold(term) for term in listed} - {""}:
                self._labels_of[term].append(file.stem)
        self.words = sorted(self._labels_of)
        self._lexicon = Lexicon(self.words)

    def labels_of(self, word: str) -> list[str]:
        return self._labels_of.get(_fold(word), [])

    def codes(self, words: Sequence[str]) -> Tensor:
        """Returns `[words, labels]`: which lists hold each word."""
        rows = [np.isin(self.labels, self.labels_of(word)) for word in words]
        return _CODE_SIZE * torch.tensor(np.array(rows), dtype=torch.float32)

    def unclaimed(self, text: str, claimed: Iterable[Span]) -> Iterator[Span]:
        """Yields the longest terms that touch no claimed span, under each of their labels."""
        tokens, places = tokenize(text)
        found = self._lexicon.match(tokens)
        taken = np.zeros(len(text), dtype=bool)
        for span in claimed:
            taken[span.start : span.end] = True
        for match in np.argsort(-found.lengths, kind="stable"):
            first = found.starts[match]
            start, end = (
                int(places.starts[first]),
                int(places.ends[first + found.lengths[match] - 1]),
            )
            if not taken[start:end].any():
                taken[start:end] = True
                labels = self._labels_of[self.words[found.ids[match]]]
                yield from (Span(start, end, label) for label in labels)


def _fold(term: str) -> str:
    return join_forms(tuple(tokenize(term)[0].forms))
