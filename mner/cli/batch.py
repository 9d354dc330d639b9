"""`mner batch` does the work of `mner extract` on Ray."""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.deidentifying import Deidentify, DeidentifyFlags, announce, deidentify_first
from mner.cli.jobs import RecordJob
from mner.cli.options import OwnEntities, Sources, WithText, expand_flags, keep_last_model
from mner.cluster.session import cluster_at, local_ray
from mner.cluster.shards import Work
from mner.errors import MnerError
from mner.export.formats import Format, choose_layout
from mner.export.options import FormatOptions
from mner.files import STANDARD_INPUT
from mner.inputs.paths import is_pipe
from mner.models.catalogue import bundled_names, locate
from mner.operations import ANNOTATE, Operation, OptionsT, ResultT
from mner.records import Options, Record
from mner.settings import DeviceName, Settings

Address = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Join this Ray cluster instead of starting one."),
]


@expand_flags
def batch(
    *,
    sources: Sources,
    output: Annotated[
        Path,
        typer.Option(metavar="PATH", help="Write here. The same command resumes a broken run."),
    ],
    output_format: Annotated[
        Format,
        typer.Option(
            "--format", case_sensitive=False, metavar="FORMAT", help=f"One of {', '.join(Format)}."
        ),
    ] = Format.JSONL,
    address: Address = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="By default one for each core, or each GPU.")
    ] = None,
    with_text: WithText = False,
    format_options: FormatOptions,
    own_entities: OwnEntities = False,
    settings: Settings,
    options: Options,
    as_field: Annotated[
        bool, typer.Option("--as-field", help="Code each record as a field, as mner code does.")
    ] = False,
    label: Annotated[
        str, typer.Option("--label", metavar="LABEL", help="With --as-field, as for mner code.")
    ] = "",
    deidentify: Deidentify = False,
    flags: DeidentifyFlags,
) -> None:
    """Extract on every core, or on a Ray cluster. Exits with 3 if some records were refused."""
    check_ray(output, "mner batch")
    if as_field:
        if not settings.terms:
            raise MnerError("--as-field needs a table of codes; name it with --terms")
        sources = replace(sources, lone_heading=False)
        options = replace(options, as_field=True, field_label=label)
    elif label:
        raise MnerError("--label needs --as-field")
    job = RecordJob(
        sources=sources,
        prefer_parquet=True,
        own_entities=own_entities,
        settings=keep_last_model(settings),
        options=options,
        layout=choose_layout(output_format, with_text=with_text, options=format_options),
        output=output,
    )
    job = deidentify_first(job, flags, is_wanted=deidentify)
    if job.options.deidentify:
        announce(job.options.deidentify, job.settings)
    run_on_ray(job, ANNOTATE, address=address, workers=workers, may_spill=not deidentify)


def check_ray(output: Path | None, command: str) -> None:
    """Raises `MnerError` if Ray is missing, or the output is no file."""
    if not all(map(importlib.util.find_spec, ["ray", "pyarrow"])):
        raise MnerError(f"{command} needs the ray extra; in mner's folder, pip install '.[ray]'")
    if output in (None, STANDARD_INPUT):
        raise MnerError(f"{command} writes to a file, because Ray prints on standard output")


def run_on_ray(
    job: RecordJob[OptionsT, ResultT],
    operation: Operation[OptionsT, ResultT],
    *,
    address: str | None,
    workers: int | None,
    may_spill: bool = True,
) -> None:
    """Runs a job on the cluster at `address`, or on a Ray of its own.

    Unless `may_spill`, a Ray of its own never writes records to a temporary file.
    """
    for file in [*job.files, *job.settings.list_files()]:
        if is_pipe(file) or not file.is_file():
            raise MnerError(f"{file} is not a file; on Ray, files are read more than once")
    settings = _with_absolute_paths(job.settings)
    # Loaded here first, so that a bad model or table shows before anything is started or written.
    models = mner.Extractor.from_settings(replace(settings, device=DeviceName.CPU)).list_models()
    work = Work(operation=operation, options=job.options, settings=settings)

    def answer(_: Iterator[Record], skipped: int) -> Iterator[tuple[Record, ResultT]]:
        from mner.cluster.pipeline import answer_all  # it imports Ray, which must be set up first

        return answer_all(job.read, work, skipped=skipped, workers=workers)

    with (
        cluster_at(address) if address else local_ray(workers, may_spill=may_spill),
        contextlib.redirect_stdout(sys.stderr),  # where Ray prints that a worker died
    ):
        job.run(answer, models=models)


def _with_absolute_paths(settings: Settings) -> Settings:
    """Returns settings that hold in any working folder, as a worker may have another."""
    models = tuple(name if name in bundled_names() else locate(name) for name in settings.models)
    return replace(settings, models=models).map_files(Path.absolute)
