"""Shows what int8 costs a model on our held-out notes: `python -m benchmarks.int8 MODEL...`."""

import os
import sys

from mner import _native
from mner.hardware import FLOAT_KERNEL
from mner.loading import load_tagger
from mner.models.catalogue import locate
from mner.tagger import MENTIONS
from recipes.clinical.corpus import dev_notes


def score(model: str, kernel: str) -> float:
    """Returns the strict F1 of the model's mentions, in per cent."""
    os.environ["MNER_PRECISION"] = kernel
    tagger = load_tagger(locate(model), "cpu")
    notes = dev_notes(tagger.language)
    right = total = 0
    for note, found in zip(notes, tagger.tag([note.text for note in notes]), strict=True):
        right += len(set(found[MENTIONS]) & set(note.spans[MENTIONS]))
        total += len(found[MENTIONS]) + len(note.spans[MENTIONS])
    return 200 * right / total


if __name__ == "__main__":
    for name in sys.argv[1:]:
        kernels = (FLOAT_KERNEL, *_native.int8_kernels())
        print(name, *(f"{kernel} {score(name, kernel):.2f}" for kernel in kernels), sep=", ")
