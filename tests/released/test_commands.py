"""Every released flag is still there with the same meaning, and real runs give the same fields.

`conftest.py` runs `mner serve`, and tests/cluster runs `mner batch`.
"""

import json
import math
from pathlib import Path

import pytest
from typer.testing import CliRunner

import mner
from mner.cli.main import app
from tests.released.interface import describe_commands, read_released

RELEASED = read_released()["commands"]
NOTE = {
    "id": "r1",
    "text": "诊断：查毋肺炎。予阿莫西林0.5g口服。",
    "entities": [
        {"start": 5, "end": 7, "label": "disease"},
        {"start": 9, "end": 13, "label": "drug", "score": 0.5},
    ],
}
READ_NOTES = ["notes.jsonl", "--encoding", "gb18030"]


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.jsonl").write_text(json.dumps(NOTE, ensure_ascii=False), "gb18030")


def run(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done.stdout


def check_accepts_as_much(old, new):
    """A parameter may accept more than it did, but never less."""
    name = old["flags"] or "the argument"
    assert set(old["flags"]) <= set(new["flags"]), name
    assert (new["takes_value"], new["default"]) == (old["takes_value"], old["default"]), name
    assert new["required"] <= old["required"], name
    assert new["repeats"] >= old["repeats"], name
    assert new["ignores_case"] >= old["ignores_case"], name
    assert new["number"] in (old["number"], old["number"] and "float"), name
    assert bool(new["choices"]) == bool(old["choices"]), name
    assert set(old["choices"]) <= set(new["choices"]), name
    (old_min, old_max), (new_min, new_max) = limits(old), limits(new)
    assert new_min <= old_min <= old_max <= new_max, name


def limits(parameter):
    low, high = parameter["min"], parameter["max"]
    return -math.inf if low is None else low, math.inf if high is None else high


@pytest.mark.parametrize("command", RELEASED)
def test_a_command_keeps_its_parameters(command):
    today = describe_commands()[command]
    for old in RELEASED[command]:
        flag = old["flags"][:1]  # none for the argument, of which no command had two
        matches = [new for new in today if (flag[0] in new["flags"] if flag else not new["flags"])]
        assert matches, f"{flag or 'the argument'} is gone"
        check_accepts_as_much(old, matches[0])
        today.remove(matches[0])
    assert not [new["flags"] for new in today if new["required"]], "these are new and required"


def check_facts(line):
    result = json.loads(line)
    disease, drug = result["entities"]
    assert (result["id"], result["model"]) == ("r1", "")
    expected = {"start": 5, "end": 7, "text": "肺炎", "label": "disease", "section": "diagnosis"}
    assert expected.items() <= disease.items()
    said = {"certainty": "absent", "experiencer": "patient", "temporality": "current"}
    assert said.items() <= disease["assertion"].items()
    assert disease["assertion"]["cues"] == [{"start": 3, "end": 5}]
    code = {"system": "ICD-10", "code": "J18.9", "display": "肺炎", "score": 1}
    assert code.items() <= disease["codes"][0].items()
    dose = {"kind": "dose", "start": 13, "end": 17, "text": "0.5g", "value": 0.5, "unit": "g"}
    assert dose.items() <= drug["attributes"][0].items()
    assert drug["score"] == 0.5


def test_extract(files):
    command = ["extract", *READ_NOTES, "--model", "zh-clinical", "--device", "CPU"]
    assert "阿莫西林" in [each["text"] for each in json.loads(run(*command))["entities"]]

    command += ["--own-entities", "--terms", files.terms, "--cues", files.cues]
    run(*command, "--output", "out.jsonl")
    check_facts(Path("out.jsonl").read_text("utf-8"))

    skips = ["--no-sections", "--no-assertion", "--no-attributes", "--no-codes"]
    (entity,) = json.loads(run(*command, *skips, "--min-score", 0.6))["entities"]
    assert not entity.keys() & {"section", "assertion", "attributes", "codes"}


def test_extract_through_a_secure_server(files, secure_address):
    flags = ["--tls", "--tls-ca", files.ca, "--tls-cert", files.cert, "--tls-key", files.key]
    flags += ["--token-file", files.token, "--reconnect-seconds", 30]
    check_facts(run("extract", *READ_NOTES, "--own-entities", "--server", secure_address, *flags))


@pytest.mark.parametrize("name", ["table", "jsonl", "CSV", "brat", "fhir", "omop", "html"])
def test_extract_writes_each_format(name, address):
    flags = ["--own-entities", "--server", address, "--format", name, "--output", "out"]
    run("extract", *READ_NOTES, *flags)
    output = Path("out")
    files = output.iterdir() if output.is_dir() else [output]
    assert "阿莫西林" in "".join(file.read_text("utf-8") for file in files)


def test_new_csv_columns_go_last(address):
    table = run("extract", *READ_NOTES, "--own-entities", "--server", address, "--format", "csv")
    assert table.removeprefix("\ufeff").startswith(
        "id,patient_id,model,start,end,text,label,score,section,certainty,experiencer,temporality,"
        "cues,dose,frequency,route,duration,value,comparator,number,low,high,unit,"
        "code_system,code,code_display,code_score,error"
    )


def test_exit_statuses(address):
    Path("bad.jsonl").write_text('{"id": "r1"}\n{"id": "r2", "text": ""}\n')
    bad, good = map(
        json.loads, run("extract", "bad.jsonl", "--server", address, status=3).splitlines()
    )
    assert (bad["error"]["code"], good["entities"]) == ("INVALID_RECORD", [])
    run("extract", "--no-such-flag", status=2)


def test_train_distill_and_evaluate():
    shared = ["--dev", "notes.jsonl", "--train", "notes.jsonl", "--epochs", 1, "--overwrite"]
    shared += ["--set", "model.dropout=0", "--device", "cpu"]
    recipe = "textcnn-bisru-attention"
    flags = ["--patience", 1, "--seed", 7, "--encoding", "gb18030", "--output", "ward"]
    run("train", recipe, *shared, *flags)
    flags = ["--teacher", "ward", "--init", "ward", "--recipe", recipe, "--output", "student"]
    run("distill", *READ_NOTES, *shared, *flags)
    assert mner.Extractor.load("student").list_models()[0].name == "student"

    flags = ["--model", "ward", "--labels", "drug", "--reliability", "--report", "report.html"]
    scores = json.loads(run("evaluate", "--data", *READ_NOTES, *flags, "--json", "--device", "cpu"))
    assert {"precision", "recall", "f1", "overlap", "character", "reliability"} <= scores.keys()
    assert list(scores["labels"]) == ["drug"]
    assert "drug" in Path("report.html").read_text("utf-8")


def test_corpus_check_info_and_version():
    counts = json.loads(run("corpus", "check", *READ_NOTES, "--json"))
    assert (counts["documents"], counts["labels"]) == (1, {"disease": 1, "drug": 1})
    facts = json.loads(run("info", "--json"))
    assert {
        "version",
        "backend",
        "backends",
        "precision",
        "cuda",
        "cpus",
        "python",
        "torch",
    } <= facts.keys()
    assert {"zh-clinical", "en-clinical"} <= set(facts["models"])
    assert run("--version") == f"mner {mner.__version__}\n"
