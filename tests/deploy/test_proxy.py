"""Two replicas, started as the pod starts them, behind HAProxy with the shipped configuration."""

import contextlib
import itertools
import json
import os
import queue
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request

import grpc
import pytest

import mner
from mner.v1.extraction_pb2 import AnnotateRequest
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from tests.cli.command import ROOT, command
from tests.deploy.manifests import CONTAINER, DEPLOY
from tests.server.certificates import issue
from tests.server.running import wait_until
from tests.server.scripted import has, holding, scripted_server

HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not HAPROXY, reason="needs haproxy")

MODEL = ROOT / "tests/models/formats/1/uncalibrated"
TOKEN = "invented"


@contextlib.contextmanager
def started(arguments, **options):
    with subprocess.Popen(arguments, encoding="utf-8", **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Replica:
    def __init__(self, process):
        self.process = process
        self.addresses = {}
        while "serving" not in self.addresses:
            entry = json.loads(process.stderr.readline())
            self.addresses[entry.get("event")] = entry.get("address")

    def answered(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.addresses['metrics']}/metrics") as page:
            counts = re.findall(r"^mner_records_total\S* (\S+)", page.read().decode(), re.M)
        return sum(map(float, counts))


@pytest.fixture
def tls(tmp_path):
    tls = issue(tmp_path)
    shutil.copy(tls.cert, tmp_path / "tls.crt")
    shutil.copy(tls.key, tmp_path / "tls.key")
    (tmp_path / "token").write_text(TOKEN)
    return mner.Tls(ca=tls.ca)


@pytest.fixture
def replicas(tls, tmp_path):
    arguments = [
        re.sub(r"port=\d+", "port=0", argument)
        .replace("0.0.0.0", "127.0.0.1")
        .replace("/etc/mner", str(tmp_path))
        for argument in CONTAINER["args"]
    ]
    serve = command(*arguments, "--model", MODEL)
    with (
        started(serve, stderr=subprocess.PIPE) as first,
        started(serve, stderr=subprocess.PIPE) as second,
    ):
        yield [Replica(first), Replica(second)]


@contextlib.contextmanager
def proxy_before(*addresses):
    """Takes each replica's service and health addresses. Yields the proxy's address and log."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment = os.environ | {"MNER_LISTEN": f"fd@{listener.fileno()}"}
        for name, (service, health) in zip(("MNER_FIRST", "MNER_SECOND"), addresses, strict=True):
            environment[name] = service
            environment[f"{name}_HEALTH"] = health.rpartition(":")[2]
        arguments = [HAPROXY, "-db", "-f", DEPLOY / "haproxy.cfg"]
        options = {"env": environment, "pass_fds": [listener.fileno()], "stdout": subprocess.PIPE}
        with started(arguments, **options) as process:
            yield f"127.0.0.1:{listener.getsockname()[1]}", process.stdout


@pytest.fixture
def proxy(replicas):
    addresses = [(each.addresses["serving"], each.addresses["health"]) for each in replicas]
    with proxy_before(*addresses) as proxy:
        yield proxy


def test_a_stopping_replica_keeps_its_calls_and_gets_no_new_ones(tmp_path):
    (model := tmp_path / "model").write_text("old")
    with (
        scripted_server(model, "threads", health_port=0) as first,
        scripted_server(model, "threads", health_port=0) as second,
        proxy_before(*((each.address, each.health_address) for each in (first, second))) as proxy,
        grpc.insecure_channel(proxy[0], [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        address, log = proxy
        with holding(model, "work"):
            call = ExtractionServiceStub(channel).Annotate.future(
                AnnotateRequest(record={"text": "work"})
            )
            wait_until(lambda: has(model, "work.started"))
            spare, busy = sorted((first, second), key=lambda each: each.sample("batch_fill_count"))
            busy.stopping.set()
            assert "is stopping" in log.readline()
            with mner.Client(address) as one, mner.Client(address) as other:
                one.annotate("")
                other.annotate("")
            assert spare.sample("records_total", model="scripted") == 2
            assert busy.sample("refused_calls_total", status="UNAVAILABLE") == 0
            time.sleep(4)  # more checks than it takes to count a replica as lost
        assert call.code() == grpc.StatusCode.OK


def test_a_stream_outlives_a_frozen_replica_and_then_a_stopped_one(replicas, proxy, tls):
    records = [mner.Record(str(index), f"患者{index}因发热入院") for index in range(900)]
    expected = list(mner.Extractor.load(MODEL).annotate_stream(records))
    (address, log), source = proxy, queue.Queue()

    with mner.Client(address, tls=tls, token=TOKEN) as client:
        stream = client.annotate_stream(iter(source.get, None))

        def send(part):
            for record in part:
                source.put(record)

        send(records[:300])
        results = list(itertools.islice(stream, 50))
        spare, busy = sorted(replicas, key=Replica.answered)
        assert spare.answered() == 0

        busy.process.send_signal(signal.SIGSTOP)
        send(records[300:600])
        results += itertools.islice(stream, 300)
        assert spare.answered() >= 50
        assert "is DOWN" in log.readline()
        busy.process.send_signal(signal.SIGCONT)
        assert "is UP" in log.readline()

        spare.process.terminate()
        assert spare.process.wait(timeout=60) == 0
        send([*records[600:], None])
        results += stream

    assert list(map(spans, results)) == list(map(spans, expected))


def spans(result):
    return result.id, result.error, [(each.start, each.end, each.label) for each in result.entities]
