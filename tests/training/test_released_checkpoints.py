"""A run resumes whatever has happened to the models that it began from."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from mner import MnerError
from mner.models import catalogue
from mner.models.storage import load_model
from mner.text.tokens import tokenize
from mner.training import run as running
from mner.training.checkpoints import Checkpoint
from tests.cli.command import in_process
from tests.models.saved import FORMATS
from tests.training.checkpoints.runs import (
    CHECKPOINTS,
    RUNS,
    TEXTS,
    prepare,
    same_on_every_machine,
    write_filled,
)

CHECKPOINT = Path("ward/checkpoint.safetensors")


@pytest.fixture(autouse=True)
def bundle(tmp_path, monkeypatch):
    """Replaces the bundled models with tiny ones, and returns a function that does so again."""

    def replace_models(chinese, english):
        shutil.rmtree("bundled", ignore_errors=True)
        shutil.copytree(FORMATS / chinese, "bundled/zh-clinical")
        shutil.copytree(FORMATS / english, "bundled/en-clinical")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "_BUNDLED", tmp_path / "bundled")
    replace_models("2/two-heads", "1/bilstm-biaffine")
    with same_on_every_machine():
        yield replace_models


def stop_at_the_first_checkpoint(arguments, monkeypatch):
    save = Checkpoint.save

    def save_and_stop(checkpoint, path):
        save(checkpoint, path)
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(running, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(InterruptedError):
            in_process(*arguments)


def place_released_checkpoint(name):
    expected = json.loads((CHECKPOINTS / f"1/{name}.json").read_bytes())
    if name == "tiny":
        shutil.copy(CHECKPOINTS / "1/tiny.safetensors", CHECKPOINT)
    else:
        write_filled(expected["outline"], CHECKPOINT)
    return expected


@pytest.mark.parametrize(
    ("name", "is_stopped_again"), [*((name, False) for name in RUNS), ("init-zh", True)]
)
def test_a_run_of_the_first_release_ends_as_it_did_there(name, is_stopped_again, monkeypatch):
    arguments = prepare(name, Path())
    expected = place_released_checkpoint(name)
    if is_stopped_again:
        stop_at_the_first_checkpoint(arguments, monkeypatch)
    in_process(*arguments)

    model, language = load_model(Path("ward")), RUNS[name][0]
    losses = [epoch["loss"] for epoch in json.loads(Path("ward/history.json").read_bytes())]
    assert losses == pytest.approx(expected["losses"], abs=1e-4)
    assert list(model.config.labels) == expected["labels"]
    assert model.config.label_aliases == expected["label_aliases"]
    assert model.config.language == language
    emissions = model.emissions([tokenize(TEXTS[language])[0]])["mentions"]
    torch.testing.assert_close(emissions, torch.tensor(expected["emissions"]), atol=5e-3, rtol=0)


def test_overwrite_starts_from_the_bundled_model_of_today():
    arguments = prepare("init-zh", Path())
    place_released_checkpoint("init-zh")
    in_process(*arguments, "--overwrite")
    assert load_model(Path("ward")).config.encoder.width == 8


@pytest.mark.parametrize("name", ["tiny", "init-zh", "bundled-zh"])
def test_a_new_checkpoint_needs_nothing_that_its_run_began_from(name, bundle, monkeypatch):
    arguments = prepare(name, Path())
    in_process(*arguments, "--output", "unbroken")
    stop_at_the_first_checkpoint(arguments, monkeypatch)
    bundle("1/textcnn-bisru-attention", "1/abs-hdl")
    shutil.rmtree("saved")
    with pytest.raises(MnerError, match=r"differs in training\.seed"):
        in_process(*arguments, "--seed", 1)
    in_process(*arguments)
    assert catalogue.fingerprint(Path("ward")) == catalogue.fingerprint(Path("unbroken"))
