"""BERT-base Chinese as a source of hidden states, reduced to their main directions."""

import random

import torch
from rich.progress import track
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

from mner.ops.devices import fastest_precision
from mner.text.pieces import Speller

NAME = "google-bert/bert-base-chinese"
# The last layers serve BERT's own pre-training task more than they describe the text.
LAYERS = 9


def mixed_precision() -> torch.autocast:
    is_faster = fastest_precision(torch.device("cpu")) == torch.bfloat16
    return torch.autocast("cpu", torch.bfloat16, enabled=is_faster)


class Teacher:
    def __init__(self) -> None:
        tokenizer = AutoTokenizer.from_pretrained(NAME)
        self.speller = Speller(tokenizer.backend_tokenizer, tokenizer.unk_token_id)
        self._model = AutoModel.from_pretrained(NAME, num_hidden_layers=LAYERS).eval()
        self.embeddings: Tensor = self._model.get_input_embeddings().weight.detach()

    def states(self, passages: list[Tensor], width: int) -> list[Tensor]:
        """A `[pieces, width]` tensor for each passage, with unit variance over all of them."""
        sample = torch.cat(self._read(random.sample(passages, min(len(passages), 400))))
        mean, axes = principal_axes(sample, width)
        axes /= ((sample - mean) @ axes).std()
        states = {}
        for group in track(batches(passages, budget=2048), "teacher", transient=True):
            full = self._read([passages[index] for index in group])
            for index, state in zip(group, full, strict=True):
                states[index] = ((state - mean) @ axes).half()
        return [states[index] for index in range(len(passages))]

    @torch.no_grad()
    def _read(self, passages: list[Tensor]) -> list[Tensor]:
        ids, present = padded(passages)
        with mixed_precision():
            hidden = self._model(ids, attention_mask=present).last_hidden_state.float()
        return [state[: len(passage)] for state, passage in zip(hidden, passages, strict=True)]


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean of `rows`, and their `count` directions of most variance as columns."""
    _, axes = torch.linalg.eigh(torch.cov(rows.T))
    return rows.mean(dim=0), axes.flip(1)[:, :count]


def batches(passages: list[Tensor], budget: int) -> list[list[int]]:
    """Indices of passages of like length, `budget` pieces at most to a batch."""
    groups: list[list[int]] = [[]]
    for index in sorted(range(len(passages)), key=lambda index: len(passages[index])):
        if (len(groups[-1]) + 1) * len(passages[index]) > budget:
            groups.append([])
        groups[-1].append(index)
    return groups


def padded(passages: list[Tensor]) -> tuple[Tensor, Tensor]:
    ids = pad_sequence(passages, batch_first=True)
    lengths = torch.tensor([len(passage) for passage in passages])
    return ids, torch.arange(ids.shape[1]) < lengths[:, None]
