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
from mner.text.pieces import PieceTokenizer
from mner.text.tokens import Tokens

_WARM_UP = 0.025
_BATCH_PIECES = 1536


def passages_of(
    texts: Iterable[Tokens], piece_tokenizer: PieceTokenizer, window: int
) -> list[Tensor]:
    encoded = (
        [piece for ids in piece_tokenizer.encode(text.forms) for piece in ids] for text in texts
    )
    return [
        torch.tensor(
            [
                piece_tokenizer.opening_id,
                *ids[start : start + window - 2],
                piece_tokenizer.closing_id,
            ]
        )
        for ids in encoded
        for start in range(0, len(ids), window - 2)
    ]


def imitate(
    student: Encoder,
    head: nn.Module,
    examples: Sequence[tuple[Tensor, Tensor]],
    epochs: int,
    learning_rate: float,
) -> None:
    """Trains `student`. An example is a passage's piece ids, and the output wanted of `head`."""
    parameters = [*student.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    precision = fastest_precision(torch.device("cpu"))
    by_length = sorted(examples, key=lambda example: len(example[0]))
    batches = list(in_batches(by_length, lambda example: len(example[0]), _BATCH_PIECES))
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
