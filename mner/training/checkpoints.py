"""Saves and loads all that a run needs to resume exactly. Nothing in the file is pickled."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from mner.errors import MnerError
from mner.models.config import ModelFiles
from mner.models.storage import write_atomically
from mner.models.weights import migrate_weight_name

# Raise it when an older release would misread a new file. Every older version must still load.
CHECKPOINT_VERSION = 2

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    """The result of one epoch, and a row of `history.json`."""

    epoch: int
    loss: float  # per token
    dev_f1: float

    def __str__(self) -> str:
        return f"epoch {self.epoch}: loss {self.loss:.4f}, dev F1 {self.dev_f1:.2%}"


@dataclass
class Progress:
    """How far a run has come. Each random choice follows from this and the seed."""

    history: list[Epoch] = field(default_factory=list)
    # The loss of each step so far in the current epoch.
    losses: list[float] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        """The latest of the epochs with the best dev score."""
        return max(reversed(self.history), key=lambda epoch: epoch.dev_f1)


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """An unfinished run. It needs none of the models or files that the run began from."""

    # What was asked for, to tell whether a later command is the same run.
    run: dict[str, object]
    progress: Progress
    # The model's config, tokenizer and lexicon, and any fine-tuning's. Version 1 had none.
    model_files: ModelFiles
    weights: Tensors
    best_weights: Tensors
    # The optimizer's state, by `parameter name:moment`.
    moments: Tensors
    # Those of a fine-tuned model before its first step.
    start_weights: Tensors = field(default_factory=dict)

    def save(self, path: Path) -> None:
        # As tensors, because a large lexicon would not fit in the header.
        files = {
            name: torch.frombuffer(bytearray(content), dtype=torch.uint8)
            for name, content in self.model_files.items()
        }
        groups = {
            "files": files,
            "weights": self.weights,
            "best": self.best_weights,
            "moments": self.moments,
            "start": self.start_weights,
        }
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        header = {"version": CHECKPOINT_VERSION, "run": self.run}
        header |= dataclasses.asdict(self.progress)
        write_atomically(path, safetensors.torch.save(tensors, {"mner": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Loads a checkpoint of any version, under the current names of its weights."""
        with _open(path) as (header, file):
            return cls(
                run=header["run"],
                progress=msgspec.convert(header, Progress),
                model_files=_read_files(file),
                weights=_read_weights(file, "weights"),
                best_weights=_read_weights(file, "best"),
                moments=_read_weights(file, "moments"),
                start_weights=_read_weights(file, "start"),
            )


def read_checkpoint_files(path: Path) -> ModelFiles:
    """Reads only the `model_files` of a checkpoint."""
    with _open(path) as (_, file):
        return _read_files(file)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yields a checkpoint's header and its open file, and reports any damage in one line."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["mner"])
            if header["version"] > CHECKPOINT_VERSION:
                raise MnerError(f"{path} needs a newer mner")
            yield header, file
    except (safetensors.SafetensorError, msgspec.MsgspecError, KeyError, TypeError, ValueError):
        raise MnerError(f"{path} is damaged; --overwrite starts the run again") from None


def _read_group(file: Any, group: str) -> Iterator[tuple[str, Tensor]]:
    for key in file.keys():  # noqa: SIM118 (it is no mapping)
        if key.startswith(f"{group}/"):
            yield key.removeprefix(f"{group}/"), file.get_tensor(key)


def _read_weights(file: Any, group: str) -> Tensors:
    return {migrate_weight_name(name): tensor.clone() for name, tensor in _read_group(file, group)}


def _read_files(file: Any) -> ModelFiles:
    return {name: tensor.numpy().tobytes() for name, tensor in _read_group(file, "files")}
