"""All that a run needs to go on exactly where it stopped. Nothing in the file is pickled."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor

from mner.errors import MnerError
from mner.models.storage import write_whole

# Raise it when an older release would misread a new file. Every older version must still load.
CHECKPOINT_VERSION = 1

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float  # per token
    dev_f1: float

    def __str__(self) -> str:
        return f"epoch {self.epoch}: loss {self.loss:.4f}, dev F1 {self.dev_f1:.2%}"


@dataclass
class Progress:
    """Every random choice follows from the seed and this position, so no generator is saved."""

    history: list[Epoch] = field(default_factory=list)
    # Of each step so far in the epoch under way.
    losses: list[float] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        return max(reversed(self.history), key=lambda epoch: epoch.dev_f1)


@dataclass(frozen=True)
class Checkpoint:
    # What was asked for, to tell whether a later command is the same run.
    run: dict[str, object]
    progress: Progress
    weights: Tensors
    best_weights: Tensors
    # By `parameter name:moment`.
    moments: Tensors

    def save(self, path: Path) -> None:
        groups = {"weights": self.weights, "best": self.best_weights, "moments": self.moments}
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        header = {"version": CHECKPOINT_VERSION, "run": self.run} | dataclasses.asdict(
            self.progress
        )
        write_whole(path, safetensors.torch.save(tensors, {"mner": json.dumps(header)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        groups: dict[str, Tensors] = {"weights": {}, "best": {}, "moments": {}}
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = json.loads(file.metadata()["mner"])
                if header["version"] > CHECKPOINT_VERSION:
                    raise MnerError(f"{path} needs a newer mner")
                for key in file.keys():  # noqa: SIM118 (it is no mapping)
                    group, _, name = key.partition("/")
                    groups[group][name] = file.get_tensor(key).clone()
            progress = Progress([Epoch(**each) for each in header["history"]], header["losses"])
            return cls(header["run"], progress, *groups.values())
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            raise MnerError(f"{path} is damaged; --overwrite starts the run again") from None
