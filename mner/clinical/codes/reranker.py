"""The small network that scores a name against a mention. `recipes/coding` trains it.

It sees how much the two share, and an embedding of the units that each has and the other lacks.
"""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from mner.clinical.codes.lexicon import Role, standard_lexicon

Floats = NDArray[np.float32]

WEIGHTS_FILE = Path(__file__).parents[2] / "bundled" / "coding" / "reranker.safetensors"
# The roles that a unit of a parsed name can have.
ROLES = int(Role.FILLER)


class Reranker:
    """The vectors of the units, and the layers.

    The first `ROLES` rows stand for the unknown units of each role. The vocabulary follows.

    Attributes:
        rarities: How much each row's unit says, from 0 to 1.
        mention_vectors: For a unit of a mention: its rarity in the column of its role, and then
            its embedding.
        name_vectors: The same for a unit of a name.
    """

    def __init__(self, vocabulary: Sequence[str], tensors: Mapping[str, Floats]) -> None:
        self._rows = {unit: row for row, unit in enumerate(vocabulary, start=ROLES)}
        self._role = standard_lexicon().role
        self.rarities = tensors["rarities"]
        roles = [*range(ROLES), *map(self._role, vocabulary)]
        by_role = np.eye(ROLES, dtype=np.float32)[roles] * self.rarities[:, None]
        self.mention_vectors = np.hstack([by_role, tensors["mention.weight"]])
        self.name_vectors = np.hstack([by_role, tensors["name.weight"]])
        self._tensors = tensors

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads the weights that `recipes/coding` has saved."""
        with safe_open(path, "numpy") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).astype(np.float32) for name in names}
            return cls(json.loads(file.metadata()["vocabulary"]), tensors)

    def find_rows(self, units: Iterable[str]) -> list[int]:
        """Returns the row of each unit."""
        return [self._rows.get(unit) or self._role(unit) for unit in units]

    def encode(self, features: Floats) -> Floats:
        """Returns the last hidden layer for each row of features."""
        for layer in ("first", "second"):
            features = features @ self._tensors[f"{layer}.weight"].T
            features += self._tensors[f"{layer}.bias"]
            np.maximum(features, 0, out=features)
        return features

    def score(self, hidden: Floats) -> Floats:
        """Returns the log of the odds of each name against none being right."""
        logits: Floats = hidden @ self._tensors["output.weight"][0]
        return logits + self._tensors["output.bias"]


@functools.cache
def standard_reranker() -> Reranker:
    """Returns the reranker that comes with mner."""
    return Reranker.load(WEIGHTS_FILE)
