"""The two kernels that only serve, and only on a CPU."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mner import _native
from mner.layers.packing import offsets_of
from mner.ops.int8_linear import Int8Linear, int8_linear_reference
from mner.ops.self_attention import self_attention, self_attention_reference
from tests.ops.parity import assert_near

needs_avx512 = pytest.mark.skipif(not _native.largest_int8_weight(), reason="needs AVX-512")


@pytest.fixture(params=_native.supported_isas())
def isa(request):
    before = _native.selected_isa()
    _native.select_isa(request.param)
    yield
    _native.select_isa(before)


@given(st.lists(st.integers(0, 70), min_size=1, max_size=3), st.integers(1, 3), st.integers(1, 70))
def test_self_attention_matches_torch(isa, lengths, heads, width):
    projected, offsets = torch.randn(sum(lengths), 3, heads, width), offsets_of(lengths)
    expected = self_attention_reference(projected, offsets)
    assert_near(self_attention(projected, offsets), expected)


def test_self_attention_refuses_offsets_past_the_rows():
    with pytest.raises(IndexError, match="offsets"):
        self_attention(torch.randn(3, 3, 1, 4), offsets_of([4]))


@needs_avx512
@given(st.integers(0, 60), st.integers(2, 300), st.integers(1, 140), st.booleans())
def test_int8_matches_its_reference(rows, inputs, outputs, gelu):
    layer, input = torch.nn.Linear(inputs, outputs).requires_grad_(False), torch.randn(rows, inputs)
    expected = int8_linear_reference(input, layer.weight, layer.bias)
    expected = torch.nn.functional.gelu(expected) if gelu else expected
    actual = Int8Linear.of(layer.weight, layer.bias)(input, gelu)
    # An input halfway between two levels may round either way.
    torch.testing.assert_close(actual, expected, atol=0.02 / inputs**0.5 + 1e-3, rtol=0)


@needs_avx512
def test_an_int8_row_does_not_depend_on_its_neighbours():
    layer = Int8Linear.of(torch.randn(70, 33), None)
    rows = torch.randn(29, 33) * torch.logspace(-3, 3, 29)[:, None]
    assert torch.equal(layer(rows), torch.cat([layer(row[None]) for row in rows]))


@needs_avx512
@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_products_do_not_saturate(sign):
    rows = torch.tensor([[0.0] + [1.0] * 255])
    assert_near(
        Int8Linear.of(sign * torch.ones(1, 256), None)(rows), torch.tensor([[sign * 255.0]])
    )


@needs_avx512
def test_int8_takes_a_constant_row_and_refuses_a_wrong_width():
    layer = Int8Linear.of(torch.ones(2, 8), None)
    assert_near(layer(torch.full((1, 8), 3.0)), torch.full((1, 2), 24.0))
    with pytest.raises(ValueError, match="weights"):
        layer(torch.ones(1, 16))


@needs_avx512
@given(st.integers(0, 200), st.integers(2, 140))
def test_int8_adds_and_normalises_as_torch_does(rows, outputs):
    layer, norm = Int8Linear.of(torch.randn(outputs, 9), None), torch.nn.LayerNorm(outputs, 0.5)
    for parameter in norm.requires_grad_(False).parameters():
        parameter.normal_()
    input, residual = torch.randn(rows, 9), 3 + torch.randn(rows, outputs)
    assert_near(layer.add_and_norm(input, residual, norm), norm(residual + layer(input)))
