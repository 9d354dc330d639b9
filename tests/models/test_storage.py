import json
import shutil
import subprocess
import sys

import pytest
import torch

import mner
from mner.loading import load_tagger
from mner.models.catalogue import fingerprint, locate
from mner.models.config import FORMAT_VERSION
from mner.models.settings import ARCHITECTURES
from mner.models.storage import load_model, save_model
from mner.text.tokens import tokenize
from tests.models.saved import FORMATS, change_config

RELEASED = sorted(str(each.parent.relative_to(FORMATS)) for each in FORMATS.glob("*/*/config.json"))


@pytest.fixture(params=["1/uncalibrated", "2/two-heads"])
def folder(request, tmp_path):
    return shutil.copytree(FORMATS / request.param, tmp_path / "copy")


def emissions(model, text):
    return model.emissions([tokenize(text, model.featurizer.lowercase)[0]])["mentions"].detach()


def test_every_version_and_architecture_has_a_saved_model():
    assert {name.split("/")[0] for name in RELEASED} == {str(n + 1) for n in range(FORMAT_VERSION)}
    assert {f"1/{architecture}" for architecture in ARCHITECTURES} <= set(RELEASED)


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", RELEASED)
def test_every_released_format_still_gives_its_answers(name, is_saved_again, monkeypatch, tmp_path):
    monkeypatch.setenv("MNER_PRECISION", "fp32")
    folder = FORMATS / name
    expected = json.loads((folder / "expected.json").read_bytes())
    if is_saved_again:
        save_model(load_model(folder), folder := tmp_path)
    actual = emissions(load_model(folder), expected["text"])
    torch.testing.assert_close(actual, torch.tensor(expected["emissions"]), atol=1e-3, rtol=0)
    [found] = load_tagger(folder, "cpu").tag([expected["text"]])
    spans = {head: [[s.start, s.end, s.label] for s in each] for head, each in found.items()}
    assert spans == {"mentions": expected["spans"], **expected.get("other_heads", {})}
    if "scores" in expected:
        scores = [span.score for span in found["mentions"]]
        assert scores == pytest.approx(expected["scores"], abs=1e-3)


@pytest.mark.parametrize(
    ("folder", "language", "kinds"),
    [
        (FORMATS / "1/abs-hdl", "zh", {"organ": "anatomy", "药物": "drug"}),
        (FORMATS / "1/textcnn-bisru-attention", "zh", {"organ": "anatomy", "药物": "drug"}),
        (FORMATS / "1/bilstm-biaffine", "en", {"drug": "drug", "test": "test"}),
        (locate("zh-clinical"), "zh", {"lab_test": "test", "imaging": "imaging"}),
        (locate("en-clinical"), "en", {"symptom": "symptom", "procedure": "procedure"}),
    ],
)
def test_a_model_has_a_language_and_kinds_whatever_its_folder_is_called(
    folder, language, kinds, tmp_path
):
    tagger = load_tagger(shutil.copytree(folder, tmp_path / "ward"), "cpu")
    assert tagger.language == language
    assert kinds.items() <= tagger.kinds.items()


def test_the_config_decides_the_language_and_the_kinds_and_the_heads_their_order(tmp_path):
    folder = shutil.copytree(FORMATS / "2/two-heads", tmp_path / "ward")
    change_config(folder, language="en", kinds={"药物": "test", "organ": "unknown"})
    tagger = load_tagger(folder, "cpu")
    assert tagger.language == "en"
    assert list(tagger.kinds.items()) == [("organ", "unknown"), ("药物", "test")]


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"langauge": "zh"}, "try language"),
        ({"language": "Chinese"}, "language must be one of"),
        ({"kinds": {"organ": "anatomy", "药物": "drugs"}}, "kinds.药物 .*did you mean drug"),
        ({"kinds": {"organ": "anatomy"}}, "kinds must name each label"),
        ({"heads": {}}, "heads must include mentions"),
        ({"heads": {"mentions": {}}}, "heads.mentions: .*labels"),
        ({"settings": {"windwo": 64}}, "try settings.window"),
        ({"encoder": None}, "encoder does not suit"),
    ],
)
def test_a_slip_in_a_config_names_the_remedy(changes, remedy, tmp_path):
    folder = shutil.copytree(FORMATS / "2/two-heads", tmp_path / "ward")
    change_config(folder, **changes)
    with pytest.raises(mner.MnerError, match=f"config.json in .*ward is not valid: .*{remedy}"):
        load_model(folder)


def test_a_config_and_its_features_need_no_torch():
    program = f"""
import pathlib, sys
from mner.models.config import parse_model_files, read_model_files
from mner.text.tokens import tokenize
folder = pathlib.Path({str(FORMATS / "1/abs-hdl")!r})
config, featurizer = parse_model_files(read_model_files(folder), folder)
[features] = featurizer.batches([tokenize("\\u5de6\\u80ba")[0]], 99)
print(config.language, len(features.pieces.ids), features.words.lengths, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"zh 4 [2] False\n"


def test_saving_and_loading_changes_nothing(folder, tmp_path):
    model = load_model(folder)
    model.head("mentions").emit.bias.data += 1
    save_model(model, tmp_path / "again")
    again = load_model(tmp_path / "again")
    assert torch.equal(emissions(again, "肺炎 ct"), emissions(model, "肺炎 ct"))
    assert again.config == model.config
    assert (
        again.config.label_aliases
        == json.loads((folder / "config.json").read_bytes())["label_aliases"]
        != {}
    )
    assert fingerprint(tmp_path / "again") != fingerprint(folder)


@pytest.mark.parametrize(
    "name", ["config.json", "weights.safetensors", "tokenizer.json", "lexicon.json"]
)
def test_a_cut_file_is_one_clear_line(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(mner.MnerError, match=r"is damaged[^\n]*$"):
        mner.Extractor.load(folder)


@pytest.mark.parametrize("name", ["weights.safetensors", "tokenizer.json", "lexicon.json"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(mner.MnerError, match=f"is damaged .*{name}"):
        load_model(folder)


def test_a_later_format_asks_for_a_later_release(folder):
    change_config(folder, format_version=FORMAT_VERSION + 1)
    with pytest.raises(mner.MnerError, match="needs a newer mner"):
        mner.Extractor.load(folder)


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(mner.MnerError, match="zh-clinical"):
        locate("zh-clinicl")
