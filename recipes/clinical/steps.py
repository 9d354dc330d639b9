"""Keeps each step's result in a folder that is named by a hash of the step's inputs."""

import hashlib
import logging
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

_log = logging.getLogger(__name__)


def run_step(work: Path, name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """Returns the folder of a step, and has `make` fill it unless it is complete.

    `inputs` holds the step's data and settings, and the folders of the steps that it reads.
    The code is no part of the hash, so use a new `work` folder after changing it.
    """
    encoded = msgspec.json.encode(inputs, enc_hook=lambda path: path.name, order="deterministic")
    digest = hashlib.sha256(encoded).hexdigest()
    folder = work / f"{name}-{digest[:12]}"
    if not (folder / "complete").exists():
        _log.info("making %s", folder)
        folder.mkdir(parents=True, exist_ok=True)
        started = time.process_time()
        make(folder)
        (folder / "complete").touch()
        _log.info("made %s in %.1f core-minutes", name, (time.process_time() - started) / 60)
    return folder
