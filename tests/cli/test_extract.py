import json
import os
import subprocess
import sys

import pytest

from tests.cli.command import RECORDS, ROOT, command, mner, on_a_terminal


@pytest.fixture(scope="module")
def address():
    small = ROOT / "tests/models/formats/1"
    serve = command("serve", "--port", 0, "--model", "zh-clinical", "--model", small)
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        yield server.stderr.readline().split()[-1]
        server.terminate()
        assert server.stderr.read() == ""
    assert server.returncode == 0


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_server_binds_loopback_and_answers_as_the_process_itself_does(address):
    local = rows(mner("extract", RECORDS))
    remote = rows(mner("extract", RECORDS, "--server", address))
    assert address.startswith("127.0.0.1:")
    assert list(local[0]) == ["id", "model", "entities"]
    assert list(local[0]["entities"][0]) == ["start", "end", "text", "label", "score"]
    for row in local:
        for entity in row["entities"]:
            entity["score"] = pytest.approx(entity["score"], abs=2e-4)
    assert remote == local


def test_a_served_model_is_chosen_by_name(address):
    assert rows(mner("extract", RECORDS, "--server", address, "--model", "1"))[0]["model"] == "1"
    assert (
        "zh-clinical, 1"
        in mner("extract", RECORDS, "--server", address, "--model", "2", status=1).stderr
    )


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
    assert "3 records" in shown
    assert (tmp_path / "out").read_text("utf-8").count('"entities"') == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["extract", "absent.txt"], "absent.txt does not exist"),
        (["extract", "a.txt", "--output", "./a.txt"], "also an input"),
        (["extract", "a.txt", "--encoding", "gbkk"], "unknown encoding"),
        (["extract", "a.txt", "--model", "absent"], "neither a bundled model"),
        (["extract", "a.txt", "--output", "absent/out"], "No such file"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, cause):
    (tmp_path / "a.txt").write_text("kept")
    (line,) = mner(*arguments, cwd=tmp_path, status=1).stderr.splitlines()
    assert cause in line
    assert (tmp_path / "a.txt").read_text() == "kept"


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
    assert {"torch", "grpc", "transformers"} & imported_by("extract", RECORDS) == {"torch"}


def test_info_names_the_backend():
    baseline = os.environ | {"MNER_ISA": "baseline", "CUDA_VISIBLE_DEVICES": ""}
    assert json.loads(mner("info", "--json", env=baseline).stdout)["backend"] == "baseline"


def test_the_demo_prints_what_the_readme_shows():
    demo = [sys.executable, ROOT / "examples/demo.py"]
    first_record = subprocess.check_output(demo, encoding="utf-8").split("\n\n")[1]
    assert "发热" in first_record.partition("\n")[2]
    assert first_record in (ROOT / "README.md").read_text("utf-8")
