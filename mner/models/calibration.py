"""Turns a CRF's probability for a span into the chance that the span is right."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mner.layers.settings import Table

# float32 cannot tell probabilities apart much nearer to 0 or 1.
_MARGIN = 1e-5


class Calibration(Table, frozen=True):
    """Rescales scores by a line in log-odds (Platt scaling). It keeps their order."""

    slope: float = 1.0
    bias: float = 0.0

    def __call__(self, probabilities: ArrayLike) -> NDArray[np.float64]:
        return _sigmoid(self.slope * _log_odds(probabilities) + self.bias)

    @classmethod
    def fit(cls, probabilities: Sequence[float], are_right: Sequence[bool]) -> Self:
        """Fits the line by Newton's method. A prior at the identity steadies it on few spans."""
        features = np.stack([_log_odds(probabilities), np.ones(len(probabilities))], axis=1)
        identity, line = np.array([1.0, 0.0]), np.zeros(2)
        for _ in range(30):
            fitted = _sigmoid(features @ line)
            gradient = features.T @ (fitted - np.array(are_right)) + line - identity
            curvature = (features.T * fitted * (1 - fitted)) @ features + np.eye(2)
            line -= np.linalg.solve(curvature, gradient)
        slope, bias = line.round(4).tolist()
        return cls(slope, bias) if 0 < slope < math.inf else cls()


def _log_odds(probabilities: ArrayLike) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(probabilities, dtype=np.float64), _MARGIN, 1 - _MARGIN)
    return np.log(clipped / (1 - clipped))


def _sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
