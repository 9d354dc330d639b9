"""LEBERT-BiLSTM-CRF: BERT with a lexicon adapter after its first layer, a BiLSTM and a CRF."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mner.layers.encoder import Encoder
from mner.layers.lexicon_adapter import LexiconAdapter
from mner.layers.linear import Linear
from mner.layers.packing import offsets_of
from mner.layers.recurrence import Cell, recurrent_layer
from mner.models.paper import EncodedTagger, PaperSettings, Pieces
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import Tokens


@dataclass(frozen=True)
class LebertSettings(PaperSettings):
    word_width: int = 200
    dropout: float = 0.1
    # If not, the encoder is plain BERT.
    lexicon_adapter: bool = True
    words_per_token: int = 5
    recurrence: Cell = "lstm"
    recurrent_width: int = 128

    @property
    def word_lengths(self) -> range:
        return super().word_lengths if self.lexicon_adapter else range(0)


class LebertBilstmCrf(EncodedTagger):
    architecture = "lebert-bilstm-crf"
    settings_type = LebertSettings

    def __init__(
        self,
        labels: Sequence[str],
        settings: LebertSettings,
        lexicon: Lexicon,
        encoder: Encoder,
        speller: Speller,
    ) -> None:
        super().__init__(labels, settings, lexicon, encoder, speller)
        width = encoder.settings.width
        self.adapter = (
            LexiconAdapter(width, settings.word_width) if settings.lexicon_adapter else None
        )
        self.recurrence = recurrent_layer(
            settings.recurrence, width, settings.recurrent_width, settings.dropout
        )
        self.emit = Linear(self.recurrence.output_width, self.crf.tags)

    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        """tokens  [tokens, encoder width]
        hidden  [tokens, 2 * recurrent_width]
        """
        pieces = self.encode(windows, functools.partial(self._with_words, windows))
        tokens = self.with_gaps(self.mean_of(pieces), windows)
        hidden = self.recurrence(self.dropout(tokens), offsets_of(map(len, windows)))
        emissions: Tensor = self.emit(hidden)
        return emissions

    def _with_words(self, windows: Sequence[Tokens], pieces: Pieces) -> Tensor:
        """Each piece takes the words that cover its token."""
        if not self.adapter:
            return pieces.states
        most = self.settings.words_per_token
        covering = np.concatenate([self.lexicon.covering(window, most) for window in windows])
        # Each word is projected once, however many pieces it covers. -1, for none, sorts first.
        ids, slots = np.unique(np.append(covering, -1), return_inverse=True)
        per_piece = torch.from_numpy(slots[:-1]).view(-1, most).repeat_interleave(pieces.counts, 0)
        vectors = self.dropout(self.word_vectors(upload(torch.from_numpy(ids[1:]), self.device)))
        adapted: Tensor = self.adapter(pieces.states, vectors, upload(per_piece, self.device))
        return adapted
