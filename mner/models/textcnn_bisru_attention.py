"""TextCNN-BiSRU-SelfAttention: convolutions beside a BiSRU, self-attention over both, and a CRF."""

import torch
from torch import Tensor, nn

from mner.layers.convolution import Convolution
from mner.layers.recurrence import recurrent_layer
from mner.layers.self_attention import SelfAttention
from mner.models.backbone import Backbone
from mner.models.settings import TextCnnSettings
from mner.text.features import Features
from mner.text.lexicon import Lexicon
from mner.text.tokens import Gap

_KERNEL_SIZES = (2, 3, 4)


class TextCnnBisruAttention(Backbone):
    """A backbone without an encoder. Its lexicon is its vocabulary, and the vectors are trained."""

    def __init__(self, settings: TextCnnSettings, lexicon: Lexicon) -> None:
        super().__init__(settings, lexicon)
        width = settings.word_width
        self.unknown = nn.Parameter(torch.zeros(1, width))
        self.gaps = nn.Embedding(len(Gap), width)
        nn.init.normal_(self.gaps.weight, std=0.3)
        sizes = _KERNEL_SIZES if settings.textcnn else ()
        self.convolutions = nn.ModuleList(Convolution(width, settings.filters, n) for n in sizes)
        self.recurrences = nn.ModuleList()
        for _ in range(settings.recurrent_layers):
            layer = recurrent_layer(
                settings.recurrence, width, settings.recurrent_width, settings.dropout
            )
            self.recurrences.append(layer)
            width = layer.output_width
        width += len(sizes) * settings.filters
        self.self_attention = None
        if settings.self_attention:
            self.self_attention = SelfAttention(width, settings.attention_width, settings.heads)
            width += settings.attention_width
        self.output_width = width

    def forward(self, features: Features) -> Tensor:
        """Runs the convolutions beside the recurrences, then self-attention over both.

        embedded  [tokens, word_width]
        fused     [tokens, 3 * filters + 2 * recurrent_width], then attention_width more
        """
        offsets = torch.from_numpy(features.offsets)
        embedded = recurrent = self.dropout(self._embed(features))
        local = [convolution(embedded, offsets).relu() for convolution in self.convolutions]
        for layer in self.recurrences:
            recurrent = layer(recurrent, offsets)
        fused = torch.cat([*map(self.dropout, local), recurrent], dim=1)
        if self.self_attention:
            fused = torch.cat([fused, self.self_attention(fused, offsets)], dim=1)
        return fused

    def _embed(self, features: Features) -> Tensor:
        table = torch.cat([self.unknown, self.word_vectors.weight])
        tokens = nn.functional.embedding(self.to_device(features.covering_words[:, 0] + 1), table)
        gaps: Tensor = self.gaps(self.to_device(features.gaps))
        return (tokens + gaps).to(self.precision)
