"""`mner batch`"""

import contextlib
import dataclasses
import hashlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.extract import EXIT_SOME_REFUSED
from mner.cli.options import CuesFile, Device, DeviceName, Encoding, TermsFile
from mner.cli.progress import progress
from mner.cluster.shards import Setup
from mner.errors import MnerError
from mner.export.formats import Format, open_writer
from mner.export.writers import Writer
from mner.files import STANDARD_INPUT, codec_for
from mner.inputs.overlap import check_apart
from mner.inputs.paths import read_records
from mner.models.catalogue import bundled_names, locate
from mner.records import Record, Result


def batch(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Parquet, or the files and folders of extract."),
    ],
    output: Annotated[
        Path,
        typer.Option(metavar="PATH", help="Write here. The same command resumes a broken run."),
    ],
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Join this Ray cluster instead of starting one."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="By default one for each core, or each GPU.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="A bundled or saved model.")
    ] = None,
    output_format: Annotated[
        Format,
        typer.Option(
            "--format", case_sensitive=False, metavar="FORMAT", help=f"One of {', '.join(Format)}."
        ),
    ] = Format.JSONL,
    terms: TermsFile = None,
    cues: CuesFile = None,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
) -> None:
    """Extract on every core, or on a Ray cluster. Exits with 3 if some records were refused."""
    if not all(map(importlib.util.find_spec, ["ray", "pyarrow"])):
        raise MnerError("mner batch needs the ray extra; in mner's folder, pip install '.[ray]'")
    from mner.cluster.inputs import check_rereadable, find_files
    from mner.cluster.session import cluster_at, local_ray

    if output == STANDARD_INPUT:
        raise MnerError("mner batch writes to a file, because Ray prints on standard output")
    codec_for(encoding)
    files, tables = find_files(inputs, output), [table for table in (terms, cues) if table]
    check_rereadable([*files, *tables])
    check_apart([*files, *tables], output)
    if model and model not in bundled_names():
        model = str(locate(model))
    setup = Setup(model, device, terms and terms.absolute(), cues and cues.absolute(), encoding)
    # Loaded here first, so that a bad model or table shows before anything is started or written.
    models = dataclasses.replace(setup, device="cpu").load().list_models()
    digests = [hashlib.sha256(table.read_bytes()).hexdigest() for table in tables]
    job = repr((mner.__version__, models, encoding, digests))
    with (
        cluster_at(address) if address else local_ray(workers),
        open_writer(output_format, output, job) as writer,
        contextlib.redirect_stdout(sys.stderr),  # where Ray prints that a worker died
    ):
        from mner.cluster.pipeline import Shards, answer_all  # only now: it imports Ray

        writer.begin(read_records(files, encoding))
        unanswered = Shards(files, encoding, skipped=writer.tally.records)
        _write(answer_all(unanswered, setup, workers), writer)


def _write(answers: Iterable[tuple[Record, Result]], writer: Writer) -> None:
    example = ""
    with progress() as update:
        for record, result in answers:
            writer.write(record, result)
            if result.error and not example:
                example = f", such as: {result.error.message}"
            update(writer.tally.records, f"{writer.tally.records:,} records")
        writer.finish()
    if refused := writer.tally.refused:
        summary = f"{refused:,} of {writer.tally.records:,} records refused{example}"
        print(f"mner: {summary}", file=sys.stderr)
        raise typer.Exit(EXIT_SOME_REFUSED)
