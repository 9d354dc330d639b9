"""Installed slim and outside the checkout, mner does its main job with no network."""

import shutil
import subprocess
import sys

from tests.cli.command import ROOT
from tests.slim import make_slim_environment

# Loaded by every Python process of the demo. gRPC's own loopback sockets are not Python's.
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        raise SystemExit("the network was used")

sys.addaudithook(refuse)
"""


def run(*arguments, **options):
    return subprocess.check_output(list(map(str, arguments)), encoding="utf-8", **options)


def copy_sources(folder):
    """Copies what a clone would hold, so the build cannot depend on a file that git ignores."""
    run("git", "init", "--quiet", "--bare", empty := folder.with_suffix(".git"))
    listing = ["ls-files", "-z", "--others", "--exclude-standard"]
    names = run("git", f"--git-dir={empty}", "--work-tree=.", *listing, cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def list_files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_the_demo_runs_from_a_wheel_of_the_sdist_of_a_clone(tmp_path, monkeypatch):
    monkeypatch.setenv("MNER_CUDA", "OFF")  # as on most hospitals' machines
    monkeypatch.setenv("CMAKE_ARGS", "-DCMAKE_CXX_FLAGS_RELEASE=-O0")  # to compile faster
    monkeypatch.delenv("PYTHONPATH", raising=False)
    copy_sources(clone := tmp_path / "clone")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")

    python, site = make_slim_environment(tmp_path / "slim")
    offline = ["--no-deps", "--no-index", "--no-compile"]
    run(sys.executable, "-m", "pip", "--python", python, "install", *offline, wheel)
    assert not list_files(clone / "mner") - list_files(site / "mner")
    assert not list_files(clone / "server/mner_server") - list_files(site / "mner_server")

    (site / "sitecustomize.py").write_text(NO_NETWORK)
    assert "阿莫西林" in run(python, clone / "examples/demo.py", cwd=tmp_path).split("drug")[1]
