"""Reads a recipe: which model to build, from what, and how to train it."""

import contextlib
import functools
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from mner.errors import MnerError
from mner.files import read_lines
from mner.layers.settings import Table
from mner.models.settings import ARCHITECTURES, ModelSettings
from mner.models.validation import check_names, describe_choices, validate
from mner.records import Kind
from mner.training.settings import FineTuningSettings, TrainingSettings

_BUILT_IN = Path(__file__).with_name("builtin")
# A smaller window may have no room for a token of many pieces between its margins.
_SMALLEST_WINDOW = 32

Toml = dict[str, Any]


class Recipe(Table, frozen=True, kw_only=True):
    architecture: str
    # `bundled`, a bundled or saved model, or a `transformers` name or folder.
    encoder: str = ""
    # `bundled`, a bundled or saved model, a word list or a word2vec file. Empty trains one.
    lexicon: str = ""
    # The kinds of those labels whose spelling does not show it, or shows a wrong one.
    kinds: dict[str, Kind] = msgspec.field(default_factory=dict)
    model: ModelSettings
    training: TrainingSettings
    fine_tuning: FineTuningSettings = msgspec.field(default_factory=FineTuningSettings)

    def __post_init__(self) -> None:
        if self.model.window < _SMALLEST_WINDOW:
            raise ValueError(f"model.window must be at least {_SMALLEST_WINDOW}")
        if getattr(self.model, "attention_width", 0) % getattr(self.model, "heads", 1):
            raise ValueError("model.attention_width must be a multiple of model.heads")


def load_recipe(name_or_file: str, overrides: Iterable[Toml] = ()) -> Recipe:
    """Loads a built-in recipe or a file, and applies the overrides in order.

    A file names its `architecture`, and holds only what differs from that built-in recipe.
    """
    chosen = (
        {"architecture": name_or_file} if name_or_file in ARCHITECTURES else _read(name_or_file)
    )
    chosen = functools.reduce(_merge, overrides, chosen)
    architecture = chosen.get("architecture")
    if not isinstance(architecture, str) or architecture not in ARCHITECTURES:
        check_names(chosen, Recipe)  # `architecture` itself may be misspelt
        choices = describe_choices(architecture, ARCHITECTURES)
        raise MnerError(f"the recipe's architecture must be {choices}")
    table = _merge({"model": {}} | _read(str(_BUILT_IN / f"{architecture}.toml")), chosen)
    return validate(table, Recipe, model=ARCHITECTURES[architecture])


def parse_assignment(text: str) -> Toml:
    """Turns `model.recurrence=lstm` into a table. A value that is not TOML is a string."""
    path, equals, written = text.partition("=")
    if not equals:
        raise MnerError(f"--set takes NAME=VALUE, such as model.dropout=0.3, not {text!r}")
    value: Any = written.strip()
    with contextlib.suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {written}")["value"]
    return nest(path.strip(), value)


def nest(path: str, value: Any) -> Toml:
    """Returns a table that holds `value` at a dotted path."""
    for name in reversed(path.split(".")):
        value = {name: value}
    return dict(value)


def _read(file: str) -> Toml:
    if not Path(file).is_file():
        choices = describe_choices(file, ARCHITECTURES)
        raise MnerError(f"the recipe {file} must be a TOML file or {choices}")
    try:
        return tomllib.loads("".join(read_lines(Path(file))))
    except tomllib.TOMLDecodeError as error:
        raise MnerError(f"{file} is not valid TOML: {error}") from None


def _merge(base: Toml, changes: Toml) -> Toml:
    return base | {
        name: _merge(base[name], value)
        if isinstance(value, dict) and isinstance(base.get(name), dict)
        else value
        for name, value in changes.items()
    }
