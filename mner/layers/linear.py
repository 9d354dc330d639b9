"""The one linear layer that every model trains and serves through."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from mner import _native
from mner.hardware import FLOAT_KERNEL, cpu_backends

# In float32, oneDNN is faster than torch's MKL on AMD, whose AVX-512 MKL ignores.
_USES_ONEDNN = (
    "avx512" in cpu_backends() and torch.backends.mkldnn.is_available() and not _native.is_intel()
)


class Linear(nn.Linear):
    """Multiplies in the type of its input `[rows, in_features]`. Weights train in float32."""

    _packed: Tensor | None = None
    int8: _native.Linear | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self.int8:
            return torch.from_numpy(self.int8(input.numpy(), torch.get_num_threads()))
        if missing := filler_rows(input):
            return self._multiply(nn.functional.pad(input, (0, 0, 0, missing)))[:-missing]
        return self._multiply(input)

    def _multiply(self, input: Tensor) -> Tensor:
        if _suits_onednn(input):
            if self._packed is not None:
                return _product(input, self._packed, self.bias)
            return _differentiable_product(input, self.weight, self.bias)
        bias = None if self.bias is None else self.bias.to(input.dtype)
        return nn.functional.linear(input, self.weight.to(input.dtype), bias)

    def freeze(self, kernel: str = FLOAT_KERNEL) -> None:
        """Lays the weights out for serving. Float products stay with torch."""
        if kernel != FLOAT_KERNEL:
            bias = None if self.bias is None else self.bias.numpy(force=True)
            self.int8 = _native.Linear(self.weight.numpy(force=True), bias, kernel)
        elif _suits_onednn(self.weight):
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self.weight, 256)

    def cast(self, dtype: torch.dtype) -> None:
        """Casts the weights once, for serving inputs of that type."""
        self.to(dtype)


class LayerNorm(nn.LayerNorm):
    """Normalises in the type of its input."""

    _cast: tuple[Tensor, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if self._cast and self._cast[0].dtype == input.dtype:
            weight, bias = self._cast
        else:
            weight, bias = self.weight.to(input.dtype), self.bias.to(input.dtype)
        return nn.functional.layer_norm(input, self.normalized_shape, weight, bias, self.eps)

    def cast(self, dtype: torch.dtype) -> None:
        """Keeps a copy of the weights for serving. Embeddings are still normalised in float32."""
        self._cast = self.weight.to(dtype), self.bias.to(dtype)


def filler_rows(rows: Tensor) -> int:
    """Returns how many rows to add to reach one of eight heights in each power of two.

    oneDNN compiles a kernel for each new shape, which takes longer than the product itself.
    It does so for GELU too, and a server, whose batches have any height, would keep thousands.
    """
    trains_in_mkl = torch.is_grad_enabled() and rows.dtype == torch.float32 and not _USES_ONEDNN
    step = max(16, 1 << max(len(rows).bit_length() - 4, 0))
    return -len(rows) % step if rows.is_cpu and not trains_in_mkl else 0


def _suits_onednn(rows: Tensor) -> bool:
    return _USES_ONEDNN and rows.is_cpu and rows.dtype == torch.float32 and len(rows) > 0


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        grad = grads[0].contiguous()
        wants_rows, wants_weight, wants_bias = ctx.needs_input_grad
        return (
            _product(grad, weight.T) if wants_rows else None,
            _product(rows.T, grad.T).T if wants_weight else None,
            grad.sum(dim=0) if wants_bias else None,
        )


_differentiable_product: Callable[[Tensor, Tensor, Tensor | None], Tensor] = _OneDnnLinear.apply
