"""`mner code` codes a column of diagnoses or operations."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.connection import Connection
from mner.cli.extract import _check_for_server, _choose_format, _run
from mner.cli.jobs import RecordJob
from mner.cli.options import Sources, WithText, expand_flags, keep_last_model
from mner.errors import MnerError
from mner.export.formats import Format, choose_layout
from mner.files import STANDARD_INPUT
from mner.records import Options
from mner.settings import Settings


@expand_flags
def code(
    *,
    sources: Sources,
    label: Annotated[
        str,
        typer.Option(
            "--label",
            metavar="LABEL",
            help="Such as disease or procedure. By default, what the tables are for.",
        ),
    ] = "",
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
    settings: Settings,
    options: Options,
    connection: Connection,
) -> None:
    """Code fields of diagnoses or operations. Each part of a field becomes an entity.

    An INPUT of - is standard input. Exits with 3 if some records were refused.
    """
    if connection.server:
        _check_for_server(settings)
    elif not settings.terms:
        raise MnerError("mner code needs a table of codes; name it with --terms")
    output = None if output == STANDARD_INPUT else output
    job = RecordJob(
        sources=replace(sources, lone_heading=False),
        settings=keep_last_model(settings),
        options=replace(options, as_field=True, field_label=label),
        layout=choose_layout(
            output_format or _choose_format(output, with_text), with_text=with_text
        ),
        output=output,
    )
    if connection.server:
        with connection.connect() as client:
            _run(job, client, connection.server)
    else:
        _run(job, mner.Extractor.from_settings(job.settings))
