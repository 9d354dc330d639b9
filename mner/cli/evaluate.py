"""`mner evaluate`"""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import AsJson, Device, DeviceName, Encoding
from mner.cli.progress import progress
from mner.corpus.documents import Document
from mner.corpus.json_lines import read_corpus
from mner.errors import MnerError
from mner.models.catalogue import DEFAULT_MODEL, locate

_log = logging.getLogger(__name__)


def evaluate(
    data: Annotated[Path, typer.Option(help="Annotated JSON Lines.")],
    model: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="A bundled or saved model.")
    ] = DEFAULT_MODEL,
    labels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Score only these labels.")
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
) -> None:
    """Score a model against annotations: strict span precision, recall and F1."""
    folder, documents = locate(model), read_corpus(data, encoding)

    from mner.models.storage import load_model
    from mner.ops.devices import choose_device
    from mner.training import metrics

    tagger = load_model(folder).to(choose_device(device))
    tagger.prepare_for_serving()
    chosen = [label.strip() for label in labels.split(",")] if labels else []
    if unknown := [label for label in chosen if label not in tagger.labels]:
        raise MnerError(f"the model has no label {unknown[0]!r}; it has {', '.join(tagger.labels)}")
    report = metrics.evaluate(tagger, _with_progress(documents))
    if chosen:
        report = report.restricted_to(chosen)
    if missing := [label for label in report.labels if label not in tagger.labels]:
        _log.warning("the model has no label %s; such spans count as missed", ", ".join(missing))
    print(json.dumps(report.as_json(), ensure_ascii=False) if as_json else report.as_markdown())


def _with_progress(documents: Sequence[Document]) -> Iterator[Document]:
    with progress(len(documents)) as update:
        for done, document in enumerate(documents):
            update(done, f"{done:,} of {len(documents):,} documents")
            yield document
