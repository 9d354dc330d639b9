"""Scaled dot-product attention within each of a batch's packed sequences."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from mner import _native
from mner.ops.accelerators import is_accelerator
from mner.ops.native import launch, upload

# Maps queries, keys and values `[rows, 3, heads, width]` to `[rows, heads, width]`.
Attention = Callable[[Tensor], Tensor]

# All but cuDNN's, which builds a plan for each new shape.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# torch's fused kernel copies a mask whose rows are not a multiple of this.
_ALIGNMENT = 16


def plan_self_attention(offsets: Tensor, device: torch.device) -> Attention:
    """Returns the attention within these sequences, which all of a model's layers can share."""
    if is_accelerator(device) and offsets[-1] > 0:
        return PaddedAttention(offsets, device)
    return functools.partial(self_attention, offsets=offsets)


def self_attention(projected: Tensor, offsets: Tensor) -> Tensor:
    """Attends one sequence at a time. Our kernel serves on a CPU, and torch trains."""
    if not projected.is_cpu or projected.requires_grad or projected.dtype != torch.float32:
        return self_attention_reference(projected, offsets)
    output = projected.new_empty(len(projected), *projected.shape[2:])
    launch(_native.self_attention, [projected, offsets], [output])
    return output


def self_attention_reference(projected: Tensor, offsets: Tensor) -> Tensor:
    # On a CPU, torch's bfloat16 backward pass is three times slower.
    sequences = projected.float().split(offsets.diff().tolist())
    return torch.cat([_attend(each[None])[0] for each in sequences]).to(projected.dtype)


class PaddedAttention:
    """Attends to all sequences of similar length in one launch, by padding them together.

    The lengths in a group are within a factor of two. So windows of up to 512 rows make at most six
    groups, and one long window never pads a thousand short ones.
    """

    def __init__(self, offsets: Tensor, device: torch.device) -> None:
        starts, lengths = offsets[:-1].numpy(), offsets.diff().numpy()
        groups = np.ceil(np.log2(lengths.clip(min=_ALIGNMENT)))
        sources, masks = [], []
        for group in np.unique(groups[lengths > 0]):
            members = np.flatnonzero((groups == group) & (lengths > 0))[:, None]
            longest = lengths[members].max()
            steps = np.arange(longest + -longest % _ALIGNMENT)
            # Padding repeats its own sequence's last row, so that no other's NaN can reach it.
            sources.append(starts[members] + np.minimum(steps, lengths[members] - 1))
            masks.append(steps < lengths[members])
        source_rows = np.concatenate(sources, axis=None)
        real_rows = np.flatnonzero(np.concatenate(masks, axis=None))
        padded_rows = np.empty_like(real_rows)
        padded_rows[source_rows[real_rows]] = real_rows

        self._source_rows = upload(torch.from_numpy(source_rows), device)
        self._padded_rows = upload(torch.from_numpy(padded_rows), device)
        self._masks = [upload(torch.from_numpy(mask), device) for mask in masks]

    def __call__(self, projected: Tensor) -> Tensor:
        padded = projected.index_select(0, self._source_rows)
        groups = padded.split([mask.numel() for mask in self._masks])
        with sdpa_kernel(_BACKENDS):
            attended = [
                _attend(group.unflatten(0, mask.shape), mask[:, None, None]).flatten(0, 1)
                for group, mask in zip(groups, self._masks, strict=True)
            ]
        return torch.cat(attended).index_select(0, self._padded_rows)


def _attend(sequences: Tensor, mask: Tensor | None = None) -> Tensor:
    """Maps `[sequences, length, 3, heads, width]` to `[sequences, length, heads, width]`."""
    query, key, value = (part.transpose(1, 2) for part in sequences.unbind(dim=2))
    return nn.functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
