"""`mner extract` finds clinical facts in this process, or through a server."""

from dataclasses import replace

from mner.cli.annotating import Output, OutputFormat, annotate_records, choose_format
from mner.cli.connection import Connection
from mner.cli.deidentifying import Deidentify, DeidentifyFlags, deidentify_first
from mner.cli.jobs import RecordJob
from mner.cli.options import OwnEntities, Sources, WithText, expand_flags, keep_last_model
from mner.export.formats import choose_layout
from mner.export.options import FormatOptions
from mner.files import STANDARD_INPUT
from mner.records import Options
from mner.settings import Settings


@expand_flags
def extract(
    *,
    sources: Sources,
    output_format: OutputFormat = None,
    output: Output = None,
    with_text: WithText = False,
    format_options: FormatOptions,
    own_entities: OwnEntities = False,
    settings: Settings,
    options: Options,
    deidentify: Deidentify = False,
    flags: DeidentifyFlags,
    connection: Connection,
) -> None:
    """Find the clinical facts in records.

    An INPUT of - is standard input. Exits with 3 if some records were refused.
    """
    settings = keep_last_model(settings)
    if connection.server:
        options = replace(options, model=str(settings.models[0]) if settings.models else "")
    output = None if output == STANDARD_INPUT else output
    output_format = output_format or choose_format(output, with_text)
    job = RecordJob(
        sources=sources,
        own_entities=own_entities,
        settings=settings,
        options=options,
        layout=choose_layout(output_format, with_text=with_text, options=format_options),
        output=output,
    )
    annotate_records(deidentify_first(job, flags, is_wanted=deidentify), connection)
