import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mner.layers.packing import offsets_of
from mner.ops.sru import bisru, bisru_reference, sru_forward
from tests.ops.parity import assert_near, assert_parity, assert_same_on_any_thread_count


def problem(lengths, width, dtype=torch.float32):
    rows = sum(lengths)
    tensors = [
        torch.randn(rows, 2, 3, width),
        torch.randn(rows, 2, width),
        torch.randn(2, 4, width),
    ]
    return [tensor.to(dtype) for tensor in tensors], offsets_of(lengths)


@pytest.mark.parametrize(
    ("lengths", "width"), [([1], 1), ([2, 0, 5], 7), ([129], 16), ([3, 9], 33), ([4, 1], 300)]
)
def test_values_and_gradients_match_the_reference(backend, dtype, lengths, width):
    assert_parity(bisru, bisru_reference, *problem(lengths, width, dtype))


def test_each_sequence_has_its_own_dropout_mask(backend, dtype):
    dropout = 2 * torch.bernoulli(torch.full((3, 2, 21), 0.5))
    assert_parity(bisru, bisru_reference, *problem([4, 6, 1], 21, dtype), dropout)


@given(st.lists(st.integers(0, 6), max_size=4), st.integers(1, 40))
def test_any_packing_matches_the_reference(backend, lengths, width):
    tensors, offsets = problem(lengths, width)
    assert_near(bisru(*tensors, offsets), bisru_reference(*tensors, offsets))


def test_saturated_gates_stay_finite(backend):
    (projections, skip, parameters), offsets = problem([9], 20)
    projections[:, :, 1:] *= 1e30
    assert_parity(bisru, bisru_reference, [projections, skip, parameters], offsets)


def test_nan_is_not_hidden(backend, dtype):
    (projections, skip, parameters), offsets = problem([1], 1, dtype)
    projections[0, 0, 1] = torch.nan
    assert bisru(projections, skip, parameters, offsets).isnan().flatten().tolist() == [True, False]


def test_strided_inputs_are_accepted(backend):
    tensors, offsets = problem([5, 2], 24)
    assert_parity(bisru, bisru_reference, [tensor[..., ::2] for tensor in tensors], offsets)


def test_threads_do_not_change_the_result():
    assert_same_on_any_thread_count(bisru, *problem([7, 3], 200))


@pytest.mark.unsanitized
def test_the_op_is_registered_correctly():
    tensors, offsets = problem([3, 2], 5)
    leaves = [tensor.requires_grad_() for tensor in tensors]
    assert set(torch.library.opcheck(sru_forward, (*leaves, None, offsets, True)).values()) == {
        "SUCCESS"
    }
