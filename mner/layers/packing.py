"""The bounds of sequences that lie end to end in one tensor."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def joined(sequences: Sequence[ArrayLike]) -> Tensor:
    return torch.from_numpy(np.concatenate(sequences, dtype=np.int64))


def flattened(sequences: Iterable[Iterable[int]]) -> Tensor:
    return torch.from_numpy(np.fromiter(itertools.chain.from_iterable(sequences), np.int64))


def offsets_of(lengths: Iterable[int]) -> Tensor:
    return torch.tensor([0, *itertools.accumulate(lengths)])


def owners_of(offsets: Tensor) -> Tensor:
    """The sequence that each row belongs to."""
    return torch.repeat_interleave(offsets.diff())


def positions_of(offsets: Tensor) -> Tensor:
    """Each row's place in its sequence."""
    return torch.arange(int(offsets[-1])) - offsets[owners_of(offsets)]
