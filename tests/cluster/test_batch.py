"""Runs the real command on a real Ray, which listens on loopback only."""

import contextlib
import importlib.util
import ipaddress
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mner.cli.main import app
from mner.cluster import shards
from mner.cluster.session import cluster_at
from mner.errors import MnerError
from mner.operations import ANNOTATE
from mner.records import Options, Record
from mner.settings import Settings
from tests.cli.command import ROOT, command, mner
from tests.server.running import wait_until

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra")

MARKER = "Zxqvmarker"
# A model that is quick, with random weights.
MODEL = ["--model", str(ROOT / "tests/models/formats/1/uncalibrated")]


def write_records(path, count):
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            # White space fills shards and costs the model nothing.
            text = f"患者{number}因发热入院，{MARKER}。" + " " * (3000 + number)
            passed_on = {"date": f"2024/3/{number % 32}", "metadata": {"z": "1", "a": "2"}}
            print(json.dumps({"id": number, "text": text} | passed_on), file=file)
            if number == 50:
                print("{" + MARKER, file=file)
                print(json.dumps({"id": "\ud800", "text": f"{MARKER}\udc00"}), file=file)


def extracted(inputs, *options):
    arguments = ["extract", *inputs, *MODEL, *options, "--output", "expected"]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    return Path("expected").read_bytes()


@pytest.fixture
def ray_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves the workers
    with tempfile.TemporaryDirectory() as folder:  # tmp_path is too long for a socket's name
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield Path(folder)


@contextlib.contextmanager
def started(arguments, **options):
    with subprocess.Popen(arguments, encoding="utf-8", **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_local_run_equals_extract_though_a_worker_is_killed_and_it_stays_private(ray_folder):
    psutil = pytest.importorskip("psutil")
    write_records(Path("notes.jsonl"), 500)
    Path("note.txt").write_text("头痛", encoding="utf-8")
    Path("terms.csv").write_text("code,name\nR50,热\n", encoding="utf-8")
    inputs, options = ["notes.jsonl", "note.txt"], ["--terms", "terms.csv"]
    options += ["--no-sections", "--min-score", "0.01", "--with-text"]
    expected, output = extracted(inputs, *options), Path("out.jsonl")
    arguments = command("batch", *inputs, *MODEL, *options, "--output", output, "--workers", 2)

    with started(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        family, addresses, commands = psutil.Process(run.pid), set(), set()

        def killed_a_busy_worker():
            assert run.poll() is None, run.stderr.read()
            has_begun = output.exists() and output.stat().st_size
            for process in family.children(recursive=True) if has_begun else []:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if process.cmdline()[:1] == ["ray::Map(<lambda>)"]:
                        process.kill()
                        return True
            return False

        wait_until(killed_a_busy_worker, seconds=300)
        assert output.stat().st_size < len(expected)
        for process in [family, *family.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                commands.update(Path(part).name for part in process.cmdline()[:3])
                for connection in process.net_connections():
                    addresses.update(end.ip for end in (connection.laddr, connection.raddr) if end)
        printed, errors = run.communicate(timeout=200)

    assert run.returncode == 3, errors
    assert output.read_bytes() == expected
    assert errors.splitlines()[-1].startswith("mner: 2 of 503 records refused")
    assert errors.count("in 16 records, first at notes.jsonl:1: the date is left out") == 1
    assert "will be retried" in errors, "the kill must have cost a shard"
    assert not printed
    assert "raylet" in commands
    assert "dashboard.py" not in commands
    assert addresses
    assert all(ipaddress.ip_address(each.removeprefix("::ffff:")).is_loopback for each in addresses)
    logs = [path.read_bytes() for path in ray_folder.rglob("*") if path.is_file()]
    assert logs
    assert not any(MARKER.encode() in log for log in [*logs, errors.encode()])


CLUSTER = """
from mner.cluster.session import local_ray
with local_ray(1):
    import ray
    print(ray.get_runtime_context().gcs_address, flush=True)
    input()
"""


def test_a_cluster_by_address_resumes_parquet_after_a_full_disk(ray_folder, monkeypatch):
    import pyarrow
    from pyarrow import parquet

    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
    passed_on = {"date": "2024/3/5", "metadata": {"z": "1", "a": "2"}}
    passed_on["entities"] = [{"start": 0, "end": 2, "label": "x"}]
    rows = [{"id": str(number), "text": f"患者{number}发热"} | passed_on for number in range(250)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), "notes.parquet")
    Path("notes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    expected = extracted(["notes.jsonl"], "--own-entities")
    arguments = ["batch", "notes.parquet", *MODEL, "--own-entities", "--output", "out.jsonl"]

    def filling_the_disk(read, work, **_):
        (shard,) = shards.pack_shards(read(), work)
        yield from shards.unpack_answers(shards.answer_shard(shard, work))[:150]
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as first_run:
        first_run.setattr("mner.cluster.session.local_ray", contextlib.nullcontext)
        first_run.setattr("mner.cluster.pipeline.answer_all", filling_the_disk)
        assert "No space left" in str(CliRunner().invoke(app, arguments).exception)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started([sys.executable, "-c", CLUSTER], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        done = mner(*arguments, "--address", address, timeout=200)
        cluster.communicate("\n", timeout=60)

    assert "resuming after" in done.stderr
    assert without_scores(Path("out.jsonl").read_bytes()) == without_scores(expected)


def without_scores(lines):
    """A resumed run forms other batches, which may round a score the other way."""
    return re.sub(rb'"score": [^,}]+', b"", lines)


def test_a_workers_failure_does_not_quote_the_record(monkeypatch):
    monkeypatch.setattr(shards, "_load_extractor", lambda settings: int(MARKER))
    work = shards.Work(operation=ANNOTATE, options=Options(), settings=Settings())
    (shard,) = shards.pack_shards([Record("1", MARKER)], work)
    with pytest.raises(MnerError, match=r"^a worker failed with ValueError$"):
        shards.unpack_answers(shards.answer_shard(shard, work))


def test_a_failure_to_read_keeps_its_message():
    def records():
        raise MnerError("the query failed")
        yield

    work = shards.Work(operation=ANNOTATE, options=Options(), settings=Settings())
    (shard,) = shards.pack_shards(records(), work)
    with pytest.raises(MnerError, match=r"^the query failed$"):
        shards.unpack_answers(shards.answer_shard(shard, work))


def test_an_address_that_is_wrong_gives_one_line():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        for given, cause in ((address, "cannot reach Ray"), (f"ray://{address}", "HOST:PORT")):
            with pytest.raises(MnerError, match=cause), cluster_at(given):
                pass


def test_standard_output_is_refused():
    outcome = CliRunner().invoke(app, ["batch", "notes.jsonl", "--output", "-"])
    assert "writes to a file" in str(outcome.exception)


def test_a_pipe_is_refused():
    outcome = CliRunner().invoke(app, ["batch", "-", "--output", "out.jsonl"])
    assert "not a file" in str(outcome.exception)


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    outcome = CliRunner().invoke(app, ["batch", "notes.jsonl", "--output", "out.jsonl"])
    assert "pip install '.[ray]'" in str(outcome.exception)
