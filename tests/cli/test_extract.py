import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mner import Extractor, MnerError
from mner.cli.main import app
from tests.cli.command import RECORDS, ROOT, command, mner, on_a_terminal
from tests.server.certificates import issue
from tests.server.running import running
from tests.taggers import ObservedExtractor

ENTITY_KEYS = ["start", "end", "text", "label", "score", "section", "assertion", "attributes"]


@pytest.fixture(scope="module")
def address():
    with running(ObservedExtractor()) as address:
        yield address


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Runs `mner extract` in this process, in a folder that holds `a.txt`."""
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("否认咳嗽。", "utf-8")

    def here(*arguments, status=0):
        done = CliRunner().invoke(app, ["extract", *map(str, arguments)])
        assert done.exit_code == status, done.exception
        return done

    return here


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_server_answers_as_the_process_itself_does(here):
    serve = command("serve", "--port", 0)
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            local = rows(here(RECORDS))
            address = server.stderr.readline().split()[-1]
            remote = rows(here(RECORDS, "--server", address))
        finally:
            server.kill()
    assert address.startswith("127.0.0.1:")
    assert list(local[0]) == ["id", "model", "entities", "model_version", "patient_id"]
    assert list(local[0]["entities"][0]) == [*ENTITY_KEYS, "heading"]
    for row in local:
        for entity in row["entities"]:
            entity["score"] = pytest.approx(entity["score"], abs=2e-4)
    assert remote == local


def test_a_served_model_is_chosen_by_name(here):
    extractor = Extractor.load("zh-clinical", ROOT / "tests/models/formats/1/uncalibrated")
    extractor.running = ObservedExtractor().running
    with running(extractor) as address:
        assert (
            rows(here("a.txt", "--server", address, "--model", "uncalibrated"))[0]["model"]
            == "uncalibrated"
        )
        failed = here("a.txt", "--server", address, "--model", "2", status=1)
    assert "zh-clinical, uncalibrated" in str(failed.exception)


@pytest.mark.parametrize("stage", ["sections", "assertion", "attributes", "codes"])
def test_each_stage_has_its_switch(here, stage):
    Path("terms.csv").write_text("code,name\nR05,咳嗽\n", "utf-8")
    (entity,) = rows(here("a.txt", "--terms", "terms.csv", f"--no-{stage}"))[0]["entities"]
    assert {*ENTITY_KEYS, "codes"} - set(entity) == {stage.replace("sections", "section")}


def test_own_entities_go_through_the_stages(here):
    Path("terms.csv").write_text("code,name\nX1,甲乙\n", "utf-8")
    given = [
        {"start": 2, "end": 4, "label": "disease"},
        {"start": 5, "end": 7, "label": "symptom", "score": 0.2},
    ]
    Path("a.jsonl").write_text(json.dumps({"text": "否认甲乙。咳嗽。", "entities": given}))
    (row,) = rows(here("a.jsonl", "--own-entities", "--terms", "terms.csv", "--min-score", 0.5))
    (entity,) = row["entities"]
    assert (entity["text"], entity["assertion"]["certainty"]) == ("甲乙", "absent")
    assert entity["codes"][0]["code"] == "X1"


def test_a_records_fields_reach_its_line_with_and_without_a_server(here, address):
    table = 'id,patient_id,date,metadata,text\nr,p,2024年3月5日,"{""ward"": ""7""}",咳嗽\n'
    Path("a.csv").write_text(table, "utf-8")
    fields = {"patient_id": "p", "date": "2024-03-05", "metadata": {"ward": "7"}, "text": "咳嗽"}
    for where in ([], ["--server", address]):
        (row,) = rows(here("a.csv", "--with-text", *where))
        assert row.items() >= fields.items()
    assert "text" not in rows(here("a.csv", "--server", address))[0]


def test_with_text_says_where_it_has_no_effect(here, address, caplog):
    here("a.txt", "--server", address, "--with-text", "--format", "omop")
    assert "--with-text is for jsonl" in caplog.text


def test_a_label_of_the_callers_gets_its_resource_with_and_without_a_server(here, address):
    given = [{"start": 0, "end": 7, "label": "Medication"}]
    Path("a.jsonl").write_text(json.dumps({"text": "aspirin", "entities": given}))
    for where in ([], ["--server", address]):
        (bundle,) = rows(here("a.jsonl", "--own-entities", "--format", "fhir", *where))
        assert bundle["entry"][0]["resource"]["resourceType"] == "MedicationStatement"


def test_the_last_of_several_models_counts(here):
    (row,) = rows(here("a.txt", "--model", "absent", "--model", "en-clinical", "--device", "CPU"))
    assert row["model"] == "en-clinical"


def test_each_result_meets_its_own_record_though_ids_repeat(here, address):
    lines = [f"same,{number},{'。' * (number % 7)}咳嗽\n" for number in range(1000)]
    Path("a.csv").write_text("id,patient_id,text\n" + "".join(lines), "utf-8")
    shown = here("a.csv", "--server", address, "--format", "csv").stdout
    pairs = [(row["patient_id"], row["start"]) for row in csv.DictReader(shown.splitlines())]
    assert pairs == [(str(number), str(number % 7)) for number in range(1000)]


def test_an_empty_export_is_pointed_out(here, address, caplog):
    Path("a.jsonl").touch()
    assert rows(here("a.jsonl", "--server", address)) == []
    assert "no records" in caplog.text


def test_a_suffix_chooses_no_format_and_says_so(here, address, caplog):
    here("a.txt", "--server", address, "--output", "out.csv")
    assert json.loads(Path("out.csv").read_text("utf-8"))["id"] == "a.txt"
    assert "add --format csv" in caplog.text


def test_a_protected_server_is_reached_with_its_options(here, tmp_path):
    tls = issue(tmp_path)
    Path("token").write_text("s3cret-t0ken")
    flags = ["--tls-ca", tls.ca, "--tls-cert", tls.cert, "--tls-key", tls.key]
    with running(ObservedExtractor(), tls=tls, token="s3cret-t0ken") as address:
        assert rows(here("a.txt", "--server", address, *flags, "--token-file", "token"))
        failed = here("a.txt", "--server", address, *flags, status=1)
    assert "UNAUTHENTICATED" in str(failed.exception)


@pytest.mark.parametrize(
    ("piped", "record_id"),
    [("\n咳嗽\n", "stdin"), ('\n{"id": "r", "text": "咳嗽"}', "r"), ("id,text\nr,咳嗽\n", "r")],
)
def test_standard_input_in_an_ascii_locale(address, piped, record_id):
    ascii_locale = os.environ | {"PYTHONIOENCODING": "ascii"}
    (row,) = rows(mner("extract", "-", "--server", address, input=piped, env=ascii_locale))
    assert (row["id"], row["entities"][0]["text"]) == (record_id, "咳嗽")


def test_refused_records_keep_their_place_and_set_the_exit_status(address):
    a, surrogate, b = (json.dumps({"id": name, "text": "咳嗽"}) for name in "a\ud800b")
    piped = f"{a}\nnonsense\n{surrogate}\n{b}"
    done = mner("extract", "-", "--server", address, input=piped, status=3)
    answers = [(row["id"], "error" in row) for row in rows(done)]
    assert answers == [("a", False), ("stdin:2", True), ("\ud800", True), ("b", False)]
    assert "2 of 4 records refused" in done.stderr


def test_a_terminal_gets_a_table_in_which_ids_stay_text(address, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "[red]\x1b]0;x\x07", "text": "咳嗽"}))
    shown = on_a_terminal("extract", tmp_path / "a.jsonl", "--server", address)
    assert "[red]\\x1b]0;x\\x07" in shown
    assert "symptom" in shown
    assert '"entities"' not in shown


def test_a_file_gets_json_lines_while_the_terminal_shows_progress(address, tmp_path):
    shown = on_a_terminal("extract", RECORDS, "--server", address, "--output", tmp_path / "out")
    assert "4 records" in shown
    assert (tmp_path / "out").read_text("utf-8").count('"entities"') == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.txt", "absent.txt does not exist"),
        ("a.txt --output ./a.txt", "also an input"),
        (f"{os.devnull} --terms a.txt --output a.txt", "also an input"),
        (". --format brat --output .", "also an input"),
        ("a.txt --format brat", "name it with --output"),
        ("a.txt --encoding gbkk", "unknown encoding"),
        ("a.txt --model absent", "neither a bundled model"),
        ("a.txt --server 127.0.0.1:0 --terms a.txt", "give them to mner serve"),
        ("a.txt --tls", "need --server"),
    ],
)
def test_a_mistake_names_its_cause_and_spoils_nothing(here, arguments, cause):
    error = here(*arguments.split(), status=1).exception
    assert isinstance(error, MnerError)
    assert cause in str(error)
    assert Path("a.txt").read_text("utf-8") == "否认咳嗽。"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (". > out.jsonl", "also an input"),
        ("- --output a.txt < a.txt", "also an input"),
        ("a.txt --output absent/out", "No such file"),
        ("a.txt > /dev/full", "No space left"),
    ],
)
def test_output_that_cannot_be_written_is_one_line(here, address, ending, cause):
    script = f"{shlex.join(command('extract', '--server', address))} {ending}"
    done = subprocess.run(script, shell=True, capture_output=True, text=True, timeout=120)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line) == (1, True)


def test_asking_for_a_gpu_that_is_not_there_is_one_line():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    (line,) = mner("extract", RECORDS, "--device", "cuda", env=hidden, status=1).stderr.splitlines()
    assert line.startswith("mner: cannot use the device cuda: ")


def test_listening_beyond_loopback_takes_a_flag():
    assert "--insecure" in mner("serve", "--host", "0.0.0.0", status=1, timeout=120).stderr


def imported_by(*arguments):
    profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    return {
        line.split("|")[-1].strip() for line in mner(*arguments, env=profiled).stderr.splitlines()
    }


def test_heavy_packages_are_imported_only_where_they_are_needed(address):
    assert not {"torch", "grpc"} & imported_by("--help")
    assert {"torch", "grpc"} & imported_by("extract", RECORDS, "--server", address) == {"grpc"}
    assert not {"torch", "grpc", "transformers"} & imported_by("extract", RECORDS)


def test_info_names_the_backend():
    baseline = os.environ | {"MNER_ISA": "baseline", "CUDA_VISIBLE_DEVICES": ""}
    assert json.loads(mner("info", "--json", env=baseline).stdout)["backend"] == "baseline"


@pytest.fixture(scope="module")
def demo():
    return subprocess.check_output([sys.executable, ROOT / "examples/demo.py"], encoding="utf-8")


@pytest.mark.parametrize(
    "fact",
    [
        "胸痛 +absent",
        "family_history\n.*哮喘 +someone else",
        "阿莫西林 +dose 0.5g.*J01CA04",
        "fever +absent",
        "diabetes +someone else",
        "plan\n.*ibuprofen .*dose 400 mg.*M01AE01",
    ],
)
def test_the_demo_shows_facts_in_both_languages(demo, fact):
    assert re.search(fact, demo)


def test_the_demo_prints_what_the_readme_shows(demo):
    first_record = demo.split("\n\n")[1]
    assert "发热" in first_record.partition("\n")[2]
    assert first_record in (ROOT / "README.md").read_text("utf-8")
