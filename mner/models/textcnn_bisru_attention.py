"""TextCNN-BiSRU-SelfAttention: convolutions beside a BiSRU, self-attention over both, and a CRF."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mner.layers.convolution import Convolution
from mner.layers.linear import Linear
from mner.layers.packing import joined, offsets_of
from mner.layers.recurrence import Cell, recurrent_layer
from mner.layers.self_attention import SelfAttention
from mner.models.paper import PaperSettings, PaperTagger
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.tokens import Gap, Tokens

_KERNEL_SIZES = (2, 3, 4)


@dataclass(frozen=True)
class TextCnnSettings(PaperSettings):
    word_width: int = 128
    dropout: float = 0.3
    textcnn: bool = True
    filters: int = 96
    recurrence: Cell = "sru"
    recurrent_layers: int = 2
    recurrent_width: int = 192
    self_attention: bool = True
    attention_width: int = 128
    heads: int = 2

    @property
    def word_lengths(self) -> range:
        return range(1, 2)


class TextCnnBisruAttention(PaperTagger):
    """Has no encoder. Its lexicon is its vocabulary, and training moves the vectors."""

    architecture = "textcnn-bisru-attention"
    settings_type = TextCnnSettings

    def __init__(self, labels: Sequence[str], settings: TextCnnSettings, lexicon: Lexicon) -> None:
        super().__init__(labels, settings, lexicon, settings.window)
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
        self.emit = Linear(width, self.crf.tags)

    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        """embedded  [tokens, word_width]
        fused     [tokens, 3 * filters + 2 * recurrent_width], then attention_width more
        """
        offsets = offsets_of(map(len, windows))
        embedded = recurrent = self.dropout(self._embed(windows))
        local = [convolution(embedded, offsets).relu() for convolution in self.convolutions]
        for layer in self.recurrences:
            recurrent = layer(recurrent, offsets)
        fused = torch.cat([*map(self.dropout, local), recurrent], dim=1)
        if self.self_attention:
            fused = torch.cat([fused, self.self_attention(fused, offsets)], dim=1)
        emissions: Tensor = self.emit(fused)
        return emissions

    def piece_counts(self, tokens: Tokens) -> list[int]:
        return [1] * len(tokens)

    def _embed(self, windows: Sequence[Tokens]) -> Tensor:
        ids = joined([self.lexicon.covering(window, 1)[:, 0] for window in windows])
        table = torch.cat([self.unknown, self.word_vectors.weight])
        tokens = nn.functional.embedding(upload(ids + 1, self.device), table)
        gaps: Tensor = self.gaps(upload(joined([window.gaps for window in windows]), self.device))
        return (tokens + gaps).to(self.precision)
