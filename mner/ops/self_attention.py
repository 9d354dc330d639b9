"""Scaled dot-product attention within each of a batch's packed sequences."""

import contextlib

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from mner import _native
from mner.ops.native import launch

# All but cuDNN's, which builds a plan for each new length.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def self_attention(projected: Tensor, offsets: Tensor) -> Tensor:
    """Maps queries, keys and values `[rows, 3, heads, width]` to `[rows, heads, width]`.

    Our kernel serves on a CPU. Training and GPUs go through torch.
    """
    if not projected.is_cpu or projected.requires_grad or projected.dtype != torch.float32:
        return self_attention_reference(projected, offsets)
    output = projected.new_empty(len(projected), *projected.shape[2:])
    launch(_native.self_attention, [projected, offsets], [output])
    return output


def self_attention_reference(projected: Tensor, offsets: Tensor) -> Tensor:
    dtype = projected.dtype
    if projected.is_cpu:
        projected = projected.float()  # torch's bfloat16 backward pass is three times slower
    with sdpa_kernel(_BACKENDS) if projected.is_cuda else contextlib.nullcontext():
        attended = list(map(_within, projected.split(offsets.diff().tolist())))
    return torch.cat(attended).to(dtype)


def _within(sequence: Tensor) -> Tensor:
    query, key, value = (part.transpose(1, 2) for part in sequence[None].unbind(dim=2))
    return nn.functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1)
