"""A linear-chain CRF: the best path, the loss, and the probabilities of tags and spans.

emissions    [rows, tags]
transitions  [tags + 2, tags]  from row to column; then the start scores; then the end scores

A score of minus infinity forbids its choice. Sums run in float32 whatever the input type.
"""

import itertools
from typing import Any

import torch
from torch import Tensor

from mner.ops.native import as_float32, fresh_like, native_op, sequence_count


def viterbi(emissions: Tensor, transitions: Tensor, offsets: Tensor) -> Tensor:
    """Returns each row's tag on the best path. Ties go to the lowest tag, last row first."""
    return crf_viterbi(*_scores(emissions.detach(), transitions.detach()), offsets)[0]


def crf_loss(emissions: Tensor, transitions: Tensor, offsets: Tensor, allowed: Tensor) -> Tensor:
    """Returns each sequence's negative log probability that every row takes an `allowed` tag.

    `allowed` is boolean and shaped like `emissions`. One tag a row gives the usual loss.
    """
    if allowed.dtype != torch.bool:
        raise TypeError(f"allowed must be bool, not {allowed.dtype}")
    if allowed.shape != emissions.shape:
        raise ValueError(f"allowed must be {list(emissions.shape)}, not {list(allowed.shape)}")
    emissions, transitions = _scores(emissions, transitions)
    everything, _ = crf_forward(emissions, transitions, offsets)
    gold, _ = crf_forward(emissions.where(allowed, -torch.inf), transitions, offsets)
    return (everything - gold).float()


def span_probabilities(
    emissions: Tensor, transitions: Tensor, offsets: Tensor, spans: Tensor
) -> Tensor:
    """Returns the probability of exactly each `(begin, end, first, inside)` of `spans`.

    That is tag `first` at row `begin`, tag `inside` up to row `end`, and any other tag there.
    """
    chain = (*_scores(emissions.detach(), transitions.detach()), offsets)
    totals, arrivals = crf_forward(*chain)
    marginals, _ = crf_backward(*chain, arrivals, torch.ones_like(totals).float(), False)
    return crf_span_probabilities(*chain, arrivals, marginals, spans)


def viterbi_reference(emissions: Tensor, transitions: Tensor, offsets: Tensor) -> Tensor:
    path: list[int] = []
    for begin, end in itertools.pairwise(offsets.tolist()):
        best, pointers = transitions[-2], []
        for row in range(begin, end):
            if row > begin:
                best, pointer = (best[:, None] + transitions[:-2]).max(dim=0)
                pointers.append(pointer)
            best = best + emissions[row]
        backwards = [int((best + transitions[-1]).argmax())] if begin < end else []
        for pointer in reversed(pointers):
            backwards.append(int(pointer[backwards[-1]]))
        path += reversed(backwards)
    return torch.tensor(path, dtype=torch.int64, device=emissions.device)


def crf_loss_reference(
    emissions: Tensor, transitions: Tensor, offsets: Tensor, allowed: Tensor
) -> Tensor:
    never = -1e9  # the gradient of logsumexp is NaN where every term is minus infinity
    transitions = transitions.clamp(min=never)

    def log_partition(rows: Tensor) -> Tensor:
        if len(rows) == 0:
            return rows.sum()
        weights = transitions[-2] + rows[0]
        for row in rows[1:]:
            weights = (weights[:, None] + transitions[:-2]).logsumexp(dim=0) + row
        return (weights + transitions[-1]).logsumexp(dim=0)

    gold = emissions.where(allowed, never)
    return torch.stack(
        [
            log_partition(emissions[begin:end]) - log_partition(gold[begin:end])
            for begin, end in itertools.pairwise(offsets.tolist())
        ]
    )


def span_probabilities_reference(
    emissions: Tensor, transitions: Tensor, offsets: Tensor, spans: Tensor
) -> Tensor:
    probabilities = emissions.new_empty(len(spans))
    for index, (begin, end, first, inside) in enumerate(spans.tolist()):
        allowed = torch.ones_like(emissions, dtype=torch.bool)
        allowed[begin:end] = False
        allowed[begin, first] = allowed[begin + 1 : end, inside] = True
        if end not in offsets:
            allowed[end, inside] = False
        loss = crf_loss_reference(emissions, transitions, offsets, allowed).sum()
        probabilities[index] = (-loss).exp()
    return probabilities


def _scores(emissions: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    return as_float32("emissions", emissions), as_float32("transitions", transitions)


@native_op
def crf_viterbi(emissions: Tensor, transitions: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    workspace = fresh_like(emissions)
    return emissions.new_empty(emissions.shape[:1], dtype=torch.int64), workspace


@native_op
def crf_forward(emissions: Tensor, transitions: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    return emissions.new_empty(sequence_count(offsets), dtype=torch.float64), fresh_like(emissions)


@native_op
def crf_backward(
    emissions: Tensor,
    transitions: Tensor,
    offsets: Tensor,
    arrivals: Tensor,
    scales: Tensor,
    counts_transitions: bool,
) -> tuple[Tensor, Tensor]:
    sequences = sequence_count(offsets) if counts_transitions else 0
    return fresh_like(emissions), transitions.new_empty(sequences, *transitions.shape)


@native_op
def crf_span_probabilities(
    emissions: Tensor,
    transitions: Tensor,
    offsets: Tensor,
    arrivals: Tensor,
    marginals: Tensor,
    spans: Tensor,
) -> Tensor:
    return emissions.new_empty(spans.shape[:1])


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, totals_grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
    emissions, transitions, offsets, arrivals = ctx.saved_tensors
    emissions_grad, per_sequence = crf_backward(
        emissions, transitions, offsets, arrivals, totals_grad.float(), True
    )
    return emissions_grad, per_sequence.sum(dim=0), None


torch.library.register_autograd("mner::crf_forward", _backward, setup_context=_save)
