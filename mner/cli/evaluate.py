"""`mner evaluate`"""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import AsJson, Device, Encoding, GoldUnit
from mner.cli.progress import progress
from mner.corpus.documents import Document
from mner.corpus.reading import read_gold
from mner.errors import MnerError
from mner.extras import import_extra
from mner.models.catalogue import DEFAULT_MODEL, locate
from mner.settings import DeviceName

_log = logging.getLogger(__name__)


def evaluate(
    data: Annotated[Path, typer.Option(help="An annotated file or folder, in any known format.")],
    model: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="A bundled or saved model.")
    ] = DEFAULT_MODEL,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Score only these labels.")
    ] = None,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, metavar="SCORE", help="Drop entities that score less.")
    ] = 0.0,
    reliability: Annotated[
        bool, typer.Option("--reliability", help="Also show how often each score is right.")
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page that shows the errors."),
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
    offset_unit: GoldUnit = None,
) -> None:
    """Score a model against annotations: strict, overlap and per-character F1."""
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise MnerError(f"--report needs an .html file in a folder that exists, not {report}")
    if math.isnan(min_score):
        raise MnerError("--min-score must be from 0 to 1")
    folder, documents = locate(model), read_gold(data, encoding, offset_unit)

    import_extra("torch", needed_for="mner evaluate")
    from mner.models.storage import load_model
    from mner.ops.devices import choose_device
    from mner.training import metrics

    loaded = load_model(folder).to(choose_device(device))
    loaded.prepare_for_serving()
    known = loaded.config.labels
    chosen = [label.strip() for label in labels.split(",")] if labels else []
    if unknown := [label for label in chosen if label not in known]:
        raise MnerError(f"the model has no label {unknown[0]!r}; it has {', '.join(known)}")
    found = metrics.drop_below(metrics.predict(loaded, _with_progress(documents)), min_score)
    answers = list(metrics.restrict_labels(found, chosen) if chosen else found)
    scores = [metrics.score(answers, metric) for metric in metrics.Metric]
    if chosen:
        scores = [each.restricted_to(chosen) for each in scores]
    strict, overlap, character = scores
    if missing := [label for label in strict.labels if label not in known]:
        _log.warning("the model has no label %s; such spans count as missed", ", ".join(missing))
    _warn_of_flaws([document for document, _ in answers], data)

    extras: dict[str, metrics.Report | metrics.Reliability]
    extras = {"overlap": overlap, "character": character}
    if reliability:
        extras["reliability"] = metrics.reliability(answers)
    if as_json:
        nested = {name: each.as_json() for name, each in extras.items()}
        print(json.dumps(strict.as_json() | nested, ensure_ascii=False))
    else:
        print(strict.as_markdown(), *(each.as_markdown() for each in extras.values()), sep="\n\n")
    if report:
        from mner.training.report.page import render

        page = render(loaded, folder, data, answers, scores, min_score)
        report.write_text(page, encoding="utf-8", errors="replace")


def _warn_of_flaws(documents: Sequence[Document], data: Path) -> None:
    from mner.training.audit import audit
    from mner.training.gold import find_shift_problem

    if problem := find_shift_problem(documents):
        _log.warning("%s", problem.describe("gold"))
    flaws = Counter(finding.kind for finding in audit(documents).findings)
    if counts := ", ".join(f"{count:,} {kind}" for kind, count in flaws.items()):
        _log.warning("gold spans: %s; all are scored; see `mner corpus check %s`", counts, data)


def _with_progress(documents: Sequence[Document]) -> Iterator[Document]:
    with progress(len(documents)) as update:
        for done, document in enumerate(documents):
            update(done, f"{done:,} of {len(documents):,} documents")
            yield document
