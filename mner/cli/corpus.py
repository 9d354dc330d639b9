"""`mner corpus`"""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mner.cli.options import AsJson, Encoding, GoldUnit
from mner.corpus.reading import read_corpus

if TYPE_CHECKING:
    from mner.training.audit import Audit

_log = logging.getLogger(__name__)

app = typer.Typer(no_args_is_help=True, help="Look into annotated documents.")


@app.command()
def check(
    path: Annotated[Path, typer.Argument(help="An annotated file or folder, in any known format.")],
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
    offset_unit: GoldUnit = None,
) -> None:
    """Count documents, entities and labels, and locate the spans that tags cannot express."""
    from mner.training.audit import audit
    from mner.training.gold import find_problems

    documents = read_corpus(path, encoding, offset_unit)
    result = audit(documents)
    if as_json:
        details = {"labels": result.labels, "findings": [asdict(each) for each in result.findings]}
        print(json.dumps(result.counts | details, ensure_ascii=False))
    else:
        _print_listing(result)
    for problem in find_problems([each for each in documents if each.is_annotated]):
        verdict = "training would be refused: " if problem.wastes_run else ""
        _log.warning("%s%s", verdict, problem.describe("gold"))


def _print_listing(result: "Audit") -> None:
    # The counts come last, so that a long list does not push them off the screen.
    for each in result.findings:
        print(f"{each.origin}: {each.kind}: {each.label} [{each.start}, {each.end}) {each.cause}")
    if result.findings:
        print()
    for name, count in result.counts.items():
        print(f"{count:11,} {name}", flush=True)
        if name == "entities":
            for label, times in result.labels.items():
                print(f"{times:11,}   {label}")
