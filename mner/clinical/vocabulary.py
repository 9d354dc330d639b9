"""Reads the cues, headings and label names: ours, and over them a hospital's own."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mner.clinical.characters import normalize_characters
from mner.clinical.phrases import PhraseMatcher, expand
from mner.clinical.rules import POSITIONS, SCOPE_LISTS, TABLES, Meaning, meaning_of
from mner.clinical.word_patterns import LANGUAGES
from mner.errors import MnerError
from mner.files import read_toml
from mner.records import Kind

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
    "allergies",
    "medications",
    "review_of_systems",
    "procedure",
)
# A heading within the diagnosis, under which diseases are only possible.
DIFFERENTIAL = "differential"

# The lists that each table of a cue file may have.
_LAYOUT = dict.fromkeys(TABLES, POSITIONS) | {
    "scope": SCOPE_LISTS,
    "headings": (*SECTIONS, DIFFERENTIAL, "other"),
    "labels": tuple(kind.value for kind in Kind if kind is not Kind.UNKNOWN),
    "mentions": ("never_hold", "never_start", "may_start", "may_be", "denied"),
}


class _Entry(NamedTuple):
    """One pattern of a cue file, as the phrases that it stands for."""

    table: str
    key: str
    phrases: list[str]


class Vocabulary:
    """The phrases that the stages look for. `extension` is a hospital's own cue file.

    Each matcher labels what it finds with a key of the mapping beside it.
    """

    def __init__(self, extension: Path | None = None, encoding: str = "utf-8") -> None:
        own = list(_read_entries(extension, encoding)) if extension else []
        ours = [
            entry
            for language in LANGUAGES
            for entry in _read_entries(Path(__file__).parent / language / "cues.toml", "utf-8")
        ]
        own_meanings = _collect_meanings(own)
        self.meanings = _merge_meanings(_collect_meanings(ours), own_meanings)
        self.own_cues = frozenset(own_meanings)
        self.cues = PhraseMatcher(self.meanings)

        self.topics: dict[str, str] = {}
        for phrase, key in _table([*ours, *own], "headings").items():
            spaced = phrase if phrase.isascii() else " ".join(phrase)  # as in 主 诉
            self.topics[phrase] = self.topics[spaced] = "" if key == "other" else key
        self.headings = PhraseMatcher(self.topics)

        listed = _table([*ours, *own], "mentions")
        self.names = {phrase for phrase, key in listed.items() if key == "may_be"}
        self.denied_names = {phrase for phrase, key in listed.items() if key == "denied"}
        self.cuts = {
            phrase: key for phrase, key in listed.items() if key not in ("may_be", "denied")
        }
        self.cutting_cues = PhraseMatcher(self.cuts)
        self.may_hold_cue = functools.lru_cache(maxsize=16384)(self._may_hold_cue)

        labels = _table([*ours, *own], "labels")
        self._kinds = {_label_words(phrase): Kind(key) for phrase, key in labels.items()}
        self._own_kind_words = set(map(_label_words, _table(own, "labels")))
        self._kind_words = PhraseMatcher(self._kinds)
        self._find_kind_word = functools.lru_cache(maxsize=1024)(self._longest_kind_word)

    def kind_of(self, label: str) -> Kind:
        """Returns the kind that a label's spelling suggests: `DrugName` and `西药` are drugs."""
        return self._kinds.get(self._find_kind_word(label), Kind.UNKNOWN)

    def override_kinds(self, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
        """Returns a model's kinds, except where the hospital's `[labels]` name another."""
        overridden = [each for each in kinds if self._find_kind_word(each) in self._own_kind_words]
        return {**kinds, **{label: self.kind_of(label) for label in overridden}}

    def _may_hold_cue(self, name: str) -> bool:
        """A quick test of whether a mention may have to be cut. Most names recur."""
        return "\n" in name or self.cues.has_beginning(name) or bool(self.cutting_cues.find(name))

    def _longest_kind_word(self, label: str) -> str:
        spellings = label, re.sub("(?<=[a-z])(?=[A-Z])", " ", label)
        words = [word for each in spellings for word in self._kind_words.find(_label_words(each))]
        return max(words, key=lambda word: word.end - word.start).label if words else ""


@functools.cache
def standard_vocabulary() -> Vocabulary:
    """Returns the vocabulary with no extension, which is read once in a process."""
    return Vocabulary()


def _label_words(label: str) -> str:
    return re.sub("[-_/]", " ", normalize_characters(label))


def _table(entries: Iterable[_Entry], table: str) -> dict[str, str]:
    """Maps each phrase of a table to the last list that holds it."""
    return {phrase: key for its, key, phrases in entries if its == table for phrase in phrases}


def _collect_meanings(entries: Iterable[_Entry]) -> dict[str, Meaning]:
    """Maps each cue to all its senses. One that is written in ASCII follows English grammar."""
    meanings: dict[str, Meaning] = {}
    for table, key, phrases in entries:
        if table in TABLES or table == "scope":
            english, chinese = meaning_of(table, key, "en"), meaning_of(table, key, "zh")
            for phrase in phrases:
                meaning = english if phrase.isascii() else chinese
                meanings[phrase] = meanings[phrase] | meaning if phrase in meanings else meaning
    return meanings


def _merge_meanings(ours: dict[str, Meaning], own: dict[str, Meaning]) -> dict[str, Meaning]:
    """Replaces our senses of a phrase with the hospital's. `x$` also gets the senses of `x`."""
    meanings = {each: ours[each] for each in ours if each.removesuffix("$") not in own} | own
    for phrase, meaning in meanings.items():
        if phrase.endswith("$"):
            meanings[phrase] = meaning | meanings.get(phrase[:-1], Meaning())
    return meanings


def _read_entries(path: Path, encoding: str) -> Iterator[_Entry]:
    for table, lists in read_toml(path, encoding).items():
        if table not in _LAYOUT or not isinstance(lists, dict):
            raise MnerError(f"{path}: [{table}] is not one of the tables {', '.join(_LAYOUT)}")
        for key, patterns in lists.items():
            if key not in _LAYOUT[table]:
                raise MnerError(f"{path}: [{table}] has no {key}; use {', '.join(_LAYOUT[table])}")
            if not isinstance(patterns, list) or not all(isinstance(p, str) for p in patterns):
                raise MnerError(f'{path}: {table}.{key} must be a list of phrases, as ["a", "b"]')
            for pattern in patterns:
                try:
                    yield _Entry(table, key, expand(pattern))
                except ValueError as error:
                    raise MnerError(f"{path}: {pattern!r} in {table}.{key} {error}") from None
