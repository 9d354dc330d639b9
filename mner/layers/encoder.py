"""ALBERT and BERT on packed rows. Serving with this needs no `transformers`, and no padding."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from mner.layers.linear import LayerNorm, Linear, filler_rows
from mner.layers.packing import positions_of
from mner.ops.native import upload

# All but cuDNN's, which builds a plan for each new length.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_tanh_gelu = functools.partial(nn.functional.gelu, approximate="tanh")

# By their names in `transformers`.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": nn.functional.gelu,
    "gelu_fast": _tanh_gelu,
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": nn.functional.relu,
    "silu": nn.functional.silu,
    "swish": nn.functional.silu,
}


@dataclass(frozen=True)
class EncoderSettings:
    vocabulary: int
    unknown_id: int
    positions: int
    embedding_width: int
    # ALBERT projects its embeddings to the layers' width. BERT does not.
    is_factorised: bool
    width: int
    heads: int
    feed_forward_width: int
    # The layer that each pass goes through: ALBERT repeats one, and BERT has one for each.
    passes: list[int]
    activation: str
    norm_epsilon: float
    dropout: float


class Encoder(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.pieces = nn.Embedding(settings.vocabulary, settings.embedding_width)
        self.positions = nn.Embedding(settings.positions, settings.embedding_width)
        self.norm = LayerNorm(settings.embedding_width, settings.norm_epsilon)
        self.dropout = nn.Dropout(settings.dropout)
        self.widen = (
            Linear(settings.embedding_width, settings.width)
            if settings.is_factorised
            else nn.Identity()
        )
        self.layers = nn.ModuleList(_Layer(settings) for _ in range(max(settings.passes) + 1))

    def forward(self, piece_ids: Tensor, offsets: Tensor, dtype: torch.dtype) -> Tensor:
        """`[pieces]` to `[pieces, width]`."""
        embedded = self.pieces(piece_ids) + self.positions(
            upload(positions_of(offsets), piece_ids.device)
        )
        filler = filler_rows(embedded)  # added once here, to spare each product a copy
        padded = nn.functional.pad(self.norm(embedded).to(dtype), (0, 0, 0, filler))
        hidden: Tensor = self.widen(self.dropout(padded))
        lengths = [*offsets.diff().tolist(), filler]
        with sdpa_kernel(_ATTENTION_BACKENDS) if hidden.is_cuda else contextlib.nullcontext():
            for index in self.settings.passes:
                hidden = self.layers[index](hidden, lengths)
        return hidden[: len(piece_ids)]


class _Layer(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.heads = settings.heads
        self.query_key_value = Linear(width, 3 * width)
        self.attention_output = Linear(width, width)
        self.attention_norm = LayerNorm(width, settings.norm_epsilon)
        self.expand = Linear(width, settings.feed_forward_width)
        self.activation = ACTIVATIONS[settings.activation]
        self.contract = Linear(settings.feed_forward_width, width)
        self.output_norm = LayerNorm(width, settings.norm_epsilon)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, hidden: Tensor, lengths: list[int]) -> Tensor:
        """The last of `lengths` counts filler rows."""
        projected = self.query_key_value(hidden)
        if projected.is_cpu and projected.requires_grad:
            projected = projected.float()  # torch's bfloat16 backward pass is three times slower
        *sequences, filler = projected.split(lengths)
        attended = torch.cat([*map(self._attend, sequences), filler[:, : hidden.shape[1]]])
        attended = attended.to(hidden.dtype)
        hidden = self.attention_norm(hidden + self.dropout(self.attention_output(attended)))
        fed = self.contract(self.activation(self.expand(hidden)))
        output: Tensor = self.output_norm(hidden + self.dropout(fed))
        return output

    def _attend(self, sequence: Tensor) -> Tensor:
        parts = sequence.view(1, len(sequence), 3, self.heads, -1).unbind(dim=2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return attended.transpose(1, 2).reshape(len(sequence), -1)
