"""Stops each run, resumes it and records how it ends. It runs only on commit 7ba2846."""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import safetensors

from mner.cli.main import app
from mner.models.storage import load_model
from mner.text.tokens import tokenize
from mner.training.checkpoints import Checkpoint

# That commit has a `tests` package of its own, so this folder is imported directly.
sys.path.append(str(Path(__file__).parent))

from runs import CHECKPOINTS, RUNS, TEXTS, prepare, same_on_every_machine, write_filled

CHECKPOINT = Path("ward/checkpoint.safetensors")


def run_until(arguments, epochs_done):
    """Runs the command, and stops it at a checkpoint five steps after that many epochs."""
    save = Checkpoint.save

    def save_and_stop(checkpoint, path):
        progress = checkpoint.progress
        if (len(progress.history), len(progress.losses)) == (epochs_done, 5):
            save(checkpoint, path)
            raise InterruptedError

    with (
        mock.patch("mner.training.run._SECONDS_BETWEEN_CHECKPOINTS", -1),
        mock.patch.object(Checkpoint, "save", save_and_stop),
        contextlib.suppress(InterruptedError),
    ):
        app(arguments, standalone_mode=False)


def outline_of(path):
    saved = Checkpoint.load(path)
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["mner"])
    return {
        "header": header,
        "shapes": {name: list(tensor.shape) for name, tensor in saved.weights.items()},
        "frozen": [name for name in saved.weights if f"{name}:step" not in saved.moments],
    }


def write_run(name):
    arguments = prepare(name, Path())
    run_until(arguments, epochs_done=1 if name == "tiny" else 0)
    record = {}
    if name == "tiny":
        shutil.copy(CHECKPOINT, CHECKPOINTS / "1/tiny.safetensors")
    else:
        record["outline"] = outline_of(CHECKPOINT)
        write_filled(record["outline"], CHECKPOINT)
    app(arguments, standalone_mode=False)
    model = load_model(Path("ward"))
    emissions = model.emissions([tokenize(TEXTS[RUNS[name][0]])[0]])
    record |= {
        "losses": [epoch["loss"] for epoch in json.loads(Path("ward/history.json").read_bytes())],
        "labels": model.labels,
        "label_aliases": model.label_aliases,
        "emissions": [[round(value, 4) for value in row] for row in emissions.tolist()],
    }
    (CHECKPOINTS / f"1/{name}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    for run_name in RUNS:
        scratch = tempfile.TemporaryDirectory()
        with scratch as folder, contextlib.chdir(folder), same_on_every_machine():
            write_run(run_name)
