import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mner.layers.packing import offsets_of
from mner.ops.self_attention import self_attention, self_attention_reference
from tests.ops.parity import assert_near, every_isa


@every_isa
@given(st.lists(st.integers(0, 70), min_size=1, max_size=3), st.integers(1, 3), st.integers(1, 70))
def test_self_attention_matches_torch(isa, lengths, heads, width):
    projected, offsets = torch.randn(sum(lengths), 3, heads, width), offsets_of(lengths)
    expected = self_attention_reference(projected, offsets)
    assert_near(self_attention(projected, offsets), expected)


def test_self_attention_refuses_offsets_past_the_rows():
    with pytest.raises(IndexError, match="offsets"):
        self_attention(torch.randn(3, 3, 1, 4), offsets_of([4]))
