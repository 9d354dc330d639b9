"""ABS-HDL: ALBERT, lexicon matching, BIASRU, soft attention and a CRF."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mner.layers.encoder import Encoder
from mner.layers.inter_attention import InterAttention
from mner.layers.linear import LayerNorm, Linear
from mner.layers.packing import joined, offsets_of
from mner.layers.recurrence import Cell, recurrent_layer
from mner.layers.soft_attention import SoftAttention
from mner.models.paper import EncodedTagger, PaperSettings
from mner.ops.inter_attention import Words
from mner.ops.native import upload
from mner.text.lexicon import Lexicon
from mner.text.pieces import Speller
from mner.text.tokens import Tokens


@dataclass(frozen=True)
class AbsHdlSettings(PaperSettings):
    attention_width: int = 256
    inter_attention: bool = True
    heads: int = 8
    # In tokens: how far from a word's start it is still seen.
    band: int = 10
    recurrence: Cell = "sru"
    recurrent_width: int = 192
    soft_attention: bool = True
    soft_attention_width: int = 128

    @property
    def word_lengths(self) -> range:
        return super().word_lengths if self.inter_attention else range(0)


class AbsHdl(EncodedTagger):
    architecture = "abs-hdl"
    settings_type = AbsHdlSettings

    def __init__(
        self,
        labels: Sequence[str],
        settings: AbsHdlSettings,
        lexicon: Lexicon,
        encoder: Encoder,
        speller: Speller,
    ) -> None:
        super().__init__(labels, settings, lexicon, encoder, speller)
        longest_word = int(lexicon.lengths.max(initial=1))
        self.biasru = Biasru(encoder.settings.width, longest_word, settings)
        width = self.biasru.recurrence.output_width
        self.soft_attention = (
            SoftAttention(width, settings.soft_attention_width) if settings.soft_attention else None
        )
        self.emit = Linear(width, self.crf.tags)

    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        hidden = self._hidden(windows)
        if self.soft_attention:
            hidden = self.soft_attention(hidden, offsets_of(map(len, windows)))
        emissions: Tensor = self.emit(hidden)
        return emissions

    def attention(self, text: str) -> list[tuple[int, int, float]] | None:
        if not (layer := self.soft_attention):
            return None
        return self.per_token(
            text, lambda windows: layer.gains(self._hidden(windows), offsets_of(map(len, windows)))
        )

    def _hidden(self, windows: Sequence[Tokens]) -> Tensor:
        """characters  [tokens, encoder width]
        vectors     [matched words, word_width]
        hidden      [tokens, 2 * recurrent_width]
        """
        characters = self.with_gaps(self.mean_of(self.encode(windows)), windows)
        vectors, words = self._match(windows)
        offsets = offsets_of(map(len, windows))
        hidden: Tensor = self.biasru(self.dropout(characters), vectors, offsets, words)
        return hidden

    def _match(self, windows: Sequence[Tokens]) -> tuple[Tensor, Words]:
        matches = [self.lexicon.match(window) for window in windows]
        words = Words(
            offsets_of(len(found.ids) for found in matches),
            joined([found.heads for found in matches]),
            joined([found.lengths for found in matches]),
        )
        ids = upload(joined([found.ids for found in matches]), self.device)
        return self.dropout(self.word_vectors(ids)), words


class Biasru(nn.Module):
    """`Q = C Wq`, then a BiSRU over `LayerNorm(Q + a·InterAtt(Q, words))`, after SRU++."""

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

    def forward(self, characters: Tensor, vectors: Tensor, offsets: Tensor, words: Words) -> Tensor:
        mixed = self.queries(characters)
        if self.attention:
            mixed = mixed + self.attention_gain * self.attention(mixed, vectors, offsets, words)
        hidden: Tensor = self.recurrence(self.norm(mixed), offsets)
        return hidden
