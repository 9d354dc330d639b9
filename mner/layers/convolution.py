"""A convolution along packed rows, which never reaches into a neighbouring sequence."""

import torch
from torch import Tensor, nn

from mner.layers.linear import Linear
from mner.layers.packing import owners_of
from mner.ops.native import upload


class Convolution(nn.Module):
    """Maps `[rows, input_width]` to `[rows, filters]`, padded like torch's `padding="same"`."""

    def __init__(self, input_width: int, filters: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.project = Linear(size * input_width, filters)

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        near = torch.arange(len(rows))[:, None] + torch.arange(self.size) - (self.size - 1) // 2
        owners = owners_of(offsets)[:, None]
        inside = (offsets[owners] <= near) & (near < offsets[owners + 1])
        with_zeros = nn.functional.pad(rows, (0, 0, 0, 1))
        places = upload(near.where(inside, len(rows)).flatten(), rows.device)
        filtered: Tensor = self.project(with_zeros.index_select(0, places).view(len(rows), -1))
        return filtered
