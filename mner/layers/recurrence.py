"""Chooses a model's recurrent layer, so that an ablation or a baseline is a setting."""

from torch import Tensor, nn

from mner.layers.lstm import BiLSTM
from mner.layers.settings import Cell
from mner.layers.sru import BiSRU


class NoRecurrence(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.output_width = width

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        return rows


def recurrent_layer(
    cell: Cell, input_width: int, width: int, dropout: float
) -> BiSRU | BiLSTM | NoRecurrence:
    if cell == "none":
        return NoRecurrence(input_width)
    return (BiSRU if cell == "sru" else BiLSTM)(input_width, width, dropout)
