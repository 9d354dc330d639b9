"""`mner extract` finds clinical facts in this process, or through a server."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.connection import Connection
from mner.cli.jobs import RecordJob, answer_from_stream
from mner.cli.options import (
    OwnEntities,
    Sources,
    WithText,
    expand_flags,
    keep_last_model,
    list_given_flags,
)
from mner.errors import MnerError
from mner.export.formats import Format, choose_layout
from mner.files import STANDARD_INPUT
from mner.records import Options
from mner.settings import Settings

_log = logging.getLogger(__name__)


@expand_flags
def extract(
    *,
    sources: Sources,
    output_format: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            metavar="FORMAT",
            help=f"One of {', '.join(Format)}. By default table on a terminal, else jsonl.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write here. The same command resumes a broken run."),
    ] = None,
    with_text: WithText = False,
    own_entities: OwnEntities = False,
    settings: Settings,
    options: Options,
    connection: Connection,
) -> None:
    """Find the clinical facts in records.

    An INPUT of - is standard input. Exits with 3 if some records were refused.
    """
    settings = keep_last_model(settings)
    if connection.server:
        _check_for_server(settings)
        options = replace(options, model=str(settings.models[0]) if settings.models else "")
    output = None if output == STANDARD_INPUT else output
    output_format = output_format or _choose_format(output, with_text)
    job = RecordJob(
        sources=sources,
        own_entities=own_entities,
        settings=settings,
        options=options,
        layout=choose_layout(output_format, with_text=with_text),
        output=output,
    )
    if connection.server:
        with connection.connect() as client:
            _run(job, client, connection.server)
    else:
        _run(job, mner.Extractor.from_settings(settings))


def _run(job: RecordJob, annotator: "mner.Client | mner.Extractor", server: str = "") -> None:
    models = annotator.list_models()
    names = [model.name for model in models]
    if job.options.model and job.options.model not in names:
        raise MnerError(f"{server} has no model {job.options.model}; it has {', '.join(names)}")
    answer = answer_from_stream(lambda records: annotator.annotate_stream(records, job.options))
    job.run(answer, models=models, server=server)


def _check_for_server(settings: Settings) -> None:
    """Refuses the settings that a server was loaded with, and that a caller cannot change."""
    if flags := [f for f in list_given_flags(settings) if f not in ("--model", "--encoding")]:
        raise MnerError(
            f"the server has its own settings ({', '.join(flags)}); give them to mner serve"
        )


def _choose_format(output: Path | None, with_text: bool) -> Format:
    if output and (named := output.suffix[1:].lower()) in (Format.CSV, Format.HTML):
        _log.warning("%s gets JSON Lines, unless you add --format %s", output, named)
    return Format.TABLE if not output and not with_text and sys.stdout.isatty() else Format.JSONL
