import dataclasses
import json

import pytest
from transformers import BertConfig, BertModel

from tests.cli.command import mner, on_a_terminal
from tests.taggers import tiny_tokenizer
from tests.training.corpus import documents


@pytest.fixture
def data(tmp_path):
    for name, seed in (("train", 0), ("dev", 1)):
        rows = [
            {"text": each.text, "entities": list(map(dataclasses.asdict, each.spans))}
            for each in documents(40, seed)
        ]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    return ["--train", tmp_path / "train", "--dev", tmp_path / "dev"]


def test_from_annotations_to_a_model_that_extracts(data, tmp_path):
    model = tmp_path / "ward"
    shown = on_a_terminal("train", "abs-hdl", *data, "--output", model, "--epochs", 4)
    assert "of 4 epochs" in shown
    assert "| remedy" in (model / "README.md").read_text("utf-8")

    report = json.loads(mner("evaluate", "--model", model, "--data", data[3], "--json").stdout)
    assert 0.9 < report["f1"] <= 1
    assert set(report["labels"]) == {"organ", "remedy"}

    row = json.loads(mner("extract", "-", "--model", model, input="口服青霉素后好转。").stdout)
    assert row["model"] == "ward"
    assert [(each["text"], each["label"]) for each in row["entities"]] == [("青霉素", "remedy")]


def test_a_bert_can_be_the_encoder_and_is_not_needed_afterwards(data, tmp_path):
    tokenizer = tiny_tokenizer("".join(each.text for each in documents(40)).lower())
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    for part in (tokenizer, BertModel(BertConfig(vocab_size=len(tokenizer), **sizes))):
        part.save_pretrained(tmp_path / "bert")
    model = tmp_path / "ward"
    mner(
        "train", "abs-hdl", *data, "--output", model, "--epochs", 6, "--encoder", tmp_path / "bert"
    )
    (tmp_path / "bert").rename(tmp_path / "gone")
    assert (
        json.loads(mner("evaluate", "--model", model, "--data", data[3], "--json").stdout)["f1"]
        > 0.9
    )


def test_a_folder_of_other_files_is_not_written_over(data, tmp_path):
    assert (
        "holds other files"
        in mner("train", "abs-hdl", *data, "--output", tmp_path, status=1).stderr
    )
