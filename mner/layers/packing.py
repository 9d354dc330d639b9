"""The bounds of sequences that lie end to end in one tensor."""

import itertools
from collections.abc import Iterable

import torch
from torch import Tensor


def offsets_of(lengths: Iterable[int]) -> Tensor:
    """Returns the first row of each sequence, and then the number of rows."""
    return torch.tensor([0, *itertools.accumulate(lengths)])


def owners_of(offsets: Tensor) -> Tensor:
    """Returns the sequence that each row belongs to."""
    return torch.repeat_interleave(offsets.diff())


def positions_of(offsets: Tensor) -> Tensor:
    """Returns each row's place in its sequence."""
    return torch.arange(int(offsets[-1])) - offsets[owners_of(offsets)]
