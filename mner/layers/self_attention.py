"""Multi-head self-attention within each of a batch's packed sequences."""

from torch import Tensor, nn

from mner.layers.linear import Linear
from mner.ops.self_attention import plan_self_attention


class SelfAttention(nn.Module):
    """Maps `[rows, input_width]` to `[rows, width]`."""

    def __init__(self, input_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = Linear(input_width, 3 * width)

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        projected = self.query_key_value(rows).unflatten(1, (3, self.heads, -1))
        return plan_self_attention(offsets, rows.device)(projected).flatten(1)
