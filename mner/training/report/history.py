"""Reads the loss and dev score of each epoch from a model's folder."""

import json
import logging
import math
from pathlib import Path
from typing import NamedTuple

from mner.models.catalogue import HISTORY_FILE

_log = logging.getLogger(__name__)


class Epoch(NamedTuple):
    number: int
    loss: float
    dev_f1: float


def read_history(folder: Path) -> list[Epoch]:
    """Empty if there is none. A damaged one costs the page its curve and nothing else."""
    path = folder / HISTORY_FILE
    try:
        rows = json.loads(path.read_bytes())
        epochs = [
            Epoch(int(row["epoch"]), float(row["loss"]), float(row["dev_f1"])) for row in rows
        ]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, KeyError):
        _log.warning("%s is not a list of epoch, loss and dev_f1; the report has no curve", path)
        return []
    return [epoch for epoch in epochs if math.isfinite(epoch.loss)]
