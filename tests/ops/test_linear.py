"""The linear kernels that serve, against torch in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from mner import _native, hardware
from mner._native import Activation, Linear
from mner.errors import MnerError
from tests.ops.parity import every_isa

every_int8_kernel = pytest.mark.parametrize("kernel", _native.int8_kernels())
shapes = given(rows=st.integers(0, 40), inputs=st.integers(1, 200), outputs=st.integers(1, 140))

ACTIVATIONS = {
    Activation.NONE: lambda x: x,
    Activation.GELU: functional.gelu,
    Activation.TANH_GELU: lambda x: functional.gelu(x, approximate="tanh"),
    Activation.RELU: functional.relu,
    Activation.SILU: functional.silu,
    Activation.TANH: torch.tanh,
}


def noise(*shape):
    return torch.randn(shape).numpy()


@every_isa
@shapes
def test_float32_is_exact(isa, rows, inputs, outputs):
    weight, bias, input = noise(outputs, inputs), noise(outputs), noise(rows, inputs)
    expected = input.astype(float) @ weight.T + bias
    np.testing.assert_allclose(Linear(weight, bias, "fp32")(input, 2), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["fp32", *_native.int8_kernels()])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_match_torch(kernel, activation):
    input = torch.cat([torch.linspace(-9, 9, 999), torch.tensor([-1e4, 1e4])])[:, None]
    actual = Linear([[1]], None, kernel, activation)(input.numpy())
    tolerance = 2e-6 if kernel == "fp32" else 2e-3
    np.testing.assert_allclose(actual, ACTIVATIONS[activation](input), tolerance, tolerance)


@every_int8_kernel
@shapes
def test_int8_sums_are_exact_for_inputs_on_its_levels(kernel, rows, inputs, outputs):
    weight, bias = noise(outputs, inputs + 2), noise(outputs)
    layer = Linear(weight, bias, kernel)
    rounded = layer(np.eye(inputs + 2)) - bias
    assert np.abs(rounded.T - weight).max() < np.abs(weight).max() / 60
    levels = np.c_[np.zeros(rows), np.full(rows, 255), torch.randint(256, (rows, inputs))]
    input = levels / 255 - 0.25
    np.testing.assert_allclose(layer(input, 2), input @ rounded + bias, atol=2e-3)


@every_int8_kernel
@pytest.mark.parametrize("pattern", [[1], [-1], [1, -1], [1, 1, -1, -1], [1, 1, *[0] * 14]])
@pytest.mark.parametrize("side", [1, -1])
def test_the_largest_products_neither_saturate_nor_overflow(kernel, pattern, side):
    weight = np.resize(np.float32(pattern), (1, 256))
    input = np.float32(side * weight > 0)
    input[0, -2:] = 0, 1
    np.testing.assert_allclose(Linear(weight, None, kernel)(input), input @ weight.T, 0.02, 0.01)


@every_int8_kernel
def test_rounding_costs_under_two_per_cent(kernel):
    weight, input = noise(96, 768), noise(20, 768)
    expected = input @ weight.T
    assert np.std(Linear(weight, None, kernel)(input) - expected) < 0.02 * np.std(expected)


@pytest.mark.parametrize("kernel", ["fp32", *_native.int8_kernels()])
def test_a_row_does_not_depend_on_its_neighbours(kernel):
    layer = Linear(noise(70, 33), None, kernel)
    rows = noise(29, 33) * np.logspace(-3, 3, 29)[:, None]
    assert np.array_equal(layer(rows, 2), np.concatenate([layer(row[None]) for row in rows]))


@every_int8_kernel
def test_int8_takes_a_constant_row_and_passes_on_nan(kernel):
    output = Linear([[1] * 8, [np.inf] * 8], None, kernel)([[3] * 8, [3] * 7 + [np.nan]])
    np.testing.assert_allclose(output, [[24, np.nan], [np.nan, np.nan]], rtol=0.02)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="8 wide"):
        Linear(np.ones((2, 8)), None, "fp32")(np.ones((1, 16)))
    with pytest.raises(ValueError, match="bias"):
        Linear(np.ones((2, 8)), np.ones(3), "fp32")
    with pytest.raises(ValueError, match="no linear kernel"):
        Linear(np.ones((2, 8)), None, "int4")


def test_the_fastest_kernel_that_works_is_chosen(monkeypatch):
    monkeypatch.delenv("MNER_PRECISION", raising=False)
    kernels = [*_native.int8_kernels(), "fp32"]
    assert hardware.choose_linear_kernel() == kernels[0]
    monkeypatch.setattr(hardware, "_gives_right_answers", lambda kernel: False)
    assert hardware.choose_linear_kernel() == "fp32"
    monkeypatch.setenv("MNER_PRECISION", "int4")
    with pytest.raises(MnerError, match="MNER_PRECISION must be auto"):
        hardware.choose_linear_kernel()
