"""Installed outside the checkout, mner does its main job with no network."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cli.command import ROOT

# Loaded by every Python process of the demo. gRPC's own loopback sockets are not Python's.
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        raise SystemExit("the network was used")

sys.addaudithook(refuse)
"""


def python(*arguments, **options):
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)], encoding="utf-8", **options
    )


def wheel_from_the_sdist(folder):
    python("-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel_from_the_sdist, git_url])
def test_the_demo_runs_from_an_installed_copy(source, tmp_path, monkeypatch):
    monkeypatch.setenv("MNER_CUDA", "OFF")  # as on most hospitals' machines
    monkeypatch.setenv("CMAKE_ARGS", "-DCMAKE_CXX_FLAGS_RELEASE=-O0")  # to compile sooner
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    python("-m", "pip", "install", *offline, "--target", site, source(tmp_path / "dist"))
    (site / "sitecustomize.py").write_text(NO_NETWORK)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    program = "import mner._native, mner_server; print(mner._native.__file__, mner_server.__file__)"
    assert python("-c", program, **elsewhere).count(str(site)) == 2
    assert "阿莫西林" in python("examples/demo.py", **elsewhere).split("drug")[1]
    assert (site / "mner/v1/extraction_pb2.pyi").is_file()
    assert len(list(site.glob("mner/bundled/*/README.md"))) == 2
