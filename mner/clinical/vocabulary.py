"""Reads the cues, headings and label names: ours, and over them a hospital's own."""

import enum
import functools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mner.clinical.phrases import Phrases, spellings
from mner.clinical.prose import plain
from mner.errors import MnerError
from mner.files import open_text
from mner.records import Certainty, Experiencer, Temporality

SECTIONS = (
    "chief_complaint",
    "present_illness",
    "past_history",
    "social_history",
    "family_history",
    "examination",
    "results",
    "diagnosis",
    "course",
    "plan",
)
# A heading within the diagnosis, under which diseases are only possible.
DIFFERENTIAL = "differential"

# The kinds of mention. Capitals, which plain text lacks, so that they can stand in for mentions.
DISEASE, SYMPTOM, DRUG, PROCEDURE, TEST, IMAGING, ANATOMY, UNKNOWN = "FSDPTIAU"
FINDING = DISEASE + SYMPTOM
_KINDS = {
    "disease": DISEASE,
    "symptom": SYMPTOM,
    "drug": DRUG,
    "procedure": PROCEDURE,
    "test": TEST,
    "imaging": IMAGING,
    "anatomy": ANATOMY,
}
_CARE = DRUG + PROCEDURE + TEST + IMAGING + UNKNOWN
_ALL = _CARE + FINDING + ANATOMY

Verdict = Certainty | Experiencer | Temporality

# What each table of cues says, and of which kinds. A negative test was still done, and the leg in
# "no leg pain" is still there.
_TABLES: dict[str, tuple[Verdict, str]] = {
    "present": (Certainty.PRESENT, _ALL),
    "absent": (Certainty.ABSENT, FINDING + DRUG + PROCEDURE + UNKNOWN),
    "gone": (Certainty.ABSENT, FINDING + UNKNOWN),
    "withheld": (Certainty.ABSENT, _CARE),
    "possible": (Certainty.POSSIBLE, FINDING + UNKNOWN),
    "unexplained": (Certainty.POSSIBLE, DISEASE + UNKNOWN),
    "condition": (Certainty.HYPOTHETICAL, FINDING + _CARE),
    "risk": (Certainty.HYPOTHETICAL, FINDING + UNKNOWN),
    "planned": (Certainty.HYPOTHETICAL, _CARE),
    "patient": (Experiencer.PATIENT, _ALL),
    "other": (Experiencer.OTHER, _ALL),
    "current": (Temporality.CURRENT, _ALL),
    "past": (Temporality.PAST, _ALL),
    "stopped": (Temporality.PAST, DRUG + PROCEDURE + UNKNOWN),
}
_PLACES = ("before", "just_before", "after", "just_after")
_LAYOUT = dict.fromkeys(_TABLES, _PLACES) | {
    "scope": ("ignore", "turn", "end"),
    "headings": (*SECTIONS, DIFFERENTIAL, "other"),
    "labels": tuple(_KINDS),
    "mentions": ("never_hold", "never_start", "may_be"),
}
_OURS = sorted((Path(__file__).parent / "cues").glob("*.toml"))


class Stop(enum.IntEnum):
    NONE = 0
    TURN = 1  # as "but": ends what is said of certainty
    END = 2  # as a full stop: ends everything


@dataclass(frozen=True, slots=True)
class Rule:
    table: str
    verdict: Verdict
    kinds: str
    forward: bool
    adjacent: bool
    latin: bool


@dataclass(frozen=True, slots=True)
class Meaning:
    rules: tuple[Rule, ...] = ()
    stop: Stop = Stop.NONE

    def __or__(self, other: "Meaning") -> "Meaning":
        """A phrase may stand in several lists."""
        return Meaning(tuple(dict.fromkeys(self.rules + other.rules)), max(self.stop, other.stop))


class Vocabulary:
    def __init__(self, extension: Path | None = None, encoding: str = "utf-8") -> None:
        cues: dict[str, Meaning] = {}
        headings: dict[str, str] = {}
        labels: dict[str, str] = {}
        mention_lists: dict[str, str] = {}
        ours = (entry for path in _OURS for entry in _entries(path, "utf-8"))
        for entries in (ours, _entries(extension, encoding) if extension else ()):
            own: dict[str, Meaning] = {}
            for table, key, phrase in entries:
                if table == "headings":
                    spaced = phrase if phrase.isascii() else " ".join(phrase)  # as in 主 诉
                    headings[phrase] = headings[spaced] = "" if key == "other" else key
                elif table == "mentions":
                    mention_lists[phrase] = key
                elif table == "labels":
                    labels[_label_words(phrase)] = _KINDS[key]
                else:
                    meaning = _meaning(table, key, phrase.isascii())
                    own[phrase] = own[phrase] | meaning if phrase in own else meaning
            cues = {each: cues[each] for each in cues if each.removesuffix("$") not in own} | own
        for phrase, meaning in cues.items():
            if phrase.endswith("$"):
                cues[phrase] = meaning | cues.get(phrase[:-1], Meaning())
        self.cues, self.headings = Phrases(cues), Phrases(headings)
        self.names = {phrase for phrase, key in mention_lists.items() if key == "may_be"}
        self.not_in_names = Phrases({p: k for p, k in mention_lists.items() if k != "may_be"})
        self._labels = Phrases(labels)
        self.kind_of = functools.lru_cache(maxsize=1024)(self._kind_of)

    def _kind_of(self, label: str) -> str:
        """By the longest known name in the label, so that `DrugName` and `西药` are drugs."""
        whole, parted = label, re.sub("(?<=[a-z])(?=[A-Z])", " ", label)
        names = [name for each in (whole, parted) for name in self._labels.find(_label_words(each))]
        return max(names, key=lambda name: name[1] - name[0])[2] if names else UNKNOWN


@functools.cache
def standard_vocabulary() -> Vocabulary:
    return Vocabulary()


def _label_words(label: str) -> str:
    return re.sub("[-_/]", " ", plain(label))


@functools.cache
def _meaning(table: str, key: str, latin: bool) -> Meaning:
    if table == "scope":
        return Meaning(stop=Stop.NONE if key == "ignore" else Stop[key.upper()])
    forward, adjacent = key.endswith("before"), key.startswith("just")
    return Meaning((Rule(table, *_TABLES[table], forward, adjacent, latin),))


def _entries(path: Path, encoding: str) -> Iterator[tuple[str, str, str]]:
    for table, lists in _parsed(path, encoding).items():
        if table not in _LAYOUT or not isinstance(lists, dict):
            raise MnerError(f"{path}: [{table}] is not one of the tables {', '.join(_LAYOUT)}")
        for key, patterns in lists.items():
            if key not in _LAYOUT[table]:
                raise MnerError(f"{path}: [{table}] has no {key}; use {', '.join(_LAYOUT[table])}")
            if not isinstance(patterns, list) or not all(isinstance(p, str) for p in patterns):
                raise MnerError(f'{path}: {table}.{key} must be a list of phrases, as ["a", "b"]')
            for pattern in patterns:
                try:
                    yield from ((table, key, phrase) for phrase in spellings(pattern))
                except ValueError as error:
                    raise MnerError(f"{path}: {pattern!r} in {table}.{key} {error}") from None


def _parsed(path: Path, encoding: str) -> dict[str, Any]:
    with open_text(path, encoding) as file:
        try:
            return tomllib.loads(file.read())
        except tomllib.TOMLDecodeError as error:
            raise MnerError(f"{path} is not valid TOML: {error}") from None
