"""A run of `mner extract --output` is cut short, and the same command is given again."""

import fcntl
import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mner import Extractor, MnerError, ModelInfo
from mner.cli.main import app
from mner.export import brat
from mner.export.formats import Format
from tests.cli.command import command, mner
from tests.server.running import running, wait_until
from tests.taggers import ObservedExtractor

RECORDS = 450
OUT, JOURNAL = Path("out"), Path("out.unfinished")


def write_records(path, count=RECORDS):
    """Ids repeat, and every fiftieth record is refused."""
    rows = [
        {"id": str(number % 7), "text": f"{number}咳嗽" if number % 50 else None}
        for number in range(count)
    ]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


class Interruptible(ObservedExtractor):
    stop_after = None
    version = "1"

    def list_models(self):
        return [ModelInfo("dictionary", (), self.version)]

    def annotate_stream(self, records, options=None):
        self.answered = 0
        for result in super().annotate_stream(records, options):
            if self.answered == self.stop_after:
                raise MnerError("cut short")
            self.answered += 1
            yield result


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_records("in.jsonl")
    model = Interruptible()
    monkeypatch.setattr(Extractor, "from_settings", lambda *_, **__: model)
    monkeypatch.setattr("mner.export.writers._CHUNK_SECONDS", 1e9)
    return model


@pytest.fixture
def run(model):
    def run(*arguments, stop_after=None, source="in.jsonl", output=OUT):
        model.stop_after = stop_after
        done = CliRunner().invoke(app, ["extract", source, "--output", str(output), *arguments])
        assert done.exit_code == (3 if stop_after is None else 1), done.exception
        if not output.exists():  # Excel and Parquet appear at the end
            return None, done.stderr
        if output.is_dir():
            return {path.name: path.read_bytes() for path in output.iterdir()}, done.stderr
        without_times = re.sub(rb"\d{4}-\d\d-\d\d( [\d:]{8})?", b"", output.read_bytes())
        return without_times, done.stderr

    return run


@pytest.mark.parametrize("output_format", list(Format))
def test_a_resumed_run_equals_an_unbroken_one(run, model, output_format):
    unbroken = run("--format", output_format, output=Path("other"))[0]
    for stop_after in (130, 0, 250):
        run("--format", output_format, stop_after=stop_after)
    resumed, messages = run("--format", output_format)
    assert resumed == unbroken
    assert model.answered == RECORDS - 300
    assert "9 of 450 records refused" in messages
    assert not JOURNAL.exists()


@pytest.mark.parametrize(
    ("path", "damage", "kept"),
    [
        (OUT, lambda data: data + b'{"id": "\xe5\x92', 300),
        (OUT, lambda data: data[:-5], 200),
        (OUT, lambda data: data[:-5] + bytes(5), 200),
        (OUT, lambda data: b"", 0),
        (JOURNAL, lambda data: data[:-5], 200),
        (JOURNAL, lambda data: b"\xff", 0),
    ],
)
def test_only_what_is_intact_is_kept(run, model, path, damage, kept):
    unbroken = run()[0]
    run(stop_after=300)
    path.write_bytes(damage(path.read_bytes()))
    assert run()[0] == unbroken
    assert model.answered == RECORDS - kept


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda lines: [*lines[:150], '{"id": "3", "text": "头痛"}\n', *lines[151:]], 100),
        (lambda lines: lines[1:], 0),
        (lambda lines: lines[:250], 200),
        (lambda lines: lines * 2, 300),
    ],
)
def test_answers_to_records_that_have_changed_are_not_kept(run, model, change, kept):
    run(stop_after=300)
    lines = change(Path("in.jsonl").read_text().splitlines(keepends=True))
    Path("in.jsonl").write_text("".join(lines))
    resumed = run()[0]
    assert model.answered == len(lines) - kept
    assert resumed == run()[0]


@pytest.mark.parametrize(
    "change", ["--no-assertion", "--format=csv", "--with-text", "model", "terms"]
)
def test_another_job_starts_again_and_says_so(run, model, change, caplog):
    Path("terms.csv").write_text("code,name\nR05,咳嗽\n")
    run("--terms=terms.csv", stop_after=300)
    if change == "model":
        model.version = "2"
    elif change == "terms":
        Path("terms.csv").write_text("code,name\nR06,咳嗽\n")
    run("--terms=terms.csv", *([change] if change.startswith("--") else []))
    assert model.answered == RECORDS
    assert "starting again" in caplog.text


