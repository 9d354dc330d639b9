"""Declares the flags that several commands share, and turns dataclasses into groups of flags."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

import typer

from mner.corpus.units import UNIT_FLAG, Unit
from mner.inputs.options import ReadOptions
from mner.operations import MAX_CANDIDATES
from mner.records import Options
from mner.settings import DEVICE_FLAG, ENCODING_FLAG, DeviceName, Flag, Settings

_INPUTS = "INPUT..."


def _to_option(flag: Flag) -> Any:
    if flag.name == _INPUTS:
        return typer.Argument(metavar=flag.name, help=flag.help)
    return typer.Option(flag.name, metavar=flag.metavar, help=flag.help, case_sensitive=False)


Device = Annotated[DeviceName, _to_option(DEVICE_FLAG)]
Encoding = Annotated[str, _to_option(ENCODING_FLAG)]
GoldUnit = Annotated[
    Unit | None,
    typer.Option(
        UNIT_FLAG,
        case_sensitive=False,
        help="What the annotations' offsets count, if not what their format usually does.",
    ),
]
TrustGold = Annotated[
    bool, typer.Option("--trust-gold", help="Train even if many gold spans look unlearnable.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OwnEntities = Annotated[
    bool, typer.Option("--own-entities", help="Take each JSON record's entities; run no model.")
]
WithText = Annotated[bool, typer.Option("--with-text", help="Add each record's text to jsonl.")]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sources(ReadOptions):
    """The arguments and flags by which a command is told what to read. Give it to `RecordJob`."""

    # Strings and not paths, because `Path` would drop a slash from a URL.
    inputs: Annotated[
        tuple[str, ...],
        Flag(
            _INPUTS,
            help="Tables, documents, text files, folders, or a database URL with --query.",
            parse_as=list[str],
        ),
    ] = dataclasses.field(repr=False)  # a URL may hold a password


# `Options` is a public type, so its flags are declared here and not in its annotations.
_FLAGS_OF_OPTIONS = {
    "min_score": typer.Option(min=0, max=1, metavar="SCORE", help="Drop entities that score less."),
    "skip_sections": typer.Option("--no-sections", help="Skip sections."),
    "skip_assertion": typer.Option("--no-assertion", help="Skip negation, doubt, person and time."),
    "skip_attributes": typer.Option("--no-attributes", help="Skip doses, values and the like."),
    "skip_codes": typer.Option("--no-codes", help="Skip the term table."),
    "candidates": typer.Option(
        min=0, max=MAX_CANDIDATES, metavar="N", help="Also give the N best codes, sure or not."
    ),
}


def expand_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces each dataclass among a command's parameters with a flag for each of its fields.

    A field's annotation holds its `Flag` or `typer.Option`. The command gets the dataclass, built
    from the flags.
    """
    groups: dict[str, tuple[type, list[inspect.Parameter]]] = {}
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        group = parameter.annotation
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            flags = _list_flags(group)
            groups[parameter.name] = (group, flags)
            parameters += flags
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        for name, (group, flags) in groups.items():
            given = {flag.name: arguments.pop(flag.name) for flag in flags}
            values = {
                field: tuple(value) if isinstance(value, list) else value
                for field, value in given.items()
                if value is not None
            }
            arguments[name] = group(**values)
        command(**arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _list_flags(group: type) -> list[inspect.Parameter]:
    """Returns a parameter, as typer reads it, for each field that has a flag."""
    hints = get_type_hints(group, include_extras=True)
    flags = []
    for field in dataclasses.fields(group):
        hint = hints[field.name]
        if group is Options and field.name in _FLAGS_OF_OPTIONS:
            hint = Annotated[hint, _FLAGS_OF_OPTIONS[field.name]]
        if not hasattr(hint, "__metadata__"):
            continue
        field_type, flag = get_args(hint)
        if isinstance(flag, Flag):
            hint = Annotated[flag.parse_as or field_type, _to_option(flag)]
        default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
        flags.append(
            inspect.Parameter(
                name=field.name,
                kind=inspect.Parameter.KEYWORD_ONLY,
                default=None if default == () else default,
                annotation=hint,
            )
        )
    return flags


def list_given_flags(settings: Settings) -> list[str]:
    """Lists the flags of the settings that differ from their defaults."""
    hints = get_type_hints(type(settings), include_extras=True)
    return [
        get_args(hints[field.name])[1].name
        for field in dataclasses.fields(settings)
        if getattr(settings, field.name) != field.default
    ]


def keep_last_model(settings: Settings) -> Settings:
    """Keeps only the last `--model`, for the commands that take one."""
    return dataclasses.replace(settings, models=tuple(filter(None, settings.models[-1:])))
