"""Two replicas, started as the pod starts them, behind HAProxy with the shipped configuration."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request

import pytest

import mner
from tests.cli.command import ROOT, command
from tests.deploy.manifests import CONTAINER, DEPLOY
from tests.server.certificates import issue
from tests.server.running import wait_until

HAPROXY = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not HAPROXY, reason="needs haproxy")

MODEL = ROOT / "tests/models/formats/1"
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


@pytest.fixture
def proxy(replicas):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        environment = os.environ | {"MNER_LISTEN": f"fd@{listener.fileno()}"}
        for name, replica in zip(("MNER_FIRST", "MNER_SECOND"), replicas, strict=True):
            environment[name] = replica.addresses["serving"]
            environment[f"{name}_HEALTH"] = replica.addresses["health"].rpartition(":")[2]
        arguments = [HAPROXY, "-db", "-f", DEPLOY / "haproxy.cfg"]
        with started(arguments, env=environment, pass_fds=[listener.fileno()]):
            yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGSTOP], ids=["stopped", "frozen"])
def test_a_stream_moves_to_the_other_replica_and_each_record_is_answered_once(
    replicas, proxy, tls, stop
):
    records = [mner.Record(str(index), f"患者{index}因发热入院".ljust(400)) for index in range(600)]
    expected = list(mner.Extractor.load(MODEL).annotate_stream(records))

    with mner.Client(proxy, tls=tls, token=TOKEN) as client:
        stream = client.annotate_stream(records)
        results = [next(stream) for _ in range(50)]
        spare, busy = sorted(replicas, key=Replica.answered)
        assert spare.answered() == 0
        busy.process.send_signal(stop)
        if stop == signal.SIGTERM:
            wait_until(lambda: busy.process.poll() == 0)
        results += stream

    assert spare.answered() > 0
    assert list(map(spans, results)) == list(map(spans, expected))


def spans(result):
    return result.id, result.error, [(each.start, each.end, each.label) for each in result.entities]
