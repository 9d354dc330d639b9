import dataclasses
import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from transformers import BertConfig, BertModel

from mner import MnerError
from mner.models.storage import load_model
from mner.spans import Span
from mner.training.metrics import evaluate
from mner.training.run import Run
from tests.cli.command import in_process, on_a_terminal
from tests.models.saved import FORMATS, change_config
from tests.taggers import tiny_tokenizer
from tests.training.checkpoints.runs import CHECKPOINTS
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

    report = json.loads(in_process("evaluate", "--model", model, "--data", data[3], "--json"))
    assert 0.9 < report["f1"] <= 1
    assert set(report["labels"]) == {"organ", "remedy"}

    (tmp_path / "note.txt").write_text("口服青霉素后好转。", "utf-8")
    row = json.loads(in_process("extract", tmp_path / "note.txt", "--model", model))
    assert row["model"] == "ward"
    assert [(each["text"], each["label"]) for each in row["entities"]] == [("青霉素", "remedy")]


def test_denormals_are_flushed_while_training_and_only_then(data, tmp_path, monkeypatch):
    def denormal():
        return (torch.tensor(1e-30) * 1e-10).item()

    seen = []
    monkeypatch.setattr(Run, "fit", lambda *_, **__: seen.append(denormal()))
    in_process("train", "abs-hdl", *data, "--output", tmp_path / "ward")
    assert seen == [0]
    assert denormal() > 0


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
    job = ["--output", model, "--epochs", 6, "--encoder", tmp_path / "bert"]
    in_process("train", "abs-hdl", *data, *job)
    (tmp_path / "bert").rename(tmp_path / "gone")
    assert evaluate(load_model(model), documents(20, seed=2)).micro.f1 > 0.9


def test_a_folder_of_other_files_is_not_written_over(data, tmp_path):
    with pytest.raises(MnerError, match="holds other files"):
        in_process("train", "abs-hdl", *data, "--output", tmp_path)


def test_a_bundled_model_is_fine_tuned_on_new_labels(data, tmp_path):
    model = tmp_path / "ward"
    in_process("train", "abs-hdl", *data, "--output", model, "--init", "zh-clinical", "--epochs", 3)
    assert "fine-tuned from zh-clinical" in (model / "README.md").read_text("utf-8")
    assert evaluate(load_model(model), documents(20, seed=2)).micro.f1 > 0.9


def read_config(folder):
    return json.loads((folder / "config.json").read_bytes())


@pytest.mark.parametrize(
    ("language", "change", "kinds"),
    [
        ("zh", "kinds.organ=anatomy", {"organ": "anatomy", "药物": "drug"}),
        ("zh", "kinds.药物=procedure", {"organ": "anatomy", "药物": "procedure"}),
        ("en", "kinds.test=imaging", {"test": "imaging", "drug": "drug"}),
    ],
)
def test_the_config_gets_the_language_and_the_kinds(tmp_path, language, change, kinds):
    corpus = CHECKPOINTS / f"1/{language}.jsonl"
    job = ["--train", corpus, "--dev", corpus, "--output", tmp_path, "--epochs", 1]
    source = FORMATS / "1/abs-hdl" if language == "zh" else "bundled"
    in_process("train", "abs-hdl", *job, "--encoder", source, "--lexicon", source, "--set", change)
    assert read_config(tmp_path)["language"] == language
    assert kinds.items() <= read_config(tmp_path)["kinds"].items()


def test_a_kind_for_a_label_that_the_data_lacks_names_the_right_one(data, tmp_path):
    job = ["--init", FORMATS / "1/abs-hdl", "--output", tmp_path / "ward"]
    with pytest.raises(MnerError, match=r"kinds\.Remedies .*did you mean remedy"):
        in_process("train", "abs-hdl", *data, *job, "--set", "kinds.Remedies=drug")


def test_fine_tuning_keeps_the_kinds_and_says_which_heads_it_leaves_out(data, tmp_path, caplog):
    saved = shutil.copytree(FORMATS / "2/two-heads", tmp_path / "saved")
    change_config(
        saved, kinds={"organ": "imaging", "药物": "test"}, label_aliases={"remedy": "药物"}
    )
    model = tmp_path / "ward"
    job = ["--init", saved, "--output", model, "--set", "fine_tuning.rehearsal=false"]
    in_process("train", "abs-hdl", *data, *job, "--epochs", 1)
    assert read_config(model)["kinds"] == {"organ": "imaging", "remedy": "test"}
    assert list(read_config(model)["heads"]) == ["mentions"]
    assert "cannot train: attributes" in caplog.text


def test_a_student_gets_its_teachers_kinds(data, tmp_path):
    teacher = shutil.copytree(FORMATS / "2/two-heads", tmp_path / "teacher")
    change_config(teacher, kinds={"organ": "imaging", "药物": "test"})
    (tmp_path / "note.txt").write_text("检查见左肺正常，予布洛芬治疗。" * 9, "utf-8")
    job = ["--dev", data[3], "--output", tmp_path / "small", "--init", FORMATS / "1/abs-hdl"]
    in_process("distill", tmp_path / "note.txt", "--teacher", teacher, *job, "--epochs", 1)
    assert read_config(tmp_path / "small")["kinds"] == {"organ": "imaging", "药物": "test"}


def test_a_student_learns_its_teachers_labels_from_plain_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [each.text for each in documents(60)]
    rows = [json.dumps({"id": str(index), "text": text}) for index, text in enumerate(texts)]
    (tmp_path / "records.jsonl").write_text("\n".join(rows))
    dev = {"text": "口服布洛芬后好转。", "entities": [{"start": 2, "end": 5, "label": "drug"}]}
    (tmp_path / "dev.jsonl").write_text(json.dumps(dev))
    job = ["--teacher", "zh-clinical", "--dev", "dev.jsonl", "--output", "small", "--epochs", 4]
    in_process("distill", "records.jsonl", *job, "--recipe", "textcnn-bisru-attention")
    [found] = load_model(tmp_path / "small").tag(["口服青霉素后好转。"])
    assert found == {"mentions": [Span(2, 5, "drug")]}
    assert "model-labelled by zh-clinical" in (tmp_path / "small/README.md").read_text("utf-8")


def test_two_processes_learn_what_one_does(data, tmp_path):
    """Dropout is drawn in each process, so it is off here."""
    job = ["train", "textcnn-bisru-attention", *data, "--epochs", 2, "--set", "model.dropout=0"]
    in_process(*job, "--output", tmp_path / "one")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "mner"]
    done = subprocess.run(
        [*torchrun, *map(str, job), "--output", tmp_path / "two"],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
    )
    assert done.stdout.count("Saved the best epoch") == 1, done.stderr
    one, two = (
        [epoch["loss"] for epoch in json.loads((tmp_path / name / "history.json").read_bytes())]
        for name in ("one", "two")
    )
    assert two == pytest.approx(one, rel=0.05)
