"""Compares an op with its reference, which runs in float64."""

import pytest
import torch

from mner import _native

every_isa = pytest.mark.parametrize("isa", _native.supported_isas(), indirect=True)

# Of the largest expected value. bfloat16 has eight bits, and results are rounded more than once.
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 3e-2}


def assert_near(actual, expected, dtype=torch.float32):
    scale = max(expected.abs().max().item(), 1) if expected.numel() else 1
    torch.testing.assert_close(
        actual.double(), expected.double(), rtol=0, atol=TOLERANCES[dtype] * scale
    )


def values_and_grads(op, tensors, *rest):
    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    output = op(*leaves, *rest)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    grads = torch.autograd.grad(output, leaves, weights.to(output), materialize_grads=True)
    return output.detach(), *grads


def assert_parity(op, reference, tensors, *rest):
    actual = values_and_grads(op, tensors, *rest)
    expected = values_and_grads(reference, [tensor.double() for tensor in tensors], *rest)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_near(ours, theirs, tensors[0].dtype)


def assert_same_on_any_thread_count(op, tensors, *rest):
    before = torch.get_num_threads()
    results = []
    try:
        for threads in (1, 3, 16):
            torch.set_num_threads(threads)
            results.append(values_and_grads(op, tensors, *rest))
    finally:
        torch.set_num_threads(before)
    for other in results[1:]:
        assert all(map(torch.equal, results[0], other))
