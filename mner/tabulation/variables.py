"""Reads a study's variables from TOML. Each mistake gets a message that names it."""

import difflib
import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mner.clinical.attributes.units import TIMES, to_ucum
from mner.clinical.characters import normalize_characters
from mner.clinical.vocabulary import SECTIONS
from mner.errors import MnerError
from mner.files import read_toml
from mner.records import Certainty, Experiencer, Temporality
from mner.tabulation.names import Codes, Names, fold_name
from mner.tabulation.periods import ANY_TIME, Period, to_period

_SELECTING_KEYS = ("names", "codes", "labels", "sections", "headings")
_KEYS = (
    *_SELECTING_KEYS,
    *("except", "system", "certainty", "experiencer", "temporality"),
    *("from", "to", "dated_by", "take", "attribute", "unit"),
)
_ATTRIBUTES = (
    *("value", "systolic", "diastolic", "range", "dose", "strength", "max_dose", "frequency"),
    *("route", "action", "duration", "amount", "site", "side", "size", "stage"),
)
_DOSES = ("dose", "strength", "max_dose")
_TOML_ADVICE = (
    'Put text in plain quotes, as in names = ["糖尿病", "消渴"], with plain commas. '
    'A variable\'s name needs them too if it has spaces or Chinese, as in ["糖尿病"]'
)


class Take(enum.StrEnum):
    """What a variable's cell says of the facts that count."""

    ANY = "any"
    COUNT = "count"
    COUNT_RECORDS = "count records"
    FIRST_VALUE = "first value"
    LAST_VALUE = "last value"
    LOWEST_VALUE = "lowest value"
    HIGHEST_VALUE = "highest value"
    FIRST_DATE = "first date"
    LAST_DATE = "last date"


COUNTS = frozenset({Take.COUNT, Take.COUNT_RECORDS})
EXTREMES = frozenset({Take.LOWEST_VALUE, Take.HIGHEST_VALUE})
VALUES = EXTREMES | {Take.FIRST_VALUE, Take.LAST_VALUE}
DATES = frozenset({Take.FIRST_DATE, Take.LAST_DATE})


@dataclass(frozen=True, kw_only=True, slots=True)
class Variable:
    """Which facts a column is about, and what it takes from them.

    An empty set of labels, sections or headings is no limit.

    Attributes:
        temporality: If it is empty, drugs and habits must be current, and other facts need not.
        period: The dates between which a fact must lie.
        dated_by_record: Whether a fact has its record's date, whatever the text says.
        unit: In UCUM. If it is set, only numbers count.
    """

    name: str
    names: Names
    exceptions: Names
    codes: Codes
    system: str
    labels: frozenset[str]
    sections: frozenset[str]
    headings: Names
    certainty: frozenset[str]
    experiencer: frozenset[str]
    temporality: frozenset[str]
    period: Period
    dated_by_record: bool
    take: Take
    attribute: str
    unit: str

    @property
    def columns(self) -> dict[str, type]:
        """The names and types of its columns in the table."""
        cells: dict[str, type] = {"": int if self.take in COUNTS else str}
        if self.take in VALUES:
            cells = {"": float, "_unit": str, "_text": str, "_date": str}
        return {self.name + suffix: kind for suffix, kind in (cells | {"_note": str}).items()}


@dataclass(frozen=True, kw_only=True)
class Study:
    """A file of variables. `by_patient` is false if each record has its own row."""

    variables: tuple[Variable, ...]
    by_patient: bool


ROW_COLUMNS = ("patient_id", "record_id", "record_date", "records", "failed_records")


def read_study(path: Path, encoding: str = "utf-8") -> Study:
    """Reads a file of variables, or raises `MnerError`."""
    try:
        document = read_toml(path, encoding)
    except MnerError as error:
        if "not valid TOML" not in str(error):
            raise
        raise MnerError(f"{error}. {_TOML_ADVICE}") from None
    tables = {name: each for name, each in document.items() if isinstance(each, dict)}
    others = {name: each for name, each in document.items() if name not in tables}
    if stray := [name for name in others if _fold_word(name) != "rows"]:
        raise MnerError(
            f"{path}: {stray[0]!r} is not in a variable; start each variable with its name in "
            "single brackets, as in [diabetes]"
        )
    if not tables:
        raise MnerError(f"{path} has no variables; start each with its name, as in [diabetes]")
    rows = _Keys(others, str(path), ["rows"]).choose_one("rows", ("patient", "record"))
    variables = tuple(
        _to_variable(name, _Keys(table, f"{path}: [{name}]", _KEYS))
        for name, table in tables.items()
    )
    _check_columns(variables, path)
    return Study(variables=variables, by_patient=rows == "patient")


