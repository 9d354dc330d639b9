"""Chooses the lexicon. A word's vector is the teacher's reading of it, and its lists."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mner.text.tokens import Tokens, tokenize
from mner.training.word_vectors import WordVectors, cohesive_ngrams, join_forms
from recipes.teacher import Teacher
from recipes.zh_clinical.sources import TERMS, listed_terms

WORD_WIDTH = 64
LONGEST_WORD = 12


def lexicon_of(data: Path, texts: Sequence[Tokens], teacher: Teacher) -> WordVectors:
    listed = {tuple(tokenize(term)[0].forms) for term in listed_terms(data)}
    found = {word for word in listed | {*cohesive_ngrams(texts)} if 2 <= len(word) <= LONGEST_WORD}
    ours = {word for word in TERMS.words if len(tokenize(word)[0]) <= LONGEST_WORD}
    words = sorted({*map(join_forms, found), *ours})
    readings = teacher.word_vectors(words, WORD_WIDTH - len(TERMS.labels))
    return WordVectors(words, torch.cat([readings, TERMS.codes(words)], dim=1))