def test_an_earlier_folder_is_untouched_until_every_record_is_answered(run):
    earlier = run("--format=brat")[0]
    write_records("in.jsonl", 200)
    during = run("--format=brat", stop_after=150)[0]
    assert during.items() > earlier.items()
    assert (OUT / ".spool").stat().st_mode & 0o077 == 0
    after = run("--format=brat")[0]
    assert sum(name.endswith((".txt", ".error")) for name in after) == 200
    assert [name for name in after if name.startswith(".")] == [".written-by-mner"]


def test_a_conversion_that_fails_midway_is_done_again_without_the_model(run, model, monkeypatch):
    unbroken = run("--format=brat", output=Path("other"))[0]
    save = brat._save

    def fill_the_disk(path, text):
        if "~300" in path.name:
            raise OSError(28, "No space left on device")
        save(path, text)

    with monkeypatch.context() as first_run:
        first_run.setattr(brat, "_save", fill_the_disk)
        assert "annotation.conf" not in run("--format=brat", stop_after=RECORDS)[0]
    assert run("--format=brat")[0] == unbroken
    assert model.answered == 0


def test_a_finished_run_is_overwritten(run, model):
    assert run()[0] == run()[0]
    assert model.answered == RECORDS


def test_an_unfinished_output_in_the_input_folder_is_not_read(run):
    run(source=".", output=Path("out.jsonl"), stop_after=300)
    assert run(source=".", output=Path("out.jsonl"))[0].count(b"\n") == RECORDS


def test_two_runs_never_write_one_file():
    OUT.write_text("kept")
    with OUT.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        done = CliRunner().invoke(app, ["extract", "in.jsonl", "--output", str(OUT)])
    assert "another process" in str(done.exception)
    assert OUT.read_text() == "kept"


@pytest.fixture
def served():
    """A server, and a count of the records that it has seen since the last count."""
    extractor = ObservedExtractor()

    def seen():
        batches, extractor.batches = extractor.batches, []
        return sum(map(len, batches))

    with running(extractor) as address:
        yield address, seen


def test_a_real_kill_with_records_from_a_pipe(served):
    address, seen = served
    arguments = ["extract", "-", "--server", address, "--output", OUT]
    lines = Path("in.jsonl").read_text().splitlines(keepends=True)
    with subprocess.Popen(command(*arguments), stdin=subprocess.PIPE, text=True) as process:
        process.stdin.writelines(lines[:250])
        process.stdin.flush()
        wait_until(lambda: OUT.exists() and OUT.read_bytes().count(b"\n") == 250)
        process.kill()
    seen()
    assert "resuming after" in mner(*arguments, input="".join(lines), status=3).stderr
    assert seen() < RECORDS - 150
    assert OUT.read_text("utf-8") == mner(*arguments[:4], input="".join(lines), status=3).stdout


def test_a_disk_that_fills_up(served):
    """A limit on a file's size fails a write halfway, just as a full disk does."""
    arguments = ["extract", "in.jsonl", "--server", served[0], "--output", OUT]
    unbroken = mner(*arguments[:4], status=3).stdout.encode()
    room = len(unbroken) // 2
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))
        (line,) = process.stderr
    assert (process.returncode, OUT.stat().st_size) == (1, room)
    assert line.startswith("mner: cannot write out: ")
    assert "resuming after" in mner(*arguments, status=3).stderr
    assert OUT.read_bytes() == unbroken


@pytest.mark.parametrize("piped", [b"", b"\n \n"])
@pytest.mark.parametrize("stop_after", [250, None])
def test_an_empty_pipe_is_an_error_that_leaves_the_output_as_it_was(run, stop_after, piped):
    run(stop_after=stop_after)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(piped)
    done = CliRunner().invoke(app, ["extract", f"/dev/fd/{reading}", "--output", str(OUT)])
    os.close(reading)
    assert "is empty" in str(done.exception)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("content", ["", "编号,内容\n1,咳嗽\n"])
def test_an_input_with_nothing_to_read_leaves_an_unfinished_output_as_it_was(run, content):
    run(stop_after=250)
    before = Path("out").read_bytes(), Path("out.unfinished").read_bytes()
    Path("other.csv").write_text(content, "utf-8")
    done = CliRunner().invoke(app, ["extract", "other.csv", "--output", "out"])
    assert "out is left unfinished" in str(done.exception)
    assert (Path("out").read_bytes(), Path("out.unfinished").read_bytes()) == before
