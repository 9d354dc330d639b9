"""Scales each token by how much it matters within its sequence."""

import torch
from torch import Tensor, nn

from mner.layers.linear import Linear
from mner.layers.packing import owners_of, positions_of
from mner.ops.accelerators import is_accelerator
from mner.ops.native import upload


class SoftAttention(nn.Module):
    """Computes `h_t (1 + n α_t)`, with `α = softmax_t(wᵀ tanh(W h_t + b))` over `n` tokens."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.project = Linear(input_width, width)
        self.context = nn.Parameter(torch.zeros(width))

    def forward(self, hidden: Tensor, offsets: Tensor) -> Tensor:
        return hidden * (1 + self.gains(hidden, offsets))[:, None].to(hidden.dtype)

    def gains(self, hidden: Tensor, offsets: Tensor) -> Tensor:
        """Returns n α, which averages one over each sequence."""
        lengths = upload(offsets.diff()[owners_of(offsets)], hidden.device)
        return lengths * self.weights(hidden, offsets)

    def weights(self, hidden: Tensor, offsets: Tensor) -> Tensor:
        """Returns α, which sums to one over each sequence."""
        scores = (torch.tanh(self.project(hidden)) * self.context).sum(dim=1)
        if is_accelerator(scores.device):
            return _padded_softmax(scores, offsets)
        return torch.cat([part.softmax(dim=0) for part in scores.split(offsets.diff().tolist())])


def _padded_softmax(scores: Tensor, offsets: Tensor) -> Tensor:
    """Computes every sequence's softmax in one launch, as the rows of a padded table."""
    sequences, longest = len(offsets) - 1, int(offsets.diff().max())
    places = upload(owners_of(offsets) * longest + positions_of(offsets), scores.device)
    table = scores.new_full([sequences * longest], -torch.inf).index_copy(0, places, scores)
    return table.view(sequences, longest).softmax(dim=1).flatten().index_select(0, places)
