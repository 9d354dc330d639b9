"""Reads and writes a saved model's weights as NumPy arrays. Needs no torch."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from mner.errors import MnerError
from mner.models.catalogue import WEIGHTS_FILE
from mner.tagger import IDENTIFIERS, MENTIONS

Weights = dict[str, NDArray[Any]]

# A key of the file's metadata. The first release wrote none.
_CHECKSUM = "sha256"
# In serving, this much is taken from the score of a token being outside every span of a head.
# An identifier that is missed costs more than a word that is removed.
_OUTSIDE_PENALTIES = {IDENTIFIERS: 1.0}


def dump_weights(weights: Weights) -> bytes:
    """Returns the contents of the weights' file, with a checksum."""
    return safetensors.numpy.save(weights, metadata={_CHECKSUM: _checksum(weights)})


def read_weights(folder: Path) -> Weights:
    """Returns the weights under their current names. Raises `MnerError` if they are damaged."""
    with safetensors.safe_open(folder / WEIGHTS_FILE, framework="numpy") as file:
        weights = {name: file.get_tensor(name) for name in file.offset_keys()}
        expected = (file.metadata() or {}).get(_CHECKSUM)
    if expected and expected != _checksum(weights):
        raise MnerError(f"the model in {folder} is damaged: {WEIGHTS_FILE} fails its checksum")
    return {migrate_weight_name(name): each for name, each in weights.items()}


def read_serving_weights(folder: Path) -> Weights:
    """Returns the weights with the penalties of serving. A head's first tag is O."""
    weights = read_weights(folder)
    for head, penalty in _OUTSIDE_PENALTIES.items():
        if (name := f"heads.{head}.emit.bias") in weights:
            weights[name] = weights[name].copy()
            weights[name][0] -= penalty
    return weights


def migrate_weight_name(name: str) -> str:
    """Returns the current name of a weight. Version 1 had one head, and names without a prefix."""
    if name.startswith(("backbone.", "heads.")):
        return name
    return f"heads.{MENTIONS}.{name}" if name.startswith(("emit.", "crf.")) else f"backbone.{name}"


def _checksum(weights: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].reshape(-1).data)
    return digest.hexdigest()
