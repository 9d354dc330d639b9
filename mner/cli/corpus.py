"""`mner corpus`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import AsJson, Encoding
from mner.corpus.reading import read_corpus

app = typer.Typer(no_args_is_help=True, help="Look into annotated documents.")


@app.command()
def check(
    path: Annotated[Path, typer.Argument(help="An annotated file or folder, in any known format.")],
    as_json: AsJson = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Count documents, entities and labels, and locate the spans that tags cannot express."""
    from mner.training.audit import audit

    result = audit(read_corpus(path, encoding))
    if as_json:
        details = {"labels": result.labels, "findings": [asdict(each) for each in result.findings]}
        print(json.dumps(result.counts | details, ensure_ascii=False))
        return
    # The counts come last, so that a long list does not push them off the screen.
    for each in result.findings:
        print(f"{each.origin}: {each.kind}: {each.label} [{each.start}, {each.end}) {each.cause}")
    if result.findings:
        print()
    for name, count in result.counts.items():
        print(f"{count:11,} {name}")
        if name == "entities":
            for label, times in result.labels.items():
                print(f"{times:11,}   {label}")
