"""A bidirectional LSTM on packed rows."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from mner.ops.native import upload


class BiLSTM(nn.Module):
    """Maps `[rows, input_width]` to `[rows, 2 * width]`.

    torch's own packed sequences miss its fast CPU kernel. So sequences of similar length are padded
    together, and the second direction reads them reversed, which keeps the padding last for both.
    """

    _serves_in_float32 = False

    def __init__(self, input_width: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.output_width = 2 * width
        self.directions = nn.ModuleList(nn.LSTM(input_width, width) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        lengths = offsets.diff()
        buckets = lengths.log2().ceil()
        halves = [rows.new_zeros(len(rows), self.output_width // 2) for _ in self.directions]
        for bucket in buckets[lengths > 0].unique():
            firsts, ends = offsets[:-1][buckets == bucket], offsets[1:][buckets == bucket]
            steps = torch.arange(int((ends - firsts).max()))[:, None]
            present = (steps < ends - firsts).flatten().nonzero()[:, 0]
            for side, order in enumerate((firsts + steps, ends - 1 - steps)):
                padded = rows[upload(order.clamp(0, len(rows) - 1), rows.device)]
                states = self._run(side, padded).flatten(0, 1)[upload(present, rows.device)]
                places = upload(order.flatten()[present], rows.device)
                halves[side] = halves[side].index_copy(0, places, states)
        hidden: Tensor = self.dropout(torch.cat(halves, dim=1))
        return hidden

    def cast(self, dtype: torch.dtype) -> None:
        """Serves in float32 whatever the input, since autocast would cast the weights each time."""
        self._serves_in_float32 = True

    def _run(self, side: int, padded: Tensor) -> Tensor:
        rows = padded.float() if self._serves_in_float32 else padded
        precision: AbstractContextManager[object] = nullcontext()
        if rows.dtype != torch.float32:
            precision = torch.autocast(rows.device.type, torch.bfloat16)
        with precision:
            states: Tensor = self.directions[side](rows)[0]
        return states.to(padded.dtype)
