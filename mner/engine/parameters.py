"""Hands out a saved model's weights, by the names that its torch modules give them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mner import _native
from mner.models.weights import Weights

Floats = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The weights of one module. Each can be taken once, so what is left over shows a mismatch."""

    remaining: Weights
    # The kernel of the linear layers.
    kernel: str
    prefix: str = ""

    def __getitem__(self, module: str) -> Self:
        """Returns the weights of a module within this one."""
        return replace(self, prefix=f"{self.prefix}{module}.")

    def take(self, name: str, *shape: int) -> Floats:
        """Returns an array, which must have `shape` if that is given."""
        array = self.remaining.pop(self.prefix + name)
        if shape and array.shape != shape:
            raise ValueError(f"{self.prefix}{name} has the shape {array.shape}, not {shape}")
        return array.astype(np.float32, copy=False)

    def take_linear(
        self, activation: _native.Activation = _native.Activation.NONE, *, has_bias: bool = True
    ) -> _native.Linear:
        """Returns this module, which is a `Linear`, and applies `activation` after it."""
        bias = self.take("bias") if has_bias else None
        return _native.Linear(self.take("weight"), bias, self.kernel, activation)

    def take_norm(self, epsilon: float = 1e-5) -> _native.LayerNorm:
        """Returns this module, which is a `LayerNorm`."""
        return _native.LayerNorm(self.take("weight"), self.take("bias"), epsilon)
