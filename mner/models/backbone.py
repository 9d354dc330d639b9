"""The base classes of the four architectures. A backbone turns features into token vectors."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.models.settings import ModelSettings
from mner.ops.native import upload
from mner.text.features import Features
from mner.text.lexicon import Lexicon
from mner.text.tokens import Gap, Indices


class Backbone(nn.Module, abc.ABC):
    """Computes a vector for each token of a batch of windows, which all the heads then read."""

    output_width: int

    def __init__(self, settings: ModelSettings, lexicon: Lexicon) -> None:
        super().__init__()
        self.precision = torch.float32
        self.word_vectors = nn.Embedding(len(lexicon.words), settings.word_width)
        self.dropout = nn.Dropout(settings.dropout)

    @property
    def device(self) -> torch.device:
        return self.word_vectors.weight.device

    @abc.abstractmethod
    def forward(self, features: Features) -> Tensor:
        """Returns `[tokens, output_width]`, computed in `self.precision`."""

    def token_weights(self, features: Features) -> Tensor | None:
        """Returns the attention on each token, where 1 is average, if the backbone has any."""
        return None

    def to_device(self, indices: Indices) -> Tensor:
        """Returns a feature as a tensor on the backbone's device."""
        return upload(torch.from_numpy(indices), self.device)


class PieceStates(NamedTuple):
    """The encoder's states `[pieces, width]`, and how many of them each token has."""

    states: Tensor
    counts: Tensor

    @property
    def firsts(self) -> Tensor:
        """The row of each token's first piece."""
        return self.counts.cumsum(0) - self.counts


class EncoderBackbone(Backbone):
    """A backbone that starts with a pre-trained encoder."""

    def __init__(self, settings: ModelSettings, lexicon: Lexicon, encoder: Encoder) -> None:
        super().__init__(settings, lexicon)
        self.encoder = encoder
        self.piece_dropout = settings.piece_dropout
        self.gaps = nn.Embedding(len(Gap), encoder.settings.width)
        nn.init.normal_(self.gaps.weight, std=0.3)
        # Fixed, so that words which training never sees stay close to similar words that it does.
        self.word_vectors.requires_grad_(False)

    def encode(
        self, features: Features, adapt: Callable[[PieceStates], Tensor] | None = None
    ) -> PieceStates:
        """Runs the encoder. `adapt` may replace the states between its first two layers."""
        pieces = features.pieces
        ids, token_rows = self.to_device(pieces.ids), self.to_device(pieces.token_rows)
        counts = torch.from_numpy(pieces.counts)

        def adapt_token_rows(states: Tensor) -> Tensor:
            if adapt is None:
                return states
            return states.index_copy(0, token_rows, adapt(PieceStates(states[token_rows], counts)))

        if self.training and self.piece_dropout:
            is_kept = torch.rand_like(ids, dtype=torch.float32) >= self.piece_dropout
            ids = ids.where(is_kept, torch.randint_like(ids, self.encoder.settings.vocabulary))
        offsets = torch.from_numpy(pieces.offsets)
        states = self.encoder(ids, offsets, self.precision, adapt_token_rows)
        return PieceStates(states.index_select(0, token_rows), counts)

    def average(self, pieces: PieceStates) -> Tensor:
        """Returns the mean of each token's pieces, as `[tokens, width]`."""
        rows = torch.arange(len(pieces.states), device=self.device)
        firsts = upload(pieces.firsts, self.device)
        return nn.functional.embedding_bag(rows, pieces.states.float(), firsts, mode="mean")

    def add_gaps(self, tokens: Tensor, features: Features) -> Tensor:
        """Adds an embedding of the gap before each token, which the encoder cannot see."""
        gaps: Tensor = self.gaps(self.to_device(features.gaps))
        return (tokens + gaps).to(self.precision)
