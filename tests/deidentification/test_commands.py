"""`mner deidentify` and `--deidentify`, in every format."""

import csv
import importlib.util
import json
import tempfile
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

import mner
from mner.cli.main import app
from mner.export.deidentified import TextFormat
from mner.export.formats import Format
from mner.export.writers import Writer
from tests.cli import command
from tests.deidentification.conftest import SECRET
from tests.server.running import Loaded, Server

TEXT = "患者王小明，电话13800000000，2024-03-05起咳嗽，安静陪同。<script>"
ROWS = [
    ["id", "patient_id", "date", "text", "家属姓名", "ward"],
    ["9100771", "8200662", "2024-03-09", TEXT, "安静", "W7"],
    ["9100772", "8200662", "2024-03-09", TEXT + " " * 1_000_000, "安静", "W7"],
]
ORIGINALS = ["王小明", "13800000000", "2024-03-05", "2024-03-09", "安静", "W7", SECRET]
IDS = ["9100771", "9100772", "8200662"]


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("notes.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(ROWS)


def run(*arguments, status=3):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done.stdout


def read_everything(folder):
    """Returns the names and the text of all files, with archives and Parquet opened."""
    parts = []
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        elif content.startswith(b"PAR1"):
            content = str(
                pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
            ).encode()
        parts += [path.name, content.decode(errors="replace")]
    return "\n".join(parts)


def test_the_answer_has_its_fixed_shape_and_says_what_was_kept(caplog):
    answer, refused = map(json.loads, run("deidentify", "notes.csv").splitlines())
    assert answer == {
        "id": "9100771",
        "text": "患者[name]，电话[phone]，[date]起咳嗽，[name]陪同。<script>",
        "identifiers": [
            {"start": TEXT.index(found), "end": TEXT.index(found) + len(found), "label": label}
            for found, label in [
                ("王小明", "name"),
                ("13800000000", "phone"),
                ("2024-03-05", "date"),
                ("安静", "name"),
            ]
        ],
        "patient_id": "8200662",
        "date": "2024",
    }
    assert refused.keys() == {"id", "error"}
    assert "ids are kept as they are" in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        *(["deidentify", "--format", each] for each in TextFormat),
        *(
            ["extract", "--deidentify", "--with-text", "--format", each]
            for each in Format
            if each != "omop"
        ),
    ],
    ids=" ".join,
)
def test_no_format_holds_an_original(arguments, key_file, caplog):
    if "parquet" in arguments:
        pytest.importorskip("pyarrow")
    Path("out").mkdir()
    secret = ["--mode", "surrogate", "--replace-ids", "--key-file", key_file]
    run(*arguments, "notes.csv", *secret, "--output", "out/result")
    written = read_everything("out")
    assert "咳嗽" in written
    assert [each for each in ORIGINALS + IDS if each in written + caplog.text] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["deidentify", "--format", "xlsx"],
        ["extract", "--deidentify", "--format", "brat"],
        ["extract", "--deidentify", "--format", "omop"],
    ],
    ids=" ".join,
)
def test_an_unfinished_run_leaves_no_original_and_resumes(arguments, key_file, monkeypatch, caplog):
    Path("out").mkdir()
    arguments = [*arguments, "notes.csv", "--mode", "surrogate", "--key-file", key_file]
    arguments += ["--output", "out/result"]

    def fail(self):
        raise mner.MnerError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "finish", fail)
        with pytest.raises(mner.MnerError, match="stopped"):
            run(*arguments)
    unfinished = read_everything("out")
    assert ".unfinished" in unfinished
    run(*arguments)
    assert "resuming after 2 records" in caplog.text
    assert [each for each in ORIGINALS if each in unfinished + read_everything("out")] == []


def test_the_page_marks_the_replacements_and_runs_no_script():
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes).get("data-label")))

    tags = []
    Page().feed(run("deidentify", "notes.csv", "--format", "html"))
    assert [label for tag, label in tags if tag == "mark"] == ["name", "phone", "date", "name"]
    assert ("script", None) not in tags


def test_a_kept_column_survives_and_the_table_can_be_read_again():
    run("deidentify", "notes.csv", "--keep-column", "ward", "--output", "clean.csv")
    facts = json.loads(run("extract", "clean.csv", status=0).splitlines()[0])
    assert (facts["entities"][0]["text"], facts["metadata"]) == ("咳嗽", {"ward": "W7"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["deidentify", "--mode", "surrogate"], "openssl rand"),
        (["deidentify", "--replace-ids", "--workers", "1"], "openssl rand|ray extra"),
        (["deidentify", "--key-file", "missing.key"], "cannot read the key"),
        (["extract", "--deidentify", "--replace-ids"], "openssl rand"),
        (["extract", "--mode", "mask"], "need --deidentify"),
        (["deidentify", "--server", "127.0.0.1:1", "--key-file", "notes.csv"], "to mner serve"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(arguments, message):
    with pytest.raises(mner.MnerError, match=message):
        run(*arguments, "notes.csv", "--output", "out")
    assert not Path("out").exists()


def test_a_misspelled_identifier_column_gives_no_text():
    done = CliRunner().invoke(app, ["deidentify", "notes.csv", "--identifier-column", "nickname"])
    assert json.loads(done.stdout).keys() == {"id", "error"}
    assert "nickname" in done.stderr


@pytest.mark.parametrize("start", [["deidentify"], ["extract", "--deidentify"]], ids=" ".join)
def test_a_first_row_that_is_taken_for_a_header_is_not_written(start):
    Path("bare.csv").write_text("王小明,咳嗽\n李四光,发热\n", "utf-8")
    done = CliRunner().invoke(app, [*start, "bare.csv"])
    assert "no column named text" in done.stderr
    assert "王小明" not in done.stdout + done.stderr


def test_batch_refuses_a_field_without_a_table_and_a_label_without_a_field():
    pytest.importorskip("ray")
    for flags, message in [(["--as-field"], "--terms"), (["--label", "drug"], "needs --as-field")]:
        with pytest.raises(mner.MnerError, match=message):
            run("batch", "notes.csv", "--output", "out", *flags)


def test_a_server_answers_as_this_process_does(keyed, key_file):
    with Server(Loaded(keyed)) as server:
        for start in (["deidentify"], ["extract", "--deidentify"]):
            arguments = [*start, "notes.csv", "--mode", "surrogate", "--replace-ids"]
            assert run(*arguments, "--server", server.address) == run(
                *arguments, "--key-file", key_file
            )


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")
def test_ray_answers_as_this_process_does(key_file, monkeypatch):
    arguments = ["deidentify", "notes.csv", "--mode", "surrogate", "--key-file", key_file]
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves the worker
    with tempfile.TemporaryDirectory() as folder:  # tmp_path is too long for a socket's name
        monkeypatch.setenv("RAY_TMPDIR", folder)
        command.mner(*arguments, "--workers", 1, "--output", "ray.jsonl", status=3)
        left = read_everything(folder)
    assert Path("ray.jsonl").read_text("utf-8") == run(*arguments)
    assert [each for each in ("王小明", "13800000000", SECRET) if each in left] == []
