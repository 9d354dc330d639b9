"""The runs whose checkpoints are kept here. Commit 7ba2846 and today's tests both import this."""

import contextlib
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.numpy
import torch

CHECKPOINTS = Path(__file__).parent
# The language of each run's corpus, and its flags.
RUNS = {
    "tiny": ("zh", "--init saved --epochs 3"),
    "init-zh": ("zh", "--init zh-clinical --epochs 1"),
    "init-en": ("en", "--init en-clinical --epochs 1"),
    "bundled-zh": ("zh", "--epochs 1"),
    "bundled-en": ("en", "--encoder bundled --lexicon bundled --epochs 1"),
}
TEXTS = {"zh": "予布洛芬治疗后头痛好转。", "en": "Took aspirin for chest pain and asthma."}


def prepare(name, folder):
    """Copies the run's inputs into `folder`, and returns the arguments of `mner` to run there."""
    language, flags = RUNS[name]
    shutil.copy(CHECKPOINTS / f"1/{language}.jsonl", folder / "corpus.jsonl")
    shutil.copytree(CHECKPOINTS.parents[1] / "models/formats/1/abs-hdl", folder / "saved")
    (folder / "ward").mkdir()
    paths = "--train corpus.jsonl --dev corpus.jsonl --output ward"
    return f"train abs-hdl {paths} --device cpu {flags}".split()


@contextlib.contextmanager
def same_on_every_machine():
    """Trains in float32 and without dropout, whose random numbers depend on the build of torch."""
    with (
        mock.patch("mner.training.trainer.fastest_precision", return_value=torch.float32),
        mock.patch("torch.nn.functional.dropout", lambda tensor, *_, **__: tensor),
    ):
        yield


def write_filled(outline, path):
    """Writes a checkpoint with the header, names and shapes of `outline`, and seeded values."""
    rng = np.random.RandomState(0)  # unlike a Generator, it is the same in every numpy
    tensors = {}
    for name, shape in outline["shapes"].items():
        values = rng.uniform(-1, 1, shape) * (3 / shape[-1]) ** 0.5 if shape else 0
        tensors[f"weights/{name}"] = values + name.endswith("norm.weight")
        if name not in outline["frozen"]:
            for moment in ("exp_avg", "exp_avg_sq"):
                tensors[f"moments/{name}:{moment}"] = np.full(shape, 0.01)
            tensors[f"moments/{name}:step"] = len(outline["header"]["losses"])
    arrays = {name: np.array(values, np.float32) for name, values in tensors.items()}
    safetensors.numpy.save_file(arrays, path, {"mner": json.dumps(outline["header"])})
