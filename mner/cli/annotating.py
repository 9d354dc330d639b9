"""What `mner extract` and `mner code` share: their output flags, and how they run a job."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.connection import Connection
from mner.cli.deidentifying import begin_deidentifying
from mner.cli.jobs import RecordJob, answer_from_stream
from mner.errors import MnerError
from mner.export.formats import Format

_log = logging.getLogger(__name__)

OutputFormat = Annotated[
    Format | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        metavar="FORMAT",
        help=f"One of {', '.join(Format)}. By default table on a terminal, else jsonl.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Write here. The same command resumes a broken run."),
]


def choose_format(output: Path | None, with_text: bool) -> Format:
    """Returns the format of a command that was given none."""
    if output and (named := output.suffix[1:].lower()) in ("csv", "html", "xlsx", "parquet"):
        _log.warning("%s gets JSON Lines, unless you add --format %s", output, named)
    return Format.TABLE if not output and not with_text and sys.stdout.isatty() else Format.JSONL


def annotate_records(job: RecordJob, connection: Connection) -> None:
    """Runs a job in this process, or through the connection's server."""
    options, server = job.options, connection.server or ""
    with connection.open(job.settings) as annotator:
        models = annotator.list_models()
        names = [model.name for model in models]
        if options.model and options.model not in names:
            raise MnerError(f"{server} has no model {options.model}; it has {', '.join(names)}")
        if options.deidentify:
            server += begin_deidentifying(annotator, options.deidentify)
        answer = answer_from_stream(lambda records: annotator.annotate_stream(records, options))
        job.run(answer, models=models, server=server)
