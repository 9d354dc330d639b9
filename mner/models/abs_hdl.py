"""ABS-HDL: ALBERT, lexicon matching, BIASRU, soft attention and a CRF."""

import torch
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.inter_attention import InterAttention
from mner.layers.linear import LayerNorm, Linear
from mner.layers.recurrence import recurrent_layer
from mner.layers.soft_attention import SoftAttention
from mner.models.backbone import EncoderBackbone
from mner.models.settings import AbsHdlSettings
from mner.ops.inter_attention import Words
from mner.text.features import Features
from mner.text.lexicon import Lexicon


class AbsHdl(EncoderBackbone):
    def __init__(self, settings: AbsHdlSettings, lexicon: Lexicon, encoder: Encoder) -> None:
        super().__init__(settings, lexicon, encoder)
        self.biasru = Biasru(encoder.settings.width, lexicon.longest_word, settings)
        self.output_width = self.biasru.recurrence.output_width
        self.soft_attention = None
        if settings.soft_attention:
            self.soft_attention = SoftAttention(self.output_width, settings.soft_attention_width)

    def forward(self, features: Features) -> Tensor:
        hidden = self._before_soft_attention(features)
        if self.soft_attention:
            hidden = self.soft_attention(hidden, torch.from_numpy(features.offsets))
        return hidden

    def token_weights(self, features: Features) -> Tensor | None:
        if not self.soft_attention:
            return None
        hidden = self._before_soft_attention(features)
        return self.soft_attention.gains(hidden, torch.from_numpy(features.offsets))

    def _before_soft_attention(self, features: Features) -> Tensor:
        """Runs the encoder, then BIASRU over its output and the matched words.

        characters  [tokens, encoder width]
        vectors     [matched words, word_width]
        hidden      [tokens, 2 * recurrent_width]
        """
        characters = self.add_gaps(self.average(self.encode(features)), features)
        vectors = self.dropout(self.word_vectors(self.to_device(features.words.ids)))
        words = Words(
            offsets=torch.from_numpy(features.words.offsets),
            starts=torch.from_numpy(features.words.starts),
            lengths=torch.from_numpy(features.words.lengths),
        )
        offsets = torch.from_numpy(features.offsets)
        hidden: Tensor = self.biasru(self.dropout(characters), vectors, offsets, words)
        return hidden


class Biasru(nn.Module):
    """Computes `Q = C Wq`, then a BiSRU over `LayerNorm(Q + a·InterAtt(Q, words))`, like SRU++."""

    def __init__(self, input_width: int, longest_word: int, settings: AbsHdlSettings) -> None:
        super().__init__()
        width = settings.attention_width
        self.queries = Linear(input_width, width)
        self.attention = None
        if settings.inter_attention:
            self.attention = InterAttention(
                width, settings.heads, settings.word_width, longest_word, settings.band
            )
            self.attention_gain = nn.Parameter(torch.tensor(0.5))
        self.norm = LayerNorm(width)
        self.recurrence = recurrent_layer(
            settings.recurrence, width, settings.recurrent_width, settings.dropout
        )
        self.later_recurrences = nn.ModuleList(
            recurrent_layer(
                settings.recurrence,
                self.recurrence.output_width,
                settings.recurrent_width,
                settings.dropout,
            )
            for _ in range(settings.recurrent_layers - 1)
        )

    def forward(self, characters: Tensor, vectors: Tensor, offsets: Tensor, words: Words) -> Tensor:
        mixed = self.queries(characters)
        if self.attention:
            mixed = mixed + self.attention_gain * self.attention(mixed, vectors, offsets, words)
        hidden: Tensor = self.recurrence(self.norm(mixed), offsets)
        for recurrence in self.later_recurrences:
            hidden = recurrence(hidden, offsets)
        return hidden