class _Keys:
    """The keys of one TOML table. Letter case does not matter, and one text may replace a list."""

    def __init__(self, table: Mapping[str, Any], place: str, known: Collection[str]) -> None:
        self._place = place
        self._table: dict[str, Any] = {}
        for key, value in table.items():
            if (folded := self._choose(key, known, "key")) in self._table:
                raise self.mistake(f"{folded} is given twice")
            self._table[folded] = value

    def __contains__(self, key: str) -> bool:
        return key in self._table

    def mistake(self, problem: str) -> MnerError:
        return MnerError(f"{self._place}: {problem}")

    def texts(self, key: str) -> list[str]:
        """Returns a key's texts, or none if it is not given."""
        if key not in self._table:
            return []
        given = self._table[key]
        texts = given if isinstance(given, list) else [given]
        if not all(isinstance(text, str) for text in texts):
            raise self.mistake(f'{key} takes text in quotes, as in {key} = "..."')
        if not texts or not all(text.strip() for text in texts):
            raise self.mistake(f"{key} is empty or has an empty entry; fill it in or remove it")
        return [text.strip() for text in texts]

    def text(self, key: str) -> str:
        """Returns a key's one text, or `""` if it is not given."""
        first, *others = self.texts(key) or [""]
        if others:
            raise self.mistake(f"{key} takes one value; write a variable for each")
        return first

    def choose_one(self, key: str, choices: Collection[str]) -> str:
        """Returns a key's choice, which by default is the first."""
        return self._choose(self.text(key) or next(iter(choices)), choices, key)

    def choose_some(self, key: str, choices: Collection[str], *default: str) -> frozenset[str]:
        """Returns a key's choices. "any" stands for all of them."""
        chosen = {self._choose(text, [*choices, "any"], key) for text in self.texts(key)}
        return frozenset(choices if "any" in chosen else chosen or default)

    def period(self, key: str) -> Period:
        """Returns the day, month or year that a key names."""
        if key not in self._table:
            return ANY_TIME
        text = str(self._table[key])
        if (period := to_period(text)) == ANY_TIME:
            raise self.mistake(f"{key} = {text} is not one clear date; write it as 2024-03-05")
        return period

    def _choose(self, word: str, choices: Collection[str], what: str) -> str:
        spellings = {_fold_word(choice): str(choice) for choice in choices}
        if choice := spellings.get(_fold_word(word)):
            return choice
        similar = difflib.get_close_matches(_fold_word(word), spellings, n=1)
        guess = f"did you mean {spellings[similar[0]]!r}? " if similar else ""
        raise self.mistake(f"unknown {what} {word!r}; {guess}the choices are {', '.join(choices)}")


def _fold_word(word: str) -> str:
    return fold_name(word.replace("_", " "))


def _to_variable(name: str, keys: _Keys) -> Variable:
    take = Take(keys.choose_one("take", list(Take)))
    period = Period(keys.period("from").earliest, keys.period("to").latest)
    codes = Codes(keys.texts("codes"))
    if not name.strip():
        raise keys.mistake("a variable needs a name")
    if not any(key in keys for key in _SELECTING_KEYS):
        raise keys.mistake(f"say which facts it is about, with {', '.join(_SELECTING_KEYS)}")
    if period.earliest > period.latest:
        raise keys.mistake("from is after to")
    if not codes.are_well_formed():
        raise keys.mistake('codes takes prefixes and rising ranges, as in ["E11", "I20-I25"]')
    if "system" in keys and not codes:
        raise keys.mistake("system needs codes")
    for key in ("attribute", "unit"):
        if key in keys and take not in VALUES:
            raise keys.mistake(f'{key} needs a value to take, as in take = "last value"')
    attribute = keys.choose_one("attribute", _ATTRIBUTES)
    unit = keys.text("unit")
    return Variable(
        name=name,
        names=Names(keys.texts("names")),
        exceptions=Names(keys.texts("except")),
        codes=codes,
        system=fold_system(keys.text("system")),
        labels=frozenset(map(fold_label, keys.texts("labels"))),
        sections=keys.choose_some("sections", SECTIONS),
        headings=Names(map(trim_heading, keys.texts("headings"))),
        certainty=keys.choose_some("certainty", list(Certainty), Certainty.PRESENT),
        experiencer=keys.choose_some("experiencer", list(Experiencer), Experiencer.PATIENT),
        temporality=keys.choose_some("temporality", list(Temporality)),
        period=period,
        dated_by_record=keys.choose_one("dated_by", ("fact", "record")) == "record",
        take=take,
        attribute=attribute,
        unit=unit and _to_unit(unit, attribute),
    )


def _to_unit(written: str, attribute: str) -> str:
    """Returns the UCUM code of a unit that is spelled as in a note, or is a code already."""
    spelling = normalize_characters(written)
    if attribute == "duration":
        return str(TIMES.get(spelling, written))
    return to_ucum(spelling, is_dose=attribute in _DOSES) or written


def fold_label(label: str) -> str:
    """Returns one spelling for `lab_test` and `Lab test`."""
    return _fold_word(label)


def fold_system(system: str) -> str:
    """Returns one spelling for `ICD-10` and `icd10`."""
    return "".join(filter(str.isalnum, fold_name(system)))


def trim_heading(heading: str) -> str:
    """Returns a heading without the colon or brackets around it."""
    return heading.strip(" :：[]【】")


def _check_columns(variables: Collection[Variable], path: Path) -> None:
    taken = set(ROW_COLUMNS)
    for variable in variables:
        for column in variable.columns:
            if column.lower() in taken:
                raise MnerError(
                    f"{path}: [{variable.name}]: the table already has a column {column!r}; "
                    "rename the variable"
                )
            taken.add(column.lower())
