"""Chooses the notes that a bundled model rehearses while a hospital fine-tunes it."""

import itertools
import random
from pathlib import Path

from mner.tagger import MENTIONS
from mner.training.rehearsal import RehearsalNotes, write_rehearsal_notes
from recipes.clinical import corpus

# The English model has less room under its limit of 15 MB.
_BYTES = {"zh": 500_000, "en": 130_000}


def write_rehearsal(language: str, folder: Path) -> None:
    """Writes a fixed sample of the training notes to the model in `folder`."""
    texts = sorted({note.text for note in corpus.training_notes(language)})
    random.Random(0).shuffle(texts)
    sizes = itertools.accumulate(len(text.encode()) for text in texts)
    sample = tuple(
        text for text, size in zip(texts, sizes, strict=True) if size <= _BYTES[language]
    )
    labels = corpus.head_labels(language)[MENTIONS]
    write_rehearsal_notes(RehearsalNotes(labels=labels, texts=sample), folder)
