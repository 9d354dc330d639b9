"""Reads a recipe: which model to build, from what, and how to train it."""

import contextlib
import dataclasses
import difflib
import functools
import math
import tomllib
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mner.errors import MnerError
from mner.files import read_lines
from mner.models.architectures import ARCHITECTURES
from mner.models.paper import PaperSettings
from mner.training.settings import AugmentationSettings, TrainingSettings

_BUILT_IN = Path(__file__).with_name("builtin")
_MAY_BE_ZERO = frozenset({"seed", "margin", "band"})

Table = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    architecture: str
    # `bundled`, a bundled or saved model, or a `transformers` name or folder.
    encoder: str = ""
    # `bundled`, a bundled or saved model, a word list or a word2vec file. Empty trains one.
    lexicon: str = ""
    model: PaperSettings
    training: TrainingSettings


def load_recipe(name_or_file: str, overrides: Iterable[Table] = ()) -> Recipe:
    """A file names its `architecture`, and holds only what differs from that built-in recipe."""
    chosen = (
        {"architecture": name_or_file} if name_or_file in ARCHITECTURES else _read(name_or_file)
    )
    chosen = functools.reduce(_merged, overrides, chosen)
    architecture = chosen.get("architecture")
    if not isinstance(architecture, str) or architecture not in ARCHITECTURES:
        _check_names(chosen, typing.get_type_hints(Recipe), "")
        raise MnerError(
            f"the recipe's architecture must be {_choices(architecture, ARCHITECTURES)}"
        )
    table = _merged({"model": {}} | _read(str(_BUILT_IN / f"{architecture}.toml")), chosen)
    recipe: Recipe = _settings(Recipe, table, "", model=ARCHITECTURES[architecture].settings_type)
    return recipe


def assignment(text: str) -> Table:
    """`model.recurrence=lstm` as a table. A value that is not TOML is a string."""
    path, equals, written = text.partition("=")
    if not equals:
        raise MnerError(f"--set takes NAME=VALUE, such as model.dropout=0.3, not {text!r}")
    value: Any = written.strip()
    with contextlib.suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {written}")["value"]
    return nested(path.strip(), value)


def nested(path: str, value: Any) -> Table:
    for name in reversed(path.split(".")):
        value = {name: value}
    return dict(value)


def _read(file: str) -> Table:
    if not Path(file).is_file():
        raise MnerError(f"the recipe {file} must be a TOML file or {_choices(file, ARCHITECTURES)}")
    try:
        return tomllib.loads("".join(read_lines(Path(file))))
    except tomllib.TOMLDecodeError as error:
        raise MnerError(f"{file} is not valid TOML: {error}") from None


def _merged(base: Table, changes: Table) -> Table:
    return base | {
        name: _merged(base[name], value)
        if isinstance(value, dict) and isinstance(base.get(name), dict)
        else value
        for name, value in changes.items()
    }


def _settings(kind: Any, table: object, prefix: str, **narrower: type) -> Any:
    if not isinstance(table, dict):
        raise MnerError(f"{prefix.rstrip('.')} must be a table of settings")
    kinds = typing.get_type_hints(kind) | narrower
    _check_names(table, kinds, prefix)
    values = {}
    for name, value in table.items():
        if dataclasses.is_dataclass(kinds[name]):
            value = _settings(kinds[name], value, f"{prefix}{name}.")
        elif wanted := _unmet(kinds[name], name, value, kind is AugmentationSettings):
            raise MnerError(f"{prefix}{name} must be {wanted}, not {value!r}")
        values[name] = value
    return kind(**values)


def _check_names(table: Table, kinds: Mapping[str, Any], prefix: str) -> None:
    """A right name in the wrong table is the commonest slip, so inner tables are searched too."""
    known = _paths(kinds)
    for name in table.keys() - kinds.keys():
        if close := difflib.get_close_matches(name.lower(), known, n=1):
            raise MnerError(f"no setting is named {prefix}{name}; try {prefix}{known[close[0]]}")
        raise MnerError(f"no setting is named {prefix}{name}; there are {', '.join(kinds)}")


def _paths(kinds: Mapping[str, Any]) -> dict[str, str]:
    inner = {
        leaf: f"{name}.{path}"
        for name, kind in kinds.items()
        if dataclasses.is_dataclass(kind)
        for leaf, path in _paths(typing.get_type_hints(kind)).items()
    }
    return inner | {name: name for name in kinds}


def _unmet(kind: Any, name: str, value: Any, is_probability: bool) -> str | None:
    if typing.get_origin(kind) is typing.Literal:
        return None if value in typing.get_args(kind) else _choices(value, typing.get_args(kind))
    if kind in (bool, str):
        return None if type(value) is kind else {bool: "true or false", str: "a string"}[kind]
    if kind is int:
        least = 0 if name in _MAY_BE_ZERO else 1
        is_met = type(value) is int and least <= value < 2**32
        return None if is_met else f"a whole number from {least}"
    most = 1 if is_probability or name.endswith("dropout") else math.inf
    is_met = type(value) in (int, float) and 0 <= value <= most
    return None if is_met else "a number from 0" + (" to 1" if most == 1 else "")


def _choices(given: object, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(given).lower(), list(choices), n=1)
    return f"one of {', '.join(choices)}" + (f" (did you mean {close[0]}?)" if close else "")
