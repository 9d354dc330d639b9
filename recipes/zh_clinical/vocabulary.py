"""Chooses the lexicon, and gives each word the teacher's reading of it as its vector."""

import math
import random
import sys
from collections import Counter
from pathlib import Path

import torch
from safetensors.torch import save_file

from mner.text.tokens import tokenize
from recipes.zh_clinical.sources import listed_terms, pretraining_texts
from recipes.zh_clinical.teacher import Teacher, principal_axes

WORD_WIDTH = 64
LONGEST_WORD = 10
LONGEST_NGRAM = 5
FEWEST_USES = 6
# An n-gram is a word if it is e^2.5 times likelier than chance across each of its inner joints.
LEAST_COHESION = 2.5

Word = tuple[str, ...]


def build_vocabulary(data: Path, output: Path) -> None:
    random.seed(0)
    listed = [tuple(tokenize(term)[0].forms) for term in listed_terms(data)]
    frequent = _cohesive_ngrams([tokenize(text)[0].forms for text in pretraining_texts(data)])
    words = sorted({word for word in listed + frequent if 2 <= len(word) <= LONGEST_WORD})

    teacher = Teacher()
    speller = teacher.speller
    spellings = [
        torch.tensor([speller.opening_id, *sum(speller.spell(word), ()), speller.closing_id])
        for word in words
    ]
    states = teacher.states(spellings, 4 * WORD_WIDTH)
    means = torch.stack([state[1:-1].float().mean(dim=0) for state in states])
    mean, axes = principal_axes(means, WORD_WIDTH)
    vectors = (means - mean) @ axes
    output.mkdir(parents=True, exist_ok=True)
    (output / "words.txt").write_text("\n".join(map(_written, words)), "utf-8")
    save_file({"vectors": vectors / vectors.std()}, output / "vectors.safetensors")


def _cohesive_ngrams(texts: list[list[str]]) -> list[Word]:
    """Found without looking at labels, or being in the lexicon would give the answer away."""
    counts = Counter(
        tuple(forms[start : start + length])
        for forms in texts
        for length in range(1, LONGEST_NGRAM + 1)
        for start in range(len(forms) - length + 1)
    )
    total = sum(map(len, texts))

    def cohesion(word: Word) -> float:
        chance = max(counts[word[:cut]] * counts[word[cut:]] for cut in range(1, len(word)))
        return math.log(counts[word] * total / chance)

    return [
        word
        for word, count in counts.items()
        if len(word) > 1
        and count >= FEWEST_USES * (len(word) - 1)
        and all(map(str.isalpha, word))
        and cohesion(word) >= LEAST_COHESION
    ]


def _written(word: Word) -> str:
    joined = "".join(word)
    return joined if tuple(tokenize(joined)[0].forms) == word else " ".join(word)


if __name__ == "__main__":
    build_vocabulary(Path(sys.argv[1]), Path(sys.argv[2]))
