"""`mner code` codes a column of diagnoses or operations."""

from dataclasses import replace
from typing import Annotated

import typer

from mner.cli.annotating import Output, OutputFormat, annotate_records, choose_format
from mner.cli.connection import Connection
from mner.cli.jobs import RecordJob
from mner.cli.options import Sources, WithText, expand_flags, keep_last_model
from mner.errors import MnerError
from mner.export.formats import choose_layout
from mner.export.options import FormatOptions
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
    output_format: OutputFormat = None,
    output: Output = None,
    with_text: WithText = False,
    format_options: FormatOptions,
    settings: Settings,
    options: Options,
    connection: Connection,
) -> None:
    """Code fields of diagnoses or operations. Each part of a field becomes an entity.

    An INPUT of - is standard input. Exits with 3 if some records were refused.
    """
    if not connection.server and not settings.terms:
        raise MnerError("mner code needs a table of codes; name it with --terms")
    output = None if output == STANDARD_INPUT else output
    job = RecordJob(
        sources=replace(sources, lone_heading=False),
        settings=keep_last_model(settings),
        options=replace(options, as_field=True, field_label=label),
        layout=choose_layout(
            output_format or choose_format(output, with_text),
            with_text=with_text,
            options=format_options,
        ),
        output=output,
    )
    annotate_records(job, connection)
