import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mner.layers.packing import offsets_of
from mner.ops.inter_attention import Words, inter_attention, inter_attention_reference
from tests.ops.parity import assert_near, assert_parity, assert_same_on_any_thread_count

LONGEST_WORD = 4


def problem(lengths, word_counts, heads, width, reach, dtype=torch.float32):
    starts = [
        torch.randint(max(length, 1), (count,)).sort().values
        for length, count in zip(lengths, word_counts, strict=True)
    ]
    room = torch.cat([length - start for length, start in zip(lengths, starts, strict=True)])
    word_lengths = torch.randint(1, LONGEST_WORD + 1, room.shape).minimum(room)
    tensors = [
        torch.randn(sum(lengths), heads, width),
        torch.randn(1 + len(room), heads, width) / width**0.5,
        torch.randn(1 + len(room), heads, width),
        torch.randn(heads, LONGEST_WORD, width, 2 * reach + 1) / width**0.5,
        torch.randn(2, heads, width),
    ]
    words = Words(offsets_of(word_counts), torch.cat(starts), word_lengths)
    return [tensor.to(dtype) for tensor in tensors], offsets_of(lengths), words


@pytest.mark.parametrize(
    ("lengths", "word_counts", "heads", "width", "reach"),
    [
        ([1], [0], 1, 1, 0),
        ([2, 0, 5], [3, 0, 4], 2, 7, 4),
        ([129, 40], [70, 0], 3, 32, 128),
        ([129, 33], [90, 35], 2, 20, 5),
        ([70], [9], 1, 48, 0),
    ],
)
def test_values_and_gradients_match_the_reference(
    backend, dtype, lengths, word_counts, heads, width, reach
):
    arguments = problem(lengths, word_counts, heads, width, reach, dtype)
    assert_parity(inter_attention, inter_attention_reference, *arguments)


@given(
    st.lists(st.tuples(st.integers(1, 70), st.integers(0, 12)), min_size=1, max_size=3),
    st.integers(1, 20),
    st.integers(0, 80),
)
def test_any_packing_and_band_match_the_reference(backend, sequences, width, reach):
    arguments = problem(*zip(*sequences, strict=True), 2, width, reach)
    assert_parity(inter_attention, inter_attention_reference, *arguments)


def test_a_token_with_no_word_in_reach_gets_the_null_value(backend):
    tensors, offsets, _ = problem([50], [1], 2, 8, reach=3)
    words = Words(offsets_of([1]), torch.tensor([20]), torch.tensor([2]))
    output = inter_attention(*tensors, offsets, words)
    sees_the_word = (output != tensors[2][0]).flatten(1).any(dim=1)
    assert sees_the_word.nonzero().flatten().tolist() == list(range(17, 24))


def test_huge_scores_do_not_overflow(backend):
    tensors, *rest = problem([40], [20], 2, 8, reach=40)
    tensors[0] *= 1e4
    assert_near(inter_attention(*tensors, *rest), inter_attention_reference(*tensors, *rest))


def test_threads_do_not_change_the_result():
    assert_same_on_any_thread_count(inter_attention, *problem([50, 9, 31], [30, 2, 8], 4, 8, 6))
