"""A large encoder as a source of embeddings and hidden states for a small one."""

import itertools
import random
from collections.abc import Sequence

import torch
from rich.progress import track
from torch import Tensor
from transformers import BertTokenizer

from mner.batching import in_batches
from mner.layers.encoder import Encoder
from mner.layers.linear import Linear
from mner.layers.packing import offsets_of
from mner.ops.devices import serves_in_int8
from mner.text.pieces import PieceTokenizer
from mner.text.tokens import tokenize


class Teacher:
    def __init__(self, encoder: Encoder, piece_tokenizer: PieceTokenizer) -> None:
        self.encoder = encoder.eval().requires_grad_(False)
        self.piece_tokenizer = piece_tokenizer
        self.piece_ids: dict[str, int] = piece_tokenizer.tokenizer.get_vocab()
        for module in encoder.modules():
            if isinstance(module, Linear):
                module.freeze(serves_in_int8(torch.device("cpu")))

    def restrict_vocabulary(self, pieces: Sequence[str]) -> tuple[PieceTokenizer, Tensor]:
        """Returns a tokenizer that knows only `pieces`, and the teacher's id for each of them."""
        tokenizer = BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})
        ids = torch.tensor([self.piece_ids[piece] for piece in pieces])
        return PieceTokenizer(tokenizer.backend_tokenizer, tokenizer.unk_token_id), ids

    def states(self, passages: Sequence[Tensor]) -> Tensor:
        """Returns `[pieces of all passages, the teacher's width]`"""
        with torch.no_grad():
            offsets = offsets_of(map(len, passages))
            states: Tensor = self.encoder(torch.cat(list(passages)), offsets, torch.float32)
        return states

    def main_states(self, passages: Sequence[Tensor], width: int) -> list[Tensor]:
        """Returns each passage's states along their principal axes, as `[pieces, width]`."""
        sample = random.sample(passages, min(len(passages), 400))
        rows = torch.cat([self.states(batch) for batch in in_batches(sample, len)])
        mean, axes = principal_axes(rows, width)
        axes /= ((rows - mean) @ axes).std()
        return [
            states
            for batch in track(list(in_batches(passages, len, 1024)), "teacher", transient=True)
            for states in ((self.states(batch) - mean) @ axes).half().split(list(map(len, batch)))
        ]

    def word_vectors(self, words: Sequence[str], width: int) -> Tensor:
        """Returns `[words, width]`: the teacher's mean state for each word on its own."""
        piece_tokenizer = self.piece_tokenizer
        encoded = (
            itertools.chain(*piece_tokenizer.encode(tokenize(word)[0].forms)) for word in words
        )
        passages = [
            torch.tensor([piece_tokenizer.opening_id, *ids, piece_tokenizer.closing_id])
            for ids in encoded
        ]
        states = self.main_states(passages, 4 * width)
        means = torch.stack([rows[1:-1].float().mean(dim=0) for rows in states])
        mean, axes = principal_axes(means, width)
        vectors = (means - mean) @ axes
        return vectors / vectors.std()


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns the mean of `rows`, and their `count` directions of most variance as columns."""
    _, axes = torch.linalg.eigh(torch.cov(rows.T))
    return rows.mean(dim=0), axes.flip(1)[:, :count]
