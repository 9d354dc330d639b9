"""Ways to fuse each word's pieces `[pieces, width]` into one vector `[words, width]`."""

import torch
from torch import Tensor, nn

from mner.layers.linear import Linear
from mner.layers.lstm import BiLSTM
from mner.layers.packing import owners_of
from mner.ops.native import upload


class BiaffineFusion(nn.Module):
    """Fuses pieces as `fᵀ U b + W [f; b] + bias`, from the final states of a BiLSTM over them.

    With a `rank`, the first term is `P((A f) * (B b))`.
    """

    def __init__(self, width: int, state_width: int, rank: int | None) -> None:
        super().__init__()
        self.recurrence = BiLSTM(width, state_width)
        self.factors = nn.ModuleList(
            [Linear(state_width, rank, bias=False) for _ in range(2)] if rank else []
        )
        self.bilinear = Linear(rank or state_width**2, width, bias=False)
        self.affine = Linear(2 * state_width, width)

    def forward(self, pieces: Tensor, offsets: Tensor) -> Tensor:
        forwards, backwards = self.recurrence(pieces, offsets).chunk(2, dim=1)
        f = forwards[upload(offsets[1:] - 1, pieces.device)]
        b = backwards[upload(offsets[:-1], pieces.device)]
        if self.factors:
            products = self.factors[0](f) * self.factors[1](b)
        else:
            products = (f[:, :, None] * b[:, None]).flatten(1)
        fused: Tensor = self.bilinear(products) + self.affine(torch.cat([f, b], dim=1))
        return fused


class AttentionFusion(nn.Module):
    """Fuses pieces by a weighted mean. Each head has its own weights and part of the width."""

    def __init__(self, width: int, score_width: int, heads: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            Linear(width, score_width), nn.Tanh(), Linear(score_width, heads, bias=False)
        )

    def forward(self, pieces: Tensor, offsets: Tensor) -> Tensor:
        owners = upload(owners_of(offsets), pieces.device)
        scores = self.score(pieces).float()[:, :, None]
        shares = pieces.unflatten(1, (scores.shape[1], -1))

        def per_word(rows: Tensor, reduction: str) -> Tensor:
            empty = rows.new_zeros(len(offsets) - 1, *rows.shape[1:])
            places = owners[:, None, None].expand_as(rows)
            return empty.scatter_reduce(0, places, rows, reduction, include_self=False)

        weights = (scores - per_word(scores.detach(), "amax")[owners]).exp()
        fused = per_word(weights * shares, "sum") / per_word(weights, "sum")
        return fused.flatten(1).to(pieces.dtype)
