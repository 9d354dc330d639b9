"""Pre-trains a small encoder to imitate a teacher's hidden states.

The labelled corpora are too small to teach an encoder a language. The teacher reads the text once,
and the student then makes many cheap passes over the stored states.
"""

import random
import statistics
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from mner.batching import in_batches
from mner.layers.encoder import Encoder
from mner.layers.packing import offsets_of
from mner.ops.devices import fastest_precision
from mner.text.pieces import Speller
from mner.text.tokens import Tokens

_WARM_UP = 0.025
_BATCH_PIECES = 1536


def passages_of(texts: Iterable[Tokens], speller: Speller, window: int) -> list[Tensor]:
    spelt = ([piece for ids in speller.spell(text.forms) for piece in ids] for text in texts)
    return [
        torch.tensor([speller.opening_id, *ids[start : start + window - 2], speller.closing_id])
        for ids in spelt
        for start in range(0, len(ids), window - 2)
    ]


def imitate(
    student: Encoder,
    head: nn.Module,
    lessons: Sequence[tuple[Tensor, Tensor]],
    epochs: int,
    learning_rate: float,
) -> None:
    """A lesson is a passage's piece ids, and what `head` should make of the student's states."""
    parameters = [*student.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    precision = fastest_precision(torch.device("cpu"))
    by_length = sorted(lessons, key=lambda lesson: len(lesson[0]))
    batches = list(in_batches(by_length, lambda lesson: len(lesson[0]), _BATCH_PIECES))
    student.train()
    for epoch in range(epochs):
        random.shuffle(batches)
        losses = []
        for index, batch in enumerate(batches):
            done = (epoch + (index + 0.5) / len(batches)) / epochs
            optimizer.param_groups[0]["lr"] = learning_rate * min(done / _WARM_UP, 1 - done)
            ids, wanted = (torch.cat(parts) for parts in zip(*batch, strict=True))
            hidden = student(ids, offsets_of(len(ids) for ids, _ in batch), precision)
            loss = nn.functional.mse_loss(head(hidden).float(), wanted.float())
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: mean squared error {statistics.fmean(losses):.4f}")
