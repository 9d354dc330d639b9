"""LEBERT's adapter, which mixes into each piece the lexicon words that cover it."""

import torch
from torch import Tensor, nn

from mner.layers.linear import LayerNorm, Linear


class LexiconAdapter(nn.Module):
    """Computes `LayerNorm(h + Σ a_j v_j)`, with `v = W2 tanh(W1 e)` and `a = softmax(hᵀ Wa v)`."""

    def __init__(self, width: int, word_width: int) -> None:
        super().__init__()
        self.null_word = nn.Parameter(torch.zeros(1, word_width))
        self.project = nn.Sequential(Linear(word_width, width), nn.Tanh(), Linear(width, width))
        self.bilinear = Linear(width, width, bias=False)
        # Zero, so that training starts from an even mix and not from an arbitrary word.
        nn.init.zeros_(self.bilinear.weight)
        self.norm = LayerNorm(width)

    def forward(self, hidden: Tensor, vectors: Tensor, slots: Tensor) -> Tensor:
        """Mixes into each row of `hidden` the words in its `slots`, which count from 1.

        Slot 0 is no word, or the null word if it comes first in its row.
        """
        projected = self.project(torch.cat([self.null_word, vectors]).to(hidden.dtype))
        words = nn.functional.embedding(slots, projected)
        scores = (self.bilinear(hidden)[:, None] * words).sum(dim=2, dtype=torch.float32)
        is_empty = (slots == 0) & (torch.arange(slots.shape[1], device=slots.device) > 0)
        weights = scores.masked_fill(is_empty, -torch.inf).softmax(dim=1).to(hidden.dtype)
        adapted: Tensor = self.norm(hidden + (weights[:, :, None] * words).sum(dim=1))
        return adapted
