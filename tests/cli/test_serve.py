"""`mner serve` as a process: its flags, signals, log and exit."""

import contextlib
import http.client
import inspect
import itertools
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from mner import Client, Options
from mner.cli.connection import Connection
from mner.cli.serve import serve
from mner.v1.extraction_pb2 import AnnotateRequest
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from mner_server.scheduling import Limits
from tests.cli.command import RECORDS, ROOT, command, mner
from tests.server.certificates import issue
from tests.server.running import wait_until
from tests.server.scripted import has, holding

MARKER, TOKEN = "zq7marker", "s3cret-t0ken"
SMALL_MODEL = ROOT / "tests/models/formats/1/uncalibrated"

# No compiler or other program can be run, and Python can open no connection.
CONFINED = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system"):
        raise SystemExit(f"{event} was used")

sys.addaudithook(refuse)
"""


def started(*arguments, **options):
    return spawned(command("serve", *arguments), **options)


@contextlib.contextmanager
def spawned(arguments, **options):
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            yield server
        finally:
            server.kill()


def address_of(server):
    line = server.stderr.readline()
    assert line.startswith("mner: serving"), line
    return line.split()[-1]


def scrape(address):
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def test_a_stream_outlives_a_kill_and_a_stop_is_clean():
    source = queue.Queue()
    with (
        started("--model", SMALL_MODEL, "--port", 0) as first,
        Client(at := address_of(first)) as client,
    ):
        results = client.annotate_stream(iter(source.get, None))
        for _ in range(3000):
            source.put("发热3天")
        ids = [next(results).id]
        first.kill()
        first.wait()
        source.put("咳嗽")
        with started("--model", SMALL_MODEL, "--port", at.rpartition(":")[2]) as second:
            ids += [each.id for each in itertools.islice(results, 3000)]
            assert ids == [str(number) for number in range(3001)]
            second.terminate()
            assert second.wait(timeout=20) == 0, "the idle stream must not use up the drain"
            assert second.stderr.read().splitlines()[1:] == ["mner: stopping"]
        source.put(None)
        results.close()


def test_a_secured_server_with_workers_from_start_to_stop(tmp_path, monkeypatch):
    tls, model = issue(tmp_path), shutil.copytree(SMALL_MODEL, tmp_path / "ward")
    monkeypatch.setenv("MNER_TOKEN", TOKEN)
    flags = ["--tls-cert", tls.cert, "--tls-key", tls.key, "--tls-client-ca", tls.ca]
    flags += ["--port", 0, "--health-port", 0, "--metrics-port", 0, "--log-format", "json"]
    with started("--model", model, "--workers", 2, *flags, start_new_session=True) as server:
        log = []

        def logged(event):
            for line in server.stderr:
                log.append(json.loads(line))
                if log[-1]["event"] == event:
                    return log[-1]
            return pytest.fail(f"no {event} in {log}")

        health, metrics, address = (logged(e)["address"] for e in ("health", "metrics", "serving"))
        with grpc.insecure_channel(health, [("grpc.enable_http_proxy", 0)]) as probe:
            answer = health_pb2_grpc.HealthStub(probe).Check(health_pb2.HealthCheckRequest())
            assert answer.status == health_pb2.HealthCheckResponse.SERVING
            unserved = probe.unary_unary("/mner.v1.ExtractionService/ListModels").future(b"")
            assert unserved.code() == grpc.StatusCode.UNIMPLEMENTED

        connection = Connection(server=address, tls_ca=tls.ca, tls_cert=tls.cert, tls_key=tls.key)
        with connection.connect() as client:

            def versions():
                return {each.model_version for each in client.annotate_stream([MARKER * 500] * 10)}

            old, config = versions(), (model / "config.json").read_text()
            (model / "config.json").write_text(config[:40])
            os.killpg(server.pid, signal.SIGHUP)
            assert "damaged" in logged("reload_failed")["message"]
            assert versions() == old
            (model / "config.json").write_text(config + "\n")
            weights = (model / "weights.safetensors").read_bytes()
            (model / "weights.safetensors").write_bytes(weights[: len(weights) // 2])
            server.send_signal(signal.SIGHUP)
            assert "damaged" in logged("reload_failed")["message"]
            assert versions() == old
            (model / "weights.safetensors").write_bytes(weights)
            server.send_signal(signal.SIGHUP)
            assert {logged("reloaded")["models"]["ward"]} == versions() != old
            (refused,) = client.annotate_stream([MARKER], Options(model=str(model)))
            assert refused.error.code == "UNKNOWN_MODEL"

        page = scrape(metrics)
        assert 'mner_records_total{model="ward"} 40.0' in page
        assert 'mner_reloads_total{outcome="failed"} 2.0' in page
        children = psutil.Process(server.pid).children()
        os.killpg(server.pid, signal.SIGTERM)
        assert server.wait(timeout=60) == 0
        said = f"{log} {server.stderr.read()} {page}"
        assert MARKER not in said
        assert TOKEN not in said
        assert len(children) >= 2
        assert all(map(has_ended, children))


# Runs the command with a model that does as its records say.
SCRIPTED = """
import functools
import sys
from pathlib import Path

