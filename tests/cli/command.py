import contextlib
import os
import pty
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from mner.cli.main import app

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "examples/records.jsonl"


def command(*arguments):
    return [sys.executable, "-m", "mner", *map(str, arguments)]


def mner(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def in_process(*arguments):
    """Spares the seconds that a new process takes to import torch. An `MnerError` is raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    shown = b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command(*arguments), stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown.decode()
