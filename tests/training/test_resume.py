import dataclasses

import pytest
import torch

from mner import MnerError
from mner.training import run as running
from mner.training.checkpoints import CHECKPOINT_VERSION, Checkpoint, Epoch
from tests.training.checkpoints.runs import CHECKPOINTS
from tests.training.runs import prepared


class KilledError(Exception):
    pass


def killed_at(run, model, epochs_done):
    def kill(step):
        if isinstance(step, float) and step >= epochs_done:
            raise KilledError

    with pytest.raises(KilledError):
        run.fit(model, kill)


@pytest.mark.parametrize("name", ["abs-hdl", "textcnn-bisru-attention"])
def test_a_run_killed_twice_ends_with_the_same_weights(monkeypatch, tmp_path, encoder, name):
    def started(folder):
        return prepared(tmp_path / folder, encoder, "training.epochs=3", name=name)

    run, whole = started("whole")
    run.fit(whole)
    killed_at(*started("killed"), 1.5)  # loses half an epoch
    monkeypatch.setattr(running, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    killed_at(*started("killed"), 2.4)  # loses nothing
    steps = []
    run, resumed = started("killed")
    run.fit(resumed, steps.append)
    assert steps[0] > 2.4
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert not (tmp_path / "killed/checkpoint.safetensors").exists()


def test_another_command_does_not_take_over_a_checkpoint(tmp_path, encoder):
    killed_at(*prepared(tmp_path, encoder, "training.epochs=2"), 1.1)
    run, model = prepared(tmp_path, encoder, "training.epochs=1")
    with pytest.raises(MnerError, match=r"differs in training\.epochs"):
        run.fit(model)
    run, model = prepared(tmp_path, encoder, "training.epochs=2")
    with pytest.raises(MnerError, match="differs in the data"):
        dataclasses.replace(run, train=run.train[1:]).fit(model)
    assert run.fit(model, afresh=True)


def test_a_setting_that_is_newer_than_a_checkpoint_must_keep_its_default(tmp_path, encoder):
    killed_at(*prepared(tmp_path, encoder, "training.epochs=2"), 1.1)
    saved = Checkpoint.load(tmp_path / "checkpoint.safetensors")
    del saved.run["training.layer_decay"]
    saved.save(tmp_path / "checkpoint.safetensors")
    run, model = prepared(tmp_path, encoder, "training.epochs=2", "training.layer_decay=0.5")
    with pytest.raises(MnerError, match=r"differs in training\.layer_decay"):
        run.fit(model)
    run, model = prepared(tmp_path, encoder, "training.epochs=2")
    assert run.fit(model)


@pytest.mark.parametrize("version", range(1, CHECKPOINT_VERSION + 1))
def test_every_released_checkpoint_opens_whole(version):
    saved = Checkpoint.load(CHECKPOINTS / f"{version}.safetensors")
    assert saved.run == {"architecture": "abs-hdl", "training.epochs": 3}
    assert (saved.progress.history, saved.progress.losses) == ([Epoch(1, 0.5, 0.25)], [0.4, 0.3])
    groups = [saved.weights, saved.best_weights, saved.moments]
    assert [{name: each.tolist() for name, each in group.items()} for group in groups] == [
        {"heads.mentions.emit.bias": [1, 2]},
        {"heads.mentions.emit.bias": [3, 4]},
        {"heads.mentions.emit.bias:exp_avg": [5, 6]},
    ]
    assert saved.model_files == ({} if version == 1 else {"lexicon.json": b'["ct"]'})


def test_a_cut_checkpoint_is_one_clear_line(tmp_path):
    (tmp_path / "cut").write_bytes((CHECKPOINTS / "1.safetensors").read_bytes()[:-3])
    with pytest.raises(MnerError, match="is damaged; --overwrite"):
        Checkpoint.load(tmp_path / "cut")
