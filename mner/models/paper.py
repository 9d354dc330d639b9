"""What the four papers' models are made from, and so what the saved format holds."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.packing import flattened, joined, offsets_of, owners_of
from mner.models.tagger import Tagger
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import Gap, Tokens

LONGEST_WORD = 16
_SPECIAL_PIECES = 2


@dataclass(frozen=True)
class PaperSettings:
    lowercase: bool = True
    # In pieces: what the model reads at once, and how much of each end is only context.
    window: int = 256
    margin: int = 24
    word_width: int = 64
    dropout: float = 0.2
    # In training, the chance that the encoder is shown a random piece. The lexicon still sees the
    # token, so the model learns to trust it for words that the encoder does not know.
    piece_dropout: float = 0.0
    # If not, each token is learned by a softmax of its own.
    crf: bool = True

    @property
    def word_lengths(self) -> range:
        """In tokens, the lexicon words that the model can use."""
        return range(1, LONGEST_WORD + 1)


class PaperTagger(Tagger):
    architecture: ClassVar[str]
    settings_type: ClassVar[type[PaperSettings]]

    def __init__(
        self, labels: Sequence[str], settings: Any, lexicon: Lexicon, capacity: int
    ) -> None:
        margin = min(settings.margin, capacity // 8)
        super().__init__(labels, settings.lowercase, capacity, margin, settings.crf)
        self.settings = settings
        self.lexicon = lexicon
        self.word_vectors = nn.Embedding(len(lexicon.words), settings.word_width)
        self.dropout = nn.Dropout(settings.dropout)


class Pieces(NamedTuple):
    """The encoder's states `[pieces, width]`, and how many of them each token has."""

    states: Tensor
    counts: Tensor

    @property
    def firsts(self) -> Tensor:
        return self.counts.cumsum(0) - self.counts


class EncodedTagger(PaperTagger):
    """A model that starts with a pre-trained ALBERT or BERT."""

    def __init__(
        self,
        labels: Sequence[str],
        settings: Any,
        lexicon: Lexicon,
        encoder: Encoder,
        speller: Speller,
    ) -> None:
        capacity = min(settings.window, encoder.settings.positions) - _SPECIAL_PIECES
        super().__init__(labels, settings, lexicon, capacity)
        self.speller = speller
        self.encoder = encoder
        self.gaps = nn.Embedding(len(Gap), encoder.settings.width)
        nn.init.normal_(self.gaps.weight, std=0.3)
        # Fixed, so that words which training never meets keep their likeness to those that it does.
        self.word_vectors.requires_grad_(False)

    def piece_counts(self, tokens: Tokens) -> list[int]:
        return list(map(len, self.speller.spell(tokens.forms)))

    def encode(
        self, windows: Sequence[Tokens], adapt: Callable[[Pieces], Tensor] | None = None
    ) -> Pieces:
        """`adapt` may replace the pieces' states between the first layer and the second."""
        spelt = [self.speller.spell(window.forms) for window in windows]
        opening, closing = self.speller.opening_id, self.speller.closing_id
        rows = [[opening, *itertools.chain(*spellings), closing] for spellings in spelt]
        counts = flattened(map(len, spellings) for spellings in spelt)
        owners = owners_of(offsets_of(len(row) - _SPECIAL_PIECES for row in rows))
        inner = upload(torch.arange(len(owners)) + _SPECIAL_PIECES * owners + 1, self.device)

        def adapted(states: Tensor) -> Tensor:
            if adapt is None:
                return states
            return states.index_copy(0, inner, adapt(Pieces(states[inner], counts)))

        ids = upload(flattened(rows), self.device)
        if self.training and self.settings.piece_dropout:
            is_kept = torch.rand_like(ids, dtype=torch.float32) >= self.settings.piece_dropout
            ids = ids.where(is_kept, torch.randint_like(ids, self.encoder.settings.vocabulary))
        states = self.encoder(ids, offsets_of(map(len, rows)), self.precision, adapted)
        return Pieces(states.index_select(0, inner), counts)

    def mean_of(self, pieces: Pieces) -> Tensor:
        """`[tokens, width]`"""
        rows = torch.arange(len(pieces.states), device=self.device)
        firsts = upload(pieces.firsts, self.device)
        return nn.functional.embedding_bag(rows, pieces.states.float(), firsts, mode="mean")

    def with_gaps(self, tokens: Tensor, windows: Sequence[Tokens]) -> Tensor:
        """Adds the gap before each token, which the encoder cannot see."""
        gaps = joined([window.gaps for window in windows])
        embedded: Tensor = self.gaps(upload(gaps, self.device))
        return (tokens + embedded).to(self.precision)
