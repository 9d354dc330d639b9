"""Saves a model as a folder, and loads it again. Loading needs no network and unpickles nothing."""

from collections.abc import Callable
from pathlib import Path

import torch

from mner.models.architectures import build_model
from mner.models.catalogue import WEIGHTS_FILE
from mner.models.config import (
    dump_model_files,
    parse_model_files,
    read_model_files,
    reporting_damage,
)
from mner.models.model import Model
from mner.models.weights import Weights, dump_weights, read_weights


def save_model(model: Model, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    """Writes `model` to `folder` in the current format, with its weights in `dtype`."""
    weights = {
        name: tensor.to("cpu", dtype).contiguous().numpy()
        for name, tensor in model.state_dict().items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / WEIGHTS_FILE, dump_weights(weights))
    # The config is written last, because its presence is what makes the folder a model.
    for name, content in dump_model_files(model.config, model.featurizer).items():
        write_atomically(folder / name, content)


def load_model(folder: Path, read: Callable[[Path], Weights] = read_weights) -> Model:
    """Loads a model of any version of the format, on the CPU and in evaluation mode."""
    with reporting_damage(folder):
        model = build_model(*parse_model_files(read_model_files(folder), folder))
        weights = read(folder)
        model.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
    return model.eval()


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file and renames it into place, so that a kill leaves the previous file whole."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
