"""Keeps a command from reading, or overwriting, what it writes."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from mner.errors import MnerError
from mner.files import STANDARD_INPUT


def check_apart(inputs: Iterable[Path], output: Path | None) -> None:
    """With no `output`, it is the file that the shell gave as standard output."""
    written = _identity(output or sys.stdout)
    folder = output.resolve() if output and output.is_dir() else None
    for path in inputs:
        is_same = written and written == _identity(sys.stdin if path == STANDARD_INPUT else path)
        if is_same or (folder and path.resolve().parent == folder):
            raise MnerError(f"{path} is output and also an input; write somewhere else")


def _identity(file: Path | TextIO) -> tuple[int, int] | None:
    """Only regular files have one: a terminal may well be both input and output."""
    with contextlib.suppress(OSError):
        status = os.stat(file if isinstance(file, Path) else file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
