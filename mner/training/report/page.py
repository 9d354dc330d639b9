"""Fills the page. Jinja escapes every value, so that records, labels and names stay text."""

import json
import logging
import math
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import jinja2
import msgspec

from mner.corpus.pairing import Outcome
from mner.models.catalogue import HISTORY_FILE
from mner.models.model import Model
from mner.training.audit import audit
from mner.training.checkpoints import Epoch
from mner.training.metrics import Answer, Report, reliability
from mner.training.report import mistakes
from mner.training.report.attention import heat_map

_log = logging.getLogger(__name__)

# Of each kind of mistake or flaw. The page says how many more there are.
_MOST_SHOWN = 200


def render(
    model: Model,
    folder: Path,
    data: Path,
    answers: Sequence[Answer],
    scores: Sequence[Report],
    min_score: float = 0.0,
) -> str:
    """Returns the page. `folder` holds the model, and `data` the documents.

    `scores` has the strict ones first. `min_score` is the least score that `answers` were held to.
    """
    documents = [document for document, _ in answers]
    comparisons = mistakes.compare(answers)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mner.training.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["grouped"] = "{:,}".format
    templates.filters["percent"] = lambda share: f"{100 * share:.1f}"
    templates.globals["points"] = lambda rows, x, y: list(map(attrgetter(x, y), rows))
    return templates.get_template("page.html").render(
        model=folder.name,
        data=data,
        scores=scores,
        min_score=min_score,
        audit=audit(documents),
        confusions=mistakes.confusions(comparisons),
        mistakes={
            outcome: mistakes.commonest(comparisons, outcome)
            for outcome in Outcome
            if outcome is not Outcome.CORRECT
        },
        reliability=reliability(answers),
        history=_read_history(folder),
        passages=heat_map(model, documents),
        most_shown=_MOST_SHOWN,
    )


def _read_history(folder: Path) -> list[Epoch]:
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
