import json
import shutil
from pathlib import Path

import pytest
import torch

import mner
from mner.models.catalogue import fingerprint, locate
from mner.models.storage import FORMAT_VERSION, load_model, save_model
from mner.text.tokens import tokenize

# A tiny model with random weights for each format that has been released, and what it answered.
FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMATS / str(FORMAT_VERSION), tmp_path / "copy")


def emissions(model, text):
    return model.emissions([tokenize(text)[0]]).detach()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_still_gives_its_answers(version, monkeypatch):
    monkeypatch.setenv("MNER_PRECISION", "fp32")
    expected = json.loads((FORMATS / f"{version}/expected.json").read_bytes())
    model = load_model(FORMATS / str(version))
    model.prepare_for_serving()
    actual = emissions(model, expected["text"])
    torch.testing.assert_close(actual, torch.tensor(expected["emissions"]), atol=1e-3, rtol=0)
    assert [list(span[:3]) for span in model.tag([expected["text"]])[0]] == expected["spans"]


def test_saving_and_loading_changes_nothing(folder, tmp_path):
    model = load_model(folder)
    model.emit.bias.data += 1
    save_model(model, tmp_path / "again")
    again = load_model(tmp_path / "again")
    assert torch.equal(emissions(again, "肺炎 ct"), emissions(model, "肺炎 ct"))
    assert (again.labels, again.label_aliases) == (model.labels, {"疾病": "disease"})
    assert fingerprint(tmp_path / "again") != fingerprint(folder)


@pytest.mark.parametrize(
    "name", ["config.json", "weights.safetensors", "tokenizer.json", "lexicon.json"]
)
def test_a_cut_file_is_one_clear_line(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(mner.MnerError, match=r"is damaged[^\n]*$"):
        mner.Extractor.load(folder)


def test_a_later_format_asks_for_a_later_release(folder):
    config = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(mner.MnerError, match="needs a newer mner"):
        mner.Extractor.load(folder)


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(mner.MnerError, match="zh-clinical"):
        locate("zh-clinicl")
