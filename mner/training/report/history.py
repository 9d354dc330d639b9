"""Reads the loss and dev score of each epoch from a model's folder."""

import json
import logging
import math
from pathlib import Path

import msgspec

from mner.models.catalogue import HISTORY_FILE
from mner.training.checkpoints import Epoch

_log = logging.getLogger(__name__)


def read_history(folder: Path) -> list[Epoch]:
    """Returns the epochs, or none if the file is missing or damaged."""
    path = folder / HISTORY_FILE
    try:
        epochs = msgspec.convert(json.loads(path.read_bytes()), list[Epoch])
    except FileNotFoundError:
        return []
    except (ValueError, msgspec.ValidationError):
        _log.warning("%s is not a list of epoch, loss and dev_f1; the report has no curve", path)
        return []
    return [epoch for epoch in epochs if math.isfinite(epoch.loss)]
