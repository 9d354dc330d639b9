"""A BERT-like encoder on packed rows. Serving with it needs no `transformers` and no padding."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mner.layers.linear import LayerNorm, Linear, filler_rows
from mner.layers.packing import positions_of
from mner.layers.settings import EncoderSettings
from mner.ops.native import upload
from mner.ops.self_attention import Attention, plan_self_attention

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

    def forward(
        self,
        piece_ids: Tensor,
        offsets: Tensor,
        dtype: torch.dtype,
        adapt: Callable[[Tensor], Tensor] = lambda hidden: hidden,
    ) -> Tensor:
        """Maps `[pieces]` to `[pieces, width]`. `adapt` gets the first layer's output."""
        embedded = self.pieces(piece_ids) + self.positions(
            upload(positions_of(offsets), piece_ids.device)
        )
        embedded = self.norm(embedded).to(dtype)
        # Added once here, as a sequence of its own, so that no float product has to copy its input.
        filler = filler_rows(embedded)
        offsets = torch.cat([offsets, offsets[-1:] + filler]) if filler else offsets
        padded = nn.functional.pad(embedded, (0, 0, 0, filler))
        hidden: Tensor = self.widen(self.dropout(padded))
        attend = plan_self_attention(offsets, hidden.device)
        first, *others = self.settings.passes
        hidden = adapt(self.layers[first](hidden, attend))
        for index in others:
            hidden = self.layers[index](hidden, attend)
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

    def forward(self, hidden: Tensor, attend: Attention) -> Tensor:
        projected = self.query_key_value(hidden).unflatten(1, (3, self.heads, -1))
        attended = attend(projected).flatten(1)
        hidden = self.attention_norm(hidden + self.dropout(self.attention_output(attended)))
        contracted = self.contract(self.activation(self.expand(hidden)))
        output: Tensor = self.output_norm(hidden + self.dropout(contracted))
        return output
