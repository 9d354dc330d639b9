"""Validates a recipe or a config with msgspec, and says how to correct what it refuses."""

import difflib
import enum
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from mner.errors import MnerError

StructType = TypeVar("StructType", bound=Struct)

_PLAIN_TYPES = {bool: "true or false", str: "a string", float: "a number"}


class InvalidSettingError(MnerError):
    """A setting has a wrong name or value. The message names it and gives the remedy."""


def validate(table: object, struct: type[StructType], **subtypes: type) -> StructType:
    """Converts a parsed TOML or JSON table to `struct`.

    `subtypes` gives the exact type of each field whose type depends on the architecture.
    """
    fields = list(subtypes.items())
    exact = msgspec.defstruct(struct.__name__, fields, bases=(struct,), kw_only=True)
    if problem := _find_problem(table, exact, path=""):
        raise InvalidSettingError(problem)
    return struct(**msgspec.structs.asdict(msgspec.convert(table, exact)))


def check_names(table: Mapping[str, object], struct: type[Struct]) -> None:
    """Refuses a name that `struct` does not have, without looking at any value."""
    for name in table:
        if name not in _fields(struct):
            raise InvalidSettingError(_describe_unknown(name, _fields(struct), prefix=""))


def describe_choices(given: object, choices: Iterable[str]) -> str:
    """Lists the choices, and suggests the one that is closest to `given`."""
    by_lowercase = {choice.lower(): choice for choice in choices if choice}
    close = difflib.get_close_matches(str(given).lower(), by_lowercase, n=1)
    suggestion = f" (did you mean {by_lowercase[close[0]]}?)" if close else ""
    return f"one of {', '.join(by_lowercase.values())}{suggestion}"


def _find_problem(value: object, annotation: Any, path: str) -> str | None:
    """Describes the innermost part of `value` that msgspec refuses, if there is one."""
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        refusal = f"{path}: {error}" if path else str(error)
    else:
        return None
    if not (_is_struct(annotation) or typing.get_origin(annotation) is dict):
        expected = _describe_type(annotation, value)
        return f"{path} must be {expected}, not {value!r}" if expected else refusal
    if not isinstance(value, dict):
        return f"{path} must be a table of settings"
    prefix = f"{path}." if path else ""
    is_struct = _is_struct(annotation)
    types = _fields(annotation) if is_struct else dict.fromkeys(value, annotation.__args__[1])
    for name, inner in value.items():
        if name not in types:
            return _describe_unknown(name, types, prefix)
        if problem := _find_problem(inner, types[name], prefix + name):
            return problem
    return refusal


def _describe_type(annotation: Any, given: object) -> str | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return str(arguments[1].description)
    if origin is typing.Literal:
        return describe_choices(given, arguments)
    if origin is typing.Union:  # `X | None`
        return _describe_type(arguments[0], given)
    if isinstance(annotation, enum.EnumType):
        return describe_choices(given, map(str, annotation))
    return _PLAIN_TYPES.get(annotation)


def _describe_unknown(name: str, types: Mapping[str, Any], prefix: str) -> str:
    """Suggests a known name. Inner tables are searched too: a name is often in the wrong one."""
    paths = _paths(types)
    if close := difflib.get_close_matches(name.lower(), paths, n=1):
        return f"no setting is named {prefix}{name}; try {prefix}{paths[close[0]]}"
    return f"no setting is named {prefix}{name}; there are {', '.join(types)}"


def _paths(types: Mapping[str, Any]) -> dict[str, str]:
    """Maps the name of each setting, at any depth, to its dotted path."""
    inner = {
        leaf: f"{name}.{path}"
        for name, annotation in types.items()
        if _is_struct(annotation)
        for leaf, path in _paths(_fields(annotation)).items()
    }
    return inner | {name: name for name in types}


def _is_struct(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


def _fields(struct: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(struct)}