from mner_server import lifetime, scheduling
from mner.cli.main import main
from tests.server.scripted import Scripted

model = Path(sys.argv.pop())
lifetime.load_extractor = lambda _: Scripted(model)
scheduling.Limits = functools.partial(scheduling.Limits, drain_seconds=0.3)
main()
"""


@pytest.mark.parametrize("hung_in", ["start", "reload", "record"])
def test_a_hung_thread_does_not_keep_the_server_from_stopping(tmp_path, hung_in):
    (model := tmp_path / "model").write_text("block" if hung_in == "start" else "old")
    program = [sys.executable, "-c", SCRIPTED, "serve", "--port=0", "--hang-seconds=0.5", model]
    with holding(model, "block"), spawned(program, cwd=ROOT) as server:
        if hung_in == "record":
            with Client(address_of(server)) as client:
                assert client.annotate("block once").entities
        elif hung_in == "reload":
            address_of(server)
            model.write_text("block")
            server.send_signal(signal.SIGHUP)
        wait_until(lambda: has(model, "block.started"))
        server.terminate()
        assert server.wait(timeout=20) == 0
        assert server.stderr.read().endswith("mner: stopping\n")


def test_a_call_that_outlasts_the_drain_is_cut_off_quietly(tmp_path):
    (model := tmp_path / "model").write_text("old")
    with (
        holding(model, "spin"),
        spawned([sys.executable, "-c", SCRIPTED, "serve", "--port=0", model], cwd=ROOT) as server,
        grpc.insecure_channel(address_of(server), [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        request = AnnotateRequest(record={"text": "spin".ljust(900_000)})
        call = ExtractionServiceStub(channel).Annotate.future(request)
        wait_until(lambda: has(model, "spin.started"))
        server.terminate()
        assert server.wait(timeout=20) == 0
        assert call.code() == grpc.StatusCode.UNAVAILABLE
        assert server.stderr.read() == "mner: stopping\n"


def test_the_flag_and_the_server_agree_on_how_long_a_hang_is():
    assert inspect.signature(serve).parameters["hang_seconds"].default == Limits().hang_seconds


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_failure_to_start_is_one_line(tmp_path, taken_port):
    damaged = shutil.copytree(SMALL_MODEL, tmp_path / "damaged")
    (damaged / "weights.safetensors").write_bytes(b"cut short")
    (empty := tmp_path / "empty").touch()
    for flags, cause in [
        (["--model", SMALL_MODEL, "--port", taken_port], "is the port taken"),
        (["--model", damaged, "--port", 0, "--workers", 2], "is damaged"),
        (["--tls-cert", empty, "--tls-key", empty, "--port", 0], "not a PEM certificate"),
        (["--token-file", empty, "--port", 0], "the token must be"),
    ]:
        (line,) = mner("serve", *flags, status=1, timeout=120).stderr.splitlines()
        assert line.startswith("mner: ")
        assert cause in line


def test_extraction_needs_no_compiler_no_network_and_no_home_to_write_in(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(CONFINED)
    (home := tmp_path / "home").mkdir(mode=0o555)
    bare = {"HOME": str(home), "PATH": str(home), "PYTHONPATH": str(tmp_path)}
    done = mner("extract", RECORDS, env=bare, cwd=home)
    assert "阿莫西林" in done.stdout
    assert not list(home.iterdir()), "root may write there, and still must not"
