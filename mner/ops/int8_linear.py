"""A linear layer with 8-bit weights, for serving on a CPU with AVX-512."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from mner import _native
from mner.ops.native import launch

# As in csrc/int8_linear/problem.h.
_PANEL, _GROUP, MOST_INPUTS = 64, 4, 1 << 16


@dataclass(frozen=True)
class Int8Linear:
    """A linear layer in int8. Each output's weights and each input row have their own scale."""

    weights: Tensor
    terms: Tensor
    outputs: int

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor | None) -> Self:
        outputs, inputs = weight.shape
        levels, scales = _rounded(weight)
        terms = [scales, scales * levels.sum(dim=1), torch.zeros(outputs) if bias is None else bias]
        levels = nn.functional.pad(
            levels.to(torch.int8), (0, -inputs % _GROUP, 0, -outputs % _PANEL)
        )
        panels = nn.functional.pad(torch.stack(terms), (0, -outputs % _PANEL)).view(3, -1, _PANEL)
        packed = levels.view(panels.shape[1], _PANEL, -1, _GROUP).transpose(1, 2)
        return cls(packed.contiguous(), panels.transpose(0, 1).contiguous(), outputs)

    def __call__(self, rows: Tensor, gelu: bool = False) -> Tensor:
        return self._run(_native.int8_linear_gelu if gelu else _native.int8_linear, rows)

    def add_and_norm(self, rows: Tensor, residual: Tensor, norm: nn.LayerNorm) -> Tensor:
        """Computes `norm(residual + self(rows))` in one pass over memory."""
        terms = torch.cat([norm.weight, norm.bias, rows.new_full([1], norm.eps)])
        return self._run(_native.int8_linear, rows, residual, terms)

    def _run(
        self,
        kernel: Callable[..., None],
        rows: Tensor,
        residual: Tensor | None = None,
        norm: Tensor | None = None,
    ) -> Tensor:
        output = rows.new_empty(len(rows), self.outputs)
        launch(kernel, [rows, self.weights, self.terms, residual, norm], [output])
        return output


def int8_linear_reference(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    lowest, highest = rows.aminmax(dim=1, keepdim=True)
    step = (highest - lowest) / 255
    rounded = ((rows - lowest) * (1 / step)).nan_to_num().round() * step + lowest
    levels, scales = _rounded(weight)
    return nn.functional.linear(rounded, levels * scales[:, None], bias)


def is_available() -> bool:
    return _native.largest_int8_weight() > 0 and _gives_right_answers()


@functools.cache
def _gives_right_answers() -> bool:
    """Checks the kernel, since a virtual machine may claim an instruction that it gets wrong."""
    weight, rows = torch.arange(80 * 70.0).sin().view(80, 70).split([71, 9])
    expected = nn.functional.linear(rows, weight)
    error = (Int8Linear.of(weight, None)(rows) - expected).abs().max()
    return bool(error < 0.02 * expected.abs().max())


def _rounded(weight: Tensor) -> tuple[Tensor, Tensor]:
    scales = weight.abs().amax(dim=1).clamp(min=1e-30) / _native.largest_int8_weight()
    return (weight / scales[:, None]).round_(), scales
