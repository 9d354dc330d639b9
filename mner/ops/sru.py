"""The recurrence of a bidirectional simple recurrent unit."""

import itertools
from typing import Any

import torch
from torch import Tensor

from mner.ops.native import as_float32, fresh_like, native_op, sequence_count


def bisru(
    projections: Tensor,
    skip: Tensor,
    parameters: Tensor,
    offsets: Tensor,
    dropout: Tensor | None = None,
) -> Tensor:
    """Runs both directions, and returns `h` shaped like `skip`. Direction 0 reads left to right.

    projections  [rows, 2, 3, width]    z, uf, ur
    skip         [rows, 2, width]       k
    parameters   [2, 4, width]          vf, vr, bf, br
    dropout      [sequences, 2, width]  m
    """
    parameters = as_float32("parameters", parameters)
    dropout = None if dropout is None else as_float32("dropout", dropout)
    trains = torch.is_grad_enabled() and any(
        tensor.requires_grad for tensor in (projections, skip, parameters)
    )
    return sru_forward(projections, skip, parameters, dropout, offsets, trains)[0]


def bisru_reference(
    projections: Tensor,
    skip: Tensor,
    parameters: Tensor,
    offsets: Tensor,
    dropout: Tensor | None = None,
) -> Tensor:
    output = skip.clone()
    for sequence, (begin, end) in enumerate(itertools.pairwise(offsets.tolist())):
        for direction, rows in enumerate([range(begin, end), reversed(range(begin, end))]):
            vf, vr, bf, br = parameters[direction]
            m = 1 if dropout is None else dropout[sequence, direction]
            c = torch.zeros_like(vf)
            for row in rows:
                (z, uf, ur), k = projections[row, direction], skip[row, direction]
                f, r = torch.sigmoid(uf + vf * c + bf), torch.sigmoid(ur + vr * c + br)
                c = f * c + (1 - f) * z
                output[row, direction] = k + m * r * (c - k)
    return output


@native_op
def sru_forward(
    projections: Tensor,
    skip: Tensor,
    parameters: Tensor,
    dropout: Tensor | None,
    offsets: Tensor,
    keeps_states: bool,
) -> tuple[Tensor, Tensor]:
    return fresh_like(skip), skip.new_empty(skip.shape if keeps_states else 0, dtype=torch.float32)


@native_op
def sru_backward(
    projections: Tensor,
    skip: Tensor,
    parameters: Tensor,
    dropout: Tensor | None,
    offsets: Tensor,
    states: Tensor,
    output_grad: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    per_sequence = parameters.new_empty(sequence_count(offsets), *parameters.shape)
    return fresh_like(projections), fresh_like(skip), per_sequence


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:-1], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or autograd fills a tensor of zeros for the states


def _backward(ctx: Any, output_grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
    projections_grad, skip_grad, per_sequence = sru_backward(*(*ctx.saved_tensors, output_grad))
    return projections_grad, skip_grad, per_sequence.sum(dim=0), None, None, None


torch.library.register_autograd("mner::sru_forward", _backward, setup_context=_save)
