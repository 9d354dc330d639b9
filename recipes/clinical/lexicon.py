"""Builds the student's lexicon. A word's vector says which labels it has, and from which source.

Vectors that say so little let the model use a word that training never showed it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mner.models.settings import LONGEST_WORD
from mner.tagger import MENTIONS
from mner.text.tokens import forms_of
from recipes.clinical.corpus import LabelledText

# A vector's length for a word of one sure label, which suits the initial weights that read it.
_SCALE = 3.0
# The chance that training hides a word of our notes, by how many notes have it. A new record's rare
# mentions are mostly not in the lexicon, and the model must not learn that they always are.
_DROPOUT_BY_NOTES = {1: 0.9, 2: 0.5, 3: 0.3}
_LEAST_DROPOUT = 0.15

_Forms = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class LabelledLexicon:
    words: list[str]
    # [words, labels + 2]: each label's share, whether it is a guess, and whether it has no label.
    vectors: NDArray[np.float32]
    # [words]: the chance that training hides a match.
    dropout: NDArray[np.float64]


def read_terms(language: str) -> dict[str, list[str]]:
    """Reads our lists, `terms/LABEL.txt`: terms between commas or line ends, comments after `#`."""
    terms = {}
    for file in sorted((Path(__file__).parent / language).glob("terms/*.txt")):
        listed = re.split("[,\n]", re.sub("#.*", "", file.read_text("utf-8")))
        terms[file.stem] = sorted({term.strip() for term in listed} - {""})
    return terms


def build_lexicon(
    *,
    labels: Sequence[str],
    notes: Iterable[LabelledText],
    terms: Mapping[str, Sequence[str]],
    guesses: Mapping[str, str | None],
) -> LabelledLexicon:
    """Joins the notes' mentions, our terms by label, and other words with a guess at a label."""
    spellings: dict[_Forms, str] = {}

    def add(word: str) -> _Forms:
        forms = tuple(forms_of(word, split_digits=True))
        spellings.setdefault(forms, " ".join(word.lower().split()))
        return forms

    votes: defaultdict[_Forms, Counter[str]] = defaultdict(Counter)
    for label, listed in terms.items():
        for term in listed:
            votes[add(term)][label] += 1
    guessed = {add(word): label for word, label in guesses.items()}
    listed_anywhere = set(spellings)
    note_counts: Counter[_Forms] = Counter()
    for note in notes:
        found = {
            (add(note.text[each.start : each.end]), each.label) for each in note.spans[MENTIONS]
        }
        note_counts.update({forms for forms, _ in found})
        for forms, label in found:
            votes[forms][label] += 1
    kept = sorted(forms for forms in spellings if 1 <= len(forms) <= LONGEST_WORD)
    vectors = np.zeros((len(kept), len(labels) + 2), np.float32)
    dropout = np.full(len(kept), _LEAST_DROPOUT)
    for row, forms in enumerate(kept):
        if forms in votes:
            vectors[row, :-2] = [votes[forms][label] / votes[forms].total() for label in labels]
        elif guess := guessed[forms]:
            vectors[row, [labels.index(guess), -2]] = 1
        else:
            vectors[row, -1] = 1
        if forms not in listed_anywhere:
            dropout[row] = _DROPOUT_BY_NOTES.get(note_counts[forms], _LEAST_DROPOUT)
    words = [spellings[forms] for forms in kept]
    return LabelledLexicon(words=words, vectors=_SCALE * vectors, dropout=dropout)
