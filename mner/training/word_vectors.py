"""A lexicon and its vectors, from a word2vec file, a word list or the training text alone."""

import importlib.util
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mner.errors import MnerError
from mner.extras import import_extra
from mner.files import read_lines
from mner.text.lexicon import Lexicon
from mner.text.tokens import Tokens, tokenize

_LONGEST_NGRAM = 5
_FEWEST_USES = 6
# An n-gram is a word if it is e^2.5 times likelier than chance across each of its inner joints.
_LEAST_COHESION = 2.5
# A small corpus is read more often, until about so many tokens have passed.
_TOKENS_TO_READ = 4_000_000
_WORD2VEC_HEADER = re.compile(rb"(\xef\xbb\xbf)?\d+ \d+\s*")
# What follows a word in lists such as THUOCL's and jieba's: a frequency, a tag, other columns.
_AFTER_WORD = re.compile(r"[\t,;].*| +\d+( +[a-z]+)?$")

Word = tuple[str, ...]


class WordVectors(NamedTuple):
    words: Sequence[str]
    vectors: Tensor


def is_word2vec(path: Path) -> bool:
    with path.open("rb") as file:
        return _WORD2VEC_HEADER.fullmatch(file.readline(100)) is not None


def read_word2vec(path: Path, encoding: str) -> WordVectors:
    is_binary = path.suffix.lower() == ".bin"
    try:
        if is_binary:
            gensim = _import_gensim(needed_for=f"reading {path}")
            found = gensim.KeyedVectors.load_word2vec_format(path, binary=True, encoding=encoding)
            words, vectors = found.index_to_key, found.vectors
        else:
            words, vectors = _text_vectors(read_lines(path, encoding))
    except (ValueError, EOFError):
        raise MnerError(
            f"{path} starts as a word2vec file, but its rows do not match its first line; "
            "the name of a binary one must end in .bin"
        ) from None
    return WordVectors(words, _standardise(vectors))


def _text_vectors(lines: Iterable[str]) -> tuple[list[str], np.ndarray]:
    header, *rows = (line.rstrip() for line in lines if line.strip())
    count, width = map(int, header.split())
    cells = (row.rsplit(maxsplit=width) for row in rows)  # a word may hold spaces
    pairs = [(word, np.array(numbers, np.float32)) for word, *numbers in cells]
    vectors = np.stack([vector for _, vector in pairs]).reshape(count, width)
    return [word for word, _ in pairs], vectors


def read_word_list(path: Path, encoding: str) -> list[str]:
    words = [_AFTER_WORD.sub("", line.strip()).strip('" ') for line in read_lines(path, encoding)]
    if not any(words):
        raise MnerError(f"{path} holds no words; a word list has one on each line")
    return [word for word in words if word]


def cohesive_ngrams(texts: Sequence[Tokens]) -> list[Word]:
    """Finds the frequent token sequences that behave as words.

    It does not look at labels. If it did, being in the lexicon would reveal the answer.
    """
    counts = Counter(
        tuple(text.forms[start : start + length])
        for text in texts
        for length in range(1, _LONGEST_NGRAM + 1)
        for start in range(len(text) - length + 1)
    )
    total = sum(map(len, texts))

    def cohesion(word: Word) -> float:
        chance = max(counts[word[:cut]] * counts[word[cut:]] for cut in range(1, len(word)))
        return math.log(counts[word] * total / chance)

    return [
        word
        for word, count in counts.items()
        if len(word) > 1
        and count >= _FEWEST_USES * (len(word) - 1)
        and all(map(str.isalpha, word))
        and cohesion(word) >= _LEAST_COHESION
    ]


def join_forms(word: Word) -> str:
    """Returns a text that tokenizes back to `word`."""
    joined = "".join(word)
    return joined if tuple(tokenize(joined, False)[0].forms) == word else " ".join(word)


def train_vectors(lexicon: Lexicon, texts: Sequence[Tokens], width: int, seed: int) -> Tensor:
    """Trains skip-gram vectors on the tokens, and on the text cut into its longest words.

    A word also takes the mean of its tokens, which is all that one missing from the text has.
    """
    gensim = _import_gensim(needed_for="training word vectors")
    sentences = [text.forms for text in texts]
    if lexicon.lengths.max(initial=1) > 1:
        sentences += [_segment(text, lexicon) for text in texts]
    # gensim silently cuts a sentence at 10,000 items.
    sentences = [each[at : at + 1000] for each in sentences for at in range(0, len(each), 1000)]
    epochs = min(max(_TOKENS_TO_READ // sum(map(len, sentences)), 2), 30)
    learned = gensim.Word2Vec(
        sentences, vector_size=width, sg=1, min_count=1, epochs=epochs, seed=seed, workers=1
    ).wv
    vectors = np.zeros((len(lexicon.words), width), np.float32)
    for row, forms in zip(vectors, lexicon.word_forms(), strict=True):
        if known := [form for form in forms if form in learned]:
            row += learned[known].mean(axis=0)
        if len(forms) > 1 and " ".join(forms) in learned:
            row += learned[" ".join(forms)]
    return _standardise(vectors)


def _import_gensim(needed_for: str) -> ModuleType:
    """Imports gensim's models, which takes a second."""
    if sys.version_info >= (3, 14) and not importlib.util.find_spec("gensim"):
        raise MnerError(
            f"{needed_for} needs gensim, which does not install on Python 3.14; use Python 3.13, "
            "or give --lexicon a word2vec text file or a model"
        )
    return import_extra("gensim.models", needed_for=needed_for)


def _segment(text: Tokens, lexicon: Lexicon) -> list[str]:
    found = lexicon.match(text)
    longest = np.ones(len(text), np.int64)
    np.maximum.at(longest, found.starts, found.lengths)
    words, start = [], 0
    while start < len(text):
        words.append(" ".join(text.forms[start : start + longest[start]]))
        start += longest[start]
    return words


def _standardise(vectors: np.ndarray) -> Tensor:
    if len(vectors) < 2:
        return torch.tensor(vectors)
    centred = vectors - vectors.mean(axis=0)
    return torch.tensor(centred / (centred.std() or 1))
