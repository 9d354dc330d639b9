"""LEBERT-BiLSTM-CRF: BERT with a lexicon adapter after its first layer, a BiLSTM and a CRF."""

import functools

import torch
from torch import Tensor

from mner.layers.encoder import Encoder
from mner.layers.lexicon_adapter import LexiconAdapter
from mner.layers.recurrence import recurrent_layer
from mner.models.backbone import EncoderBackbone, PieceStates
from mner.models.settings import LebertSettings
from mner.ops.native import upload
from mner.text.features import Features
from mner.text.lexicon import Lexicon


class LebertBilstmCrf(EncoderBackbone):
    def __init__(self, settings: LebertSettings, lexicon: Lexicon, encoder: Encoder) -> None:
        super().__init__(settings, lexicon, encoder)
        width = encoder.settings.width
        self.adapter = (
            LexiconAdapter(width, settings.word_width) if settings.lexicon_adapter else None
        )
        self.recurrence = recurrent_layer(
            settings.recurrence, width, settings.recurrent_width, settings.dropout
        )
        self.output_width = self.recurrence.output_width

    def forward(self, features: Features) -> Tensor:
        """Runs the encoder with the adapter inside it, then the recurrence.

        tokens  [tokens, encoder width]
        hidden  [tokens, 2 * recurrent_width]
        """
        pieces = self.encode(features, functools.partial(self._add_words, features))
        tokens = self.add_gaps(self.average(pieces), features)
        hidden: Tensor = self.recurrence(self.dropout(tokens), torch.from_numpy(features.offsets))
        return hidden

    def _add_words(self, features: Features, pieces: PieceStates) -> Tensor:
        """Mixes into each piece the words that cover its token."""
        if not self.adapter:
            return pieces.states
        covering = torch.from_numpy(features.covering_words)
        # Each word is projected once, however many pieces it covers. The added row makes sure
        # that -1, for no word, takes slot 0.
        with_none = torch.nn.functional.pad(covering, (0, 0, 0, 1), value=-1)
        ids, slots = with_none.unique(return_inverse=True)
        per_piece = slots[:-1].repeat_interleave(pieces.counts, 0)
        vectors = self.dropout(self.word_vectors(upload(ids[1:], self.device)))
        adapted: Tensor = self.adapter(pieces.states, vectors, upload(per_piece, self.device))
        return adapted
