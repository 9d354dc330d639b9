"""Turns tokens into the integer arrays that a model reads, in training and in serving alike."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mner.batching import in_batches
from mner.text.lexicon import Lexicon
from mner.text.pieces import PieceTokenizer
from mner.text.tokens import Indices, TokenOffsets, Tokens, tokenize
from mner.text.windows import Window, cover

# An encoder reads an opening piece before each window, and a closing piece after it.
SPECIAL_PIECES = 2


def _empty() -> Indices:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, slots=True, kw_only=True)
class PieceFeatures:
    """The encoder's input. Window `w` is `ids[offsets[w]:offsets[w + 1]]`."""

    ids: Indices = field(default_factory=_empty)
    offsets: Indices = field(default_factory=_empty)
    # The rows of `ids` that belong to tokens, which are all but the special pieces.
    token_rows: Indices = field(default_factory=_empty)
    # [tokens]: how many of those rows each token has.
    counts: Indices = field(default_factory=_empty)


@dataclass(frozen=True, slots=True, kw_only=True)
class WordFeatures:
    """Every lexicon word in each window. Window `w` has words `offsets[w]:offsets[w + 1]`."""

    ids: Indices = field(default_factory=_empty)
    offsets: Indices = field(default_factory=_empty)
    # In tokens. A start counts from the start of its window.
    starts: Indices = field(default_factory=_empty)
    lengths: Indices = field(default_factory=_empty)


@dataclass(frozen=True, slots=True, kw_only=True)
class Features:
    """A batch of windows, end to end. Window `w` is tokens `offsets[w]:offsets[w + 1]`.

    The arrays that a model does not ask its `Featurizer` for are empty.
    """

    offsets: Indices
    # [tokens]: the `Gap` before each token.
    gaps: Indices
    # The tokens in the windows' cores. Over all batches, each token of a text is here once.
    core_rows: Indices
    pieces: PieceFeatures
    words: WordFeatures
    # [tokens, words per token]: the ids of the longest lexicon words over each token, then -1.
    covering_words: Indices


class _WindowText(NamedTuple):
    window: Window
    tokens: Tokens
    pieces: list[tuple[int, ...]]


@dataclass(frozen=True, kw_only=True)
class Featurizer:
    """Cuts tokenized texts into windows, and computes the features of each batch of windows."""

    # Whether the model's tokens are in lower case. The lexicon may ignore case even if not.
    lowercase: bool
    # Whether each digit that follows a letter is a token.
    split_digits: bool = False
    # In pieces: the most that a window holds, and how much of each inner end is only context.
    capacity: int
    margin: int
    # Whether each line is read as if it were a text of its own.
    separates_lines: bool = False
    lexicon: Lexicon
    # Without one, there are no piece features, and each token counts as one piece.
    piece_tokenizer: PieceTokenizer | None = None
    # Whether the piece tokenizer is given the space before each token.
    reads_spaces: bool = False
    # Whether to compute `Features.words`.
    matches_words: bool = False
    # The width of `Features.covering_words`.
    words_per_token: int = 0

    def tokenize(self, text: str) -> tuple[Tokens, TokenOffsets]:
        """Returns the model's tokens for `text`, and where each one is in it."""
        return tokenize(text, self.lowercase, self.split_digits)

    def parts(self, tokens: Tokens) -> Iterable[Tokens]:
        """Returns the parts of a text that no window or span crosses: its lines, or all of it."""
        return tokens.lines() if self.separates_lines and tokens else [tokens]

    def encode(self, tokens: Tokens) -> list[tuple[int, ...]]:
        """Returns the piece ids of each token, or an empty list if the model has no encoder."""
        if self.piece_tokenizer is None:
            return []
        forms = tokens.spaced_forms() if self.reads_spaces else tokens.forms
        return self.piece_tokenizer.encode(forms)

    def count_pieces(self, tokens: Tokens) -> int:
        """Returns how many pieces of a window the tokens take."""
        return sum(map(len, self.encode(tokens))) or len(tokens)

    def batches(self, texts: Iterable[Tokens], budget: int) -> Iterator[Features]:
        """Yields the features of all windows in order, about `budget` tokens at a time."""
        windows = itertools.chain.from_iterable(map(self._windows, texts))
        return map(self._features, in_batches(windows, lambda each: len(each.tokens), budget))

    def whole_batch(self, texts: Iterable[Tokens]) -> Features:
        """Returns the features of all windows at once. There must be a token among the texts."""
        return self._features([each for tokens in texts for each in self._windows(tokens)])

    def _windows(self, tokens: Tokens) -> Iterator[_WindowText]:
        for part in self.parts(tokens):
            yield from self._cover(part)

    def _cover(self, tokens: Tokens) -> Iterator[_WindowText]:
        pieces = self.encode(tokens)
        if self.lexicon.lowercase and not self.lowercase:
            tokens = tokens.lower()
        sizes = list(map(len, pieces)) or [1] * len(tokens)
        for window in cover(sizes, self.capacity, self.margin):
            part = slice(window.start, window.end)
            yield _WindowText(window=window, tokens=tokens[part], pieces=pieces[part])

    def _features(self, batch: Sequence[_WindowText]) -> Features:
        offsets = _offsets(len(each.tokens) for each in batch)
        core_rows = [
            np.arange(window.core_start, window.core_end) + (first - window.start)
            for first, (window, _, _) in zip(offsets[:-1].tolist(), batch, strict=True)
        ]
        return Features(
            offsets=offsets,
            gaps=np.concatenate([each.tokens.gaps for each in batch]),
            core_rows=np.concatenate(core_rows),
            pieces=self._pieces(batch),
            words=self._words(batch),
            covering_words=self._covering_words(batch),
        )

    def _pieces(self, batch: Sequence[_WindowText]) -> PieceFeatures:
        if self.piece_tokenizer is None:
            return PieceFeatures()
        opening, closing = self.piece_tokenizer.opening_id, self.piece_tokenizer.closing_id
        rows = [[opening, *itertools.chain(*each.pieces), closing] for each in batch]
        offsets = _offsets(map(len, rows))
        of_tokens = np.ones(offsets[-1], dtype=bool)
        of_tokens[offsets[:-1]] = of_tokens[offsets[1:] - 1] = False
        return PieceFeatures(
            ids=_flatten(rows),
            offsets=offsets,
            token_rows=np.flatnonzero(of_tokens),
            counts=_flatten(map(len, each.pieces) for each in batch),
        )

    def _words(self, batch: Sequence[_WindowText]) -> WordFeatures:
        if not self.matches_words:
            return WordFeatures()
        matches = [self.lexicon.match(each.tokens) for each in batch]
        return WordFeatures(
            ids=np.concatenate([found.ids for found in matches]),
            offsets=_offsets(len(found.ids) for found in matches),
            starts=np.concatenate([found.starts for found in matches]),
            lengths=np.concatenate([found.lengths for found in matches]),
        )

    def _covering_words(self, batch: Sequence[_WindowText]) -> Indices:
        if not self.words_per_token:
            return _empty()
        return np.concatenate(
            [self.lexicon.covering(each.tokens, self.words_per_token) for each in batch]
        )


def _offsets(lengths: Iterable[int]) -> Indices:
    return np.array([0, *itertools.accumulate(lengths)], np.int64)


def _flatten(sequences: Iterable[Iterable[int]]) -> Indices:
    return np.fromiter(itertools.chain.from_iterable(sequences), np.int64)
