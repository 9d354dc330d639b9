import json
import os

import pytest

from tests.cli.command import in_process, mner

ANNOTATIONS = [
    "disease 0 4\t左肺腺癌",
    "anatomy 0 2\t左肺",
    "anatomy 5 6;8 9\t左 眼",
    "drug 10 12\t阿司",
    "test 13 15\tHb",
    "test 18 20\t 高",
    "test 21 23\t血糖",
    "test 21 23\t血糖",
    "test 22 24\t糖值",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "note.txt").write_text("左肺腺癌，左、右眼，服药，HbA1c 高，血糖值", "utf-8")
    lines = [f"T{number}\t{line}\n" for number, line in enumerate(ANNOTATIONS, start=1)]
    (tmp_path / "note.ann").write_text("".join(lines), "utf-8")
    return tmp_path


def test_entities_are_counted_as_in_the_file_and_each_flaw_is_located(folder):
    result = json.loads(in_process("corpus", "check", folder, "--json"))
    findings = result.pop("findings")
    assert result == {
        "documents": 1,
        "characters": 24,
        "entities": 9,
        "labels": {"test": 5, "anatomy": 2, "disease": 1, "drug": 1},
        "nested": 2,
        "discontinuous": 1,
        "misaligned": 3,
        "mistagged": 0,
        "duplicate": 1,
    }
    assert [(each["origin"].split(":")[-1], each["cause"]) for each in findings] == [
        ("2", "lies in disease [0, 4)"),
        ("3", "has 2 fragments"),
        ("4", "quotes other text than its offsets hold"),
        ("5", "cuts a word or number"),
        ("6", "begins or ends with white space"),
        ("8", "is stated again"),
        ("9", "overlaps test [21, 23)"),
    ]


def test_the_listing_gives_lines_and_no_text_and_needs_no_torch(tmp_path):
    file = tmp_path / "tags.txt"
    file.write_text("好 O\n\n有 O\n肺 I-x\n炎 I-x\n", "utf-8")
    done = mner("corpus", "check", file, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.startswith(f"{file}:4: mistagged: x [1, 3) lacks")
    assert " 2 documents" in done.stdout
    assert "肺" not in done.stdout
    assert " mner.training.audit" in done.stderr
    assert " torch" not in done.stderr


def test_a_doubtful_unit_is_a_warning_that_the_option_answers(tmp_path, caplog):
    file = tmp_path / "admin.jsonl"
    file.write_text('{"text":"患者𬌗面龋坏，伴发热三天。","label":[[9,11,"symptom"]]}', "utf-8")
    in_process("corpus", "check", file, "--offset-unit", "UTF16")
    assert not caplog.text
    assert json.loads(in_process("corpus", "check", file, "--json"))["entities"] == 1
    assert "admin.jsonl:1: the file does not settle" in caplog.text


def test_it_says_what_training_would_refuse(tmp_path, caplog):
    entities = [{"start": 2, "end": 4, "label": "symptom", "text": "发热"}]
    (tmp_path / "a.json").write_text(json.dumps({"text": "伴发热三天", "entities": entities}))
    in_process("corpus", "check", tmp_path)
    assert "would be refused: 1 of 1 gold spans seem to be shifted by +1" in caplog.text
