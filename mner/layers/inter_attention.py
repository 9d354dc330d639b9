"""Lets each token attend to the lexicon words near it."""

import torch
from torch import Tensor, nn

from mner.layers.linear import Linear
from mner.layers.tables import SINUSOIDS, distance_codes
from mner.ops.inter_attention import Words, inter_attention


class InterAttention(nn.Module):
    """Maps queries `[rows, width]` and word vectors `[words, word_width]` to `[rows, width]`."""

    _frozen_table: Tensor | None = None

    def __init__(
        self, width: int, heads: int, word_width: int, longest_word: int, band: int
    ) -> None:
        super().__init__()
        self.heads = heads
        self.null_word = nn.Parameter(torch.randn(1, word_width))
        self.keys = Linear(word_width, width, bias=False)
        self.values = Linear(word_width, width)
        self.biases = nn.Parameter(torch.zeros(2, heads, width // heads))  # u, v
        self.relation = nn.Sequential(
            Linear(4 * SINUSOIDS, width), nn.ReLU(), Linear(width, width, bias=False)
        )
        self.distances: Tensor
        codes = torch.from_numpy(distance_codes(longest_word, band))
        self.register_buffer("distances", codes, persistent=False)

    def forward(self, queries: Tensor, vectors: Tensor, offsets: Tensor, words: Words) -> Tensor:
        vectors = torch.cat([self.null_word, vectors]).to(queries.dtype)
        queries, keys, values = (
            rows.unflatten(1, (self.heads, -1))
            for rows in (queries, self.keys(vectors), self.values(vectors))
        )
        table = self._table() if self._frozen_table is None else self._frozen_table
        return inter_attention(queries, keys, values, table, self.biases, offsets, words).flatten(1)

    def freeze(self, kernel: str) -> None:
        """Computes the table once for serving, always in full precision."""
        self._frozen_table = self._table().contiguous()

    def _table(self) -> Tensor:
        """Returns R for each word length and distance: `[heads, lengths, width, distances]`."""
        relations: Tensor = self.relation(self.distances.flatten(0, 1))
        return relations.view(*self.distances.shape[:2], self.heads, -1).permute(2, 0, 3, 1)
