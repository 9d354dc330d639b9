"""Real servers, which between them are started with every released flag of `mner serve`."""

import contextlib
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.server.certificates import issue


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The tables are in GB18030, so they can be read only if the encoding is passed on."""
    folder = tmp_path_factory.mktemp("released")
    tls = issue(folder)
    (folder / "terms.csv").write_text("system,code,name\nICD-10,J18.9,肺炎\n", "gb18030")
    (folder / "cues.toml").write_text('[absent]\nbefore = ["查毋"]\n', "gb18030")
    (folder / "token").write_text("an-invented-token\n")
    return SimpleNamespace(
        folder=folder,
        terms=folder / "terms.csv",
        cues=folder / "cues.toml",
        token=folder / "token",
        ca=tls.ca,
        cert=tls.cert,
        key=tls.key,
    )


@contextlib.contextmanager
def serve(files, *flags):
    """Yields the address of each thing that the server serves, by the name of its log event."""
    command = [sys.executable, "-m", "mner", "serve", "--port", 0, "--log-format", "json", *flags]
    command += ["--terms", files.terms, "--cues", files.cues, "--encoding", "gb18030"]
    with subprocess.Popen(map(str, command), stderr=subprocess.PIPE, text=True) as server:
        try:
            log = []
            while not log or log[-1].get("event") != "serving":
                line = server.stderr.readline()
                assert line, log
                log.append(json.loads(line))
            yield {each["event"]: each["address"] for each in log if "address" in each}
        finally:
            server.kill()


@pytest.fixture(scope="session")
def address(files):
    flags = ["--model", "zh-clinical", "--model", "en-clinical", "--device", "cpu", "--insecure"]
    with serve(files, *flags) as addresses:
        yield addresses["serving"]


@pytest.fixture(scope="session")
def secure_address(files):
    flags = ["--tls-cert", files.cert, "--tls-key", files.key, "--tls-client-ca", files.ca]
    flags += ["--token-file", files.token, "--health-port", 0, "--metrics-port", 0]
    with serve(files, *flags, "--host", "127.0.0.1", "--workers", 1) as addresses:
        assert addresses.keys() == {"serving", "health", "metrics"}
        yield addresses["serving"]
