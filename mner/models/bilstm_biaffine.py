"""BiLSTM-Biaffine: BERT's pieces fused into words, a BiLSTM over the words, and a CRF."""

import torch
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.fusion import AttentionFusion, BiaffineFusion
from mner.layers.linear import LayerNorm
from mner.layers.packing import offsets_of
from mner.layers.recurrence import recurrent_layer
from mner.models.backbone import EncoderBackbone, PieceStates
from mner.models.settings import BiaffineSettings
from mner.ops.native import upload
from mner.text.features import Features
from mner.text.lexicon import Lexicon


class BilstmBiaffine(EncoderBackbone):
    def __init__(self, settings: BiaffineSettings, lexicon: Lexicon, encoder: Encoder) -> None:
        super().__init__(settings, lexicon, encoder)
        self.settings = settings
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
        self.output_width = self.recurrence.output_width

    def forward(self, features: Features) -> Tensor:
        """Fuses each word's pieces, and runs the recurrence over the words.

        words   [tokens, encoder width]
        hidden  [tokens, 2 * recurrent_width]
        """
        words = self.add_gaps(self.norm(self._fuse(self.encode(features))), features)
        hidden: Tensor = self.recurrence(self.dropout(words), torch.from_numpy(features.offsets))
        return hidden

    def _fuse(self, pieces: PieceStates) -> Tensor:
        if self.fusion:
            offsets = offsets_of(pieces.counts.tolist())
            fused: Tensor = self.fusion(self.dropout(pieces.states), offsets)
            return fused
        if self.settings.fusion == "mean":
            return self.average(pieces)
        return pieces.states[upload(pieces.firsts, self.device)]
