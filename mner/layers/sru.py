"""A bidirectional SRU layer: one product for all steps, then the fused recurrence."""

import torch
from torch import Tensor, nn

from mner.batching import in_batches
from mner.layers.linear import Linear
from mner.layers.packing import offsets_of
from mner.ops.sru import bisru

# On a CPU a large batch goes a few sequences at a time, so that their projections stay in cache
# between the product and the recurrence, and the allocator reuses their memory.
_CACHED_PROJECTIONS = 3 << 20


class BiSRU(nn.Module):
    """Maps `[rows, input_width]` to `[rows, 2 * width]`."""

    def __init__(self, input_width: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.width = width
        self.output_width = 2 * width
        self.dropout = dropout
        self.project = Linear(input_width, 2 * 3 * width, bias=False)
        self.skip = (
            nn.Identity()
            if input_width == 2 * width
            else Linear(input_width, 2 * width, bias=False)
        )
        self.gates = nn.Parameter(torch.zeros(2, 4, width))  # vf, vr, bf, br of each direction
        for weight in (self.project.weight, *self.skip.parameters()):
            nn.init.normal_(weight, std=input_width**-0.5)
        nn.init.uniform_(self.gates[:, :2], -0.5, 0.5)

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        budget = _CACHED_PROJECTIONS // self.project.out_features
        if not rows.is_cpu or len(rows) <= budget:
            return self._run(rows, offsets)
        groups = list(in_batches(offsets.diff().tolist(), size=int, budget=budget))
        parts = rows.split([sum(lengths) for lengths in groups])
        return torch.cat(list(map(self._run, parts, map(offsets_of, groups))))

    def _run(self, rows: Tensor, offsets: Tensor) -> Tensor:
        mask = None
        if self.training and self.dropout:
            ones = self.gates.new_ones(len(offsets) - 1, 2, self.width)
            mask = nn.functional.dropout(ones, self.dropout)
        projections = self.project(rows).unflatten(1, (2, 3, self.width))
        skip = self.skip(rows).unflatten(1, (2, self.width))
        return bisru(projections, skip, self.gates, offsets, mask).flatten(1)
