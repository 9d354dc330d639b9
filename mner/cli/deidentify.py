"""`mner deidentify` removes identifiers in this process, through a server or on Ray."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.annotating import Output
from mner.cli.batch import Address, check_ray, run_on_ray
from mner.cli.connection import Connection
from mner.cli.deidentifying import DeidentifyFlags, announce, begin_deidentifying
from mner.cli.jobs import RecordJob, answer_from_stream
from mner.cli.options import Device, Encoding, Sources, expand_flags
from mner.errors import MnerError
from mner.export.deidentified import TextFormat, choose_text_layout
from mner.files import STANDARD_INPUT
from mner.operations import DEIDENTIFY
from mner.settings import DeviceName, Settings


@expand_flags
def deidentify(
    *,
    sources: Sources,
    flags: DeidentifyFlags,
    key_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The secret key for surrogates and replaced ids."),
    ] = None,
    output_format: Annotated[
        TextFormat | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            metavar="FORMAT",
            help=f"One of {', '.join(TextFormat)}. By default table on a terminal, else jsonl.",
        ),
    ] = None,
    output: Output = None,
    encoding: Encoding = Settings.encoding,
    device: Device = DeviceName.AUTO,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Run on Ray, with so many workers.")
    ] = None,
    address: Address = None,
    connection: Connection,
) -> None:
    """Remove names, numbers, places and dates from records. A person must check a sample.

    An INPUT of - is standard input. Exits with 3 if some records were refused.
    """
    output = None if output == STANDARD_INPUT else output
    options = flags.to_options()
    output_format = output_format or _choose_format(output)
    job = RecordJob(
        sources=flags.apply_to(sources),
        settings=Settings(device=device.value, encoding=encoding, key_file=key_file),
        options=options,
        layout=choose_text_layout(output_format, replace_ids=options.replace_ids),
        output=output,
    )
    if workers or address:
        if connection.server:
            raise MnerError("--workers and --address are for Ray, and --server is for a server")
        check_ray(output, "mner deidentify on Ray")
        announce(options, job.settings)
        run_on_ray(job, DEIDENTIFY, address=address, workers=workers, may_spill=False)
        return
    with connection.open(job.settings) as annotator:
        server = (connection.server or "") + begin_deidentifying(annotator, options)
        answer = answer_from_stream(lambda records: annotator.deidentify_stream(records, options))
        job.run(answer, models=annotator.list_models(), server=server)


def _choose_format(output: Path | None) -> TextFormat:
    """Goes by the output's suffix, if it has that of a format."""
    if not output:
        return TextFormat.TABLE if sys.stdout.isatty() else TextFormat.JSONL
    suffix = output.suffix[1:].lower()
    return TextFormat(suffix) if suffix in list(TextFormat) else TextFormat.JSONL
