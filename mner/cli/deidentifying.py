"""What the commands that de-identify share: their flags, and what they say before they start."""

import logging
from dataclasses import dataclass, replace
from typing import Annotated

import typer

import mner
from mner.cli.jobs import RecordJob
from mner.cli.options import Sources
from mner.deidentification.key import NO_KEY, needs_key
from mner.errors import MnerError
from mner.export.deidentified import hide_originals
from mner.records import DeidentifyMode, DeidentifyOptions, Record
from mner.settings import Flag, Settings

_log = logging.getLogger(__name__)

Deidentify = Annotated[
    bool, typer.Option("--deidentify", help="Remove identifiers first, as mner deidentify does.")
]


@dataclass(frozen=True, kw_only=True)
class DeidentifyFlags:
    """How a command is told to de-identify."""

    mode: Annotated[
        DeidentifyMode | None,
        Flag(
            "--mode",
            metavar="MODE",
            help="What replaces an identifier: placeholder (the default), mask or surrogate.",
        ),
    ] = None
    replace_ids: Annotated[
        bool, Flag("--replace-ids", help="Replace record and patient ids. It needs a key.")
    ] = False
    identifier_columns: Annotated[
        tuple[str, ...],
        Flag(
            "--identifier-column",
            metavar="NAME",
            help="A column whose value is removed from the text. It may be repeated.",
            parse_as=list[str],
        ),
    ] = ()
    kept_columns: Annotated[
        tuple[str, ...],
        Flag(
            "--keep-column",
            metavar="NAME",
            help="A column or metadata that identifies nobody, to pass on. It may be repeated.",
            parse_as=list[str],
        ),
    ] = ()

    def apply_to(self, sources: Sources) -> Sources:
        """Returns sources that bring every column, and that complain if a named one is missing."""
        named = (*sources.metadata_columns, *self.identifier_columns)
        return replace(sources, metadata_columns=named, other_columns=True, may_list_headings=False)

    def to_options(self) -> DeidentifyOptions:
        """Returns the options that the flags stand for."""
        return DeidentifyOptions(
            mode=self.mode or DeidentifyMode.PLACEHOLDER,
            replace_ids=self.replace_ids,
            identifying_metadata=self.identifier_columns,
            kept_metadata=self.kept_columns,
        )


def deidentify_first(job: RecordJob, flags: DeidentifyFlags, *, is_wanted: bool) -> RecordJob:
    """Returns a job whose facts are those of the de-identified records, if that is wanted."""
    if not is_wanted:
        if flags != DeidentifyFlags() or job.settings.key_file:
            raise MnerError("the options for removing identifiers need --deidentify")
        return job
    return replace(
        job,
        sources=flags.apply_to(job.sources),
        options=replace(job.options, deidentify=flags.to_options()),
        layout=hide_originals(job.layout, replace_ids=flags.replace_ids),
    )


def begin_deidentifying(
    annotator: "mner.Client | mner.Extractor", options: DeidentifyOptions
) -> str:
    """Checks that the annotator has the key that it needs, and says what becomes of each field.

    Returns a mark of that key, so that a run does not resume under another.
    """
    mark = ""
    if needs_key(options):
        probe = Record(id="a record that no hospital has", text="")
        mark = annotator.deidentify(probe, DeidentifyOptions(replace_ids=True)).id
    _log.warning("%s", _describe_fields(options))
    return mark


def announce(options: DeidentifyOptions, settings: Settings) -> None:
    """Does as `begin_deidentifying`, for a job whose extractors are loaded elsewhere."""
    if needs_key(options) and not settings.key_file:
        raise MnerError(NO_KEY)
    _log.warning("%s", _describe_fields(options))


def _describe_fields(options: DeidentifyOptions) -> str:
    ids = "replaced" if options.replace_ids else "kept as they are (see --replace-ids)"
    dates = "cut to the year"
    if options.mode == DeidentifyMode.SURROGATE:
        dates = "moved for each patient id, or else for each record"
    kept = f", but for {', '.join(options.kept_metadata)}" if options.kept_metadata else ""
    return (
        f"record and patient ids are {ids}; a record's date is {dates}; "
        f"metadata and other columns are left out{kept or ' (see --keep-column)'}"
    )
