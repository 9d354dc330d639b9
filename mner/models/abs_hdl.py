"""ABS-HDL: ALBERT, lexicon matching, BIASRU, soft attention and a CRF."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.inter_attention import InterAttention
from mner.layers.linear import LayerNorm, Linear
from mner.layers.packing import offsets_of, owners_of
from mner.layers.soft_attention import SoftAttention
from mner.layers.sru import BiSRU
from mner.models.tagger import Tagger
from mner.ops.inter_attention import Words
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import Gap, Tokens

_SPECIAL_PIECES = 2


@dataclass(frozen=True)
class AbsHdlSettings:
    lowercase: bool = True
    # In pieces: what the encoder reads at once, and how much of each end is only context.
    window: int = 256
    margin: int = 24
    word_width: int = 64
    attention_width: int = 256
    heads: int = 8
    # In tokens: how far from a word's start it is still seen.
    band: int = 10
    recurrent_width: int = 192
    soft_attention_width: int = 128
    dropout: float = 0.2


class AbsHdl(Tagger):
    def __init__(
        self,
        labels: Sequence[str],
        settings: AbsHdlSettings,
        encoder: Encoder,
        speller: Speller,
        lexicon: Lexicon,
    ) -> None:
        capacity = min(settings.window, encoder.settings.positions) - _SPECIAL_PIECES
        super().__init__(labels, settings.lowercase, capacity, min(settings.margin, capacity // 8))
        self.settings = settings
        self.speller = speller
        self.lexicon = lexicon
        self.encoder = encoder
        self.gaps = nn.Embedding(len(Gap), encoder.settings.width)
        nn.init.normal_(self.gaps.weight, std=0.3)
        # Fixed, so that words which training never meets keep their likeness to those that it does.
        self.word_vectors = nn.Embedding(len(lexicon.words), settings.word_width)
        self.word_vectors.requires_grad_(False)
        longest_word = int(lexicon.lengths.max(initial=1))
        self.biasru = Biasru(encoder.settings.width, longest_word, settings)
        self.soft_attention = SoftAttention(
            2 * settings.recurrent_width, settings.soft_attention_width
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.emit = Linear(2 * settings.recurrent_width, self.crf.tags)

    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        """characters  [tokens, encoder width]
        vectors     [matched words, word_width]
        hidden      [tokens, 2 * recurrent_width]
        """
        offsets = offsets_of(map(len, windows))
        characters = self._encode(windows)
        vectors, words = self._match(windows)
        hidden = self.biasru(self.dropout(characters), vectors, offsets, words)
        hidden = self.soft_attention(hidden, offsets)
        emissions: Tensor = self.emit(hidden)
        return emissions

    def piece_counts(self, tokens: Tokens) -> list[int]:
        return list(map(len, self.speller.spell(tokens.forms)))

    def _encode(self, windows: Sequence[Tokens]) -> Tensor:
        """The mean of each token's pieces, plus the gap before it, which the encoder cannot see."""
        spelt = [self.speller.spell(window.forms) for window in windows]
        opening, closing = self.speller.opening_id, self.speller.closing_id
        rows = [[opening, *itertools.chain(*spellings), closing] for spellings in spelt]
        pieces = self.encoder(
            upload(_joined(rows), self.device), offsets_of(map(len, rows)), self.precision
        )

        owners = owners_of(offsets_of(len(row) - _SPECIAL_PIECES for row in rows))
        inner = torch.arange(len(owners)) + _SPECIAL_PIECES * owners + 1
        counts = _joined([list(map(len, spellings)) for spellings in spelt])
        inner, firsts = upload(inner, self.device), upload(counts.cumsum(0) - counts, self.device)
        tokens = nn.functional.embedding_bag(inner, pieces.float(), firsts, mode="mean")
        gaps: Tensor = self.gaps(upload(_joined([window.gaps for window in windows]), self.device))
        return (tokens + gaps).to(self.precision)

    def _match(self, windows: Sequence[Tokens]) -> tuple[Tensor, Words]:
        matches = [self.lexicon.match(window) for window in windows]
        words = Words(
            offsets_of(len(found.ids) for found in matches),
            _joined([found.heads for found in matches]),
            _joined([found.lengths for found in matches]),
        )
        ids = upload(_joined([found.ids for found in matches]), self.device)
        return self.dropout(self.word_vectors(ids)), words


class Biasru(nn.Module):
    """`Q = C Wq`, then a BiSRU over `LayerNorm(Q + a·InterAtt(Q, words))`, after SRU++."""

    def __init__(self, input_width: int, longest_word: int, settings: AbsHdlSettings) -> None:
        super().__init__()
        width = settings.attention_width
        self.queries = Linear(input_width, width)
        self.attention = InterAttention(
            width, settings.heads, settings.word_width, longest_word, settings.band
        )
        self.attention_gain = nn.Parameter(torch.tensor(0.5))
        self.norm = LayerNorm(width)
        self.recurrence = BiSRU(width, settings.recurrent_width, settings.dropout)

    def forward(self, characters: Tensor, vectors: Tensor, offsets: Tensor, words: Words) -> Tensor:
        queries = self.queries(characters)
        attended = self.attention(queries, vectors, offsets, words)
        hidden: Tensor = self.recurrence(
            self.norm(queries + self.attention_gain * attended), offsets
        )
        return hidden


def _joined(rows: Sequence[ArrayLike]) -> Tensor:
    return torch.from_numpy(np.concatenate(rows, dtype=np.int64))
