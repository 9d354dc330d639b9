"""BiLSTM-Biaffine: BERT's pieces fused into words, a BiLSTM over the words, and a CRF."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.fusion import AttentionFusion, BiaffineFusion
from mner.layers.linear import LayerNorm, Linear
from mner.layers.packing import offsets_of
from mner.layers.recurrence import Cell, recurrent_layer
from mner.models.paper import EncodedTagger, PaperSettings, Pieces
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import Tokens


@dataclass(frozen=True)
class BiaffineSettings(PaperSettings):
    lowercase: bool = False
    dropout: float = 0.1
    # How a word's pieces become one vector. `full-biaffine` keeps U whole, and is slow.
    fusion: Literal["biaffine", "full-biaffine", "attention", "mean", "first"] = "biaffine"
    fusion_width: int = 256
    rank: int = 256
    # For `attention`: one is self-attention, and more are multi-head.
    heads: int = 1
    recurrence: Cell = "lstm"
    recurrent_width: int = 128

    @property
    def word_lengths(self) -> range:
        return range(0)


class BilstmBiaffine(EncodedTagger):
    architecture = "bilstm-biaffine"
    settings_type = BiaffineSettings

    def __init__(
        self,
        labels: Sequence[str],
        settings: BiaffineSettings,
        lexicon: Lexicon,
        encoder: Encoder,
        speller: Speller,
    ) -> None:
        super().__init__(labels, settings, lexicon, encoder, speller)
        width = encoder.settings.width
        self.fusion: BiaffineFusion | AttentionFusion | None = None
        if settings.fusion == "attention":
            self.fusion = AttentionFusion(width, settings.fusion_width, settings.heads)
        elif settings.fusion in ("biaffine", "full-biaffine"):
            rank = settings.rank if settings.fusion == "biaffine" else None
            self.fusion = BiaffineFusion(width, settings.fusion_width, rank)
        # A fusion starts out far smaller than the encoder's states, and would learn slowly.
        self.norm = LayerNorm(width) if self.fusion else nn.Identity()
        self.recurrence = recurrent_layer(
            settings.recurrence, width, settings.recurrent_width, settings.dropout
        )
        self.emit = Linear(self.recurrence.output_width, self.crf.tags)

    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        """words   [tokens, encoder width]
        hidden  [tokens, 2 * recurrent_width]
        """
        words = self.with_gaps(self.norm(self._fuse(self.encode(windows))), windows)
        hidden = self.recurrence(self.dropout(words), offsets_of(map(len, windows)))
        emissions: Tensor = self.emit(hidden)
        return emissions

    def _fuse(self, pieces: Pieces) -> Tensor:
        if self.fusion:
            offsets = offsets_of(pieces.counts.tolist())
            fused: Tensor = self.fusion(self.dropout(pieces.states), offsets)
            return fused
        if self.settings.fusion == "mean":
            return self.mean_of(pieces)
        return pieces.states[upload(pieces.firsts, self.device)]
