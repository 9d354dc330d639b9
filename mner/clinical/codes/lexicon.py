"""Cuts a name into units, and knows what each unit is and implies. The words are in `words/`.

A unit is a listed word in its usual wording, or else one Chinese character or one other word.
"""

import enum
import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick, MatchKind

from mner.clinical.codes.spelling import HAN, fold_text, split_words, stem
from mner.clinical.phrases import expand
from mner.patterns import lazy_pattern

# These marks stand before a denied unit: 非霍奇金 has the first, and "without coma" the second.
DENIED, LACKING = "¬", "∅"

_UNLISTED = lazy_pattern(rf"[{HAN}]|[^ {HAN}]+")
_FIRST_HAN = HAN[0]
_RUN = lazy_pattern(rf"[{HAN}]+|[^\W{HAN}]+[期级度型]?")


class Role(enum.IntEnum):
    """What a unit does in a name. `words/zh.toml` explains those that are listed there."""

    PLAIN = 0
    LATIN = enum.auto()
    NUMBER = enum.auto()
    SITE = enum.auto()
    LESION = enum.auto()
    HISTOLOGY = enum.auto()
    ACTION = enum.auto()
    NEGATION = enum.auto()
    OTHER = enum.auto()
    SUFFIX = enum.auto()
    LINK = enum.auto()
    DEFAULT = enum.auto()
    SIDE = enum.auto()
    ACUITY = enum.auto()
    STAGE = enum.auto()
    DETAIL = enum.auto()
    APPROACH = enum.auto()
    MEANS = enum.auto()
    FORM = enum.auto()
    # No name keeps a unit of these roles.
    FILLER = enum.auto()
    UNSPECIFIED = enum.auto()
    WITHOUT = enum.auto()


class Implication(NamedTuple):
    """A unit that another implies, in so many steps. If it is not sure, it is only suggested."""

    unit: str
    steps: int
    is_sure: bool


class Word(NamedTuple):
    """A word at its place in a text, with the roles of its units."""

    start: int
    end: int
    roles: tuple[Role, ...]


class _Rewrite(NamedTuple):
    """A pattern to replace. It is tried only on a text that has one of its triggers."""

    triggers: frozenset[str]
    pattern: re.Pattern[str]
    replacement: str


def read_words(name: str) -> dict[str, Any]:
    """Reads one of the files in `words/`."""
    return tomllib.loads((resources.files(__package__) / "words" / name).read_text("utf-8"))


class Lexicon:
    """The listed words of all languages, since a name may mix them.

    Attributes:
        wordings: The units of each listed wording.
        broader: For each unit, those that it is a case of.
        broader_in_operations: Further such units, for the name of an operation.
        related: For each unit, those that it suggests.
        containers: For each unit, the sites that go without saying beside it.
        dependent: The findings that need a site.
        asymmetric: The units whose left and right are different sites.
        also_findings: The actions that are also names of findings.
        hedges: The words that express doubt, as they are written.
    """

    def __init__(self, chinese: Mapping[str, Any], english: Mapping[str, Any]) -> None:
        self._rewrites = [
            _Rewrite(frozenset(triggers.split()), re.compile(pattern), replacement)
            for language in (chinese, english)
            for triggers, rules in language["rewrite"].items()
            for pattern, replacement in rules.items()
        ]
        self._triggers = AhoCorasick(sorted({t for each in self._rewrites for t in each.triggers}))

        def read(table: str) -> Iterator[tuple[str, str]]:
            for language in (chinese, english):
                for key, words in language[table].items():
                    yield from ((key, word) for word in _expand(words))

        self._roles = {word: Role[role.upper()] for role, word in read("roles")}
        self.broader = _invert(read("broader"))
        self.broader_in_operations = _invert(read("broader_in_operations"))
        self.related = _invert(read("related"))
        lists = {key: f"{words} {english['lists'][key]}" for key, words in chinese["lists"].items()}
        self.dependent = set(_expand(lists["dependent"]))
        self.asymmetric = set(_expand(lists["asymmetric"]))
        self.also_findings = set(_expand(lists["also_findings"]))
        self.hedges = [word.replace("_", " ") for word in lists["hedges"].split()]
        self.containers = _invert(read("within"))
        for part, containers in self.containers.items():
            self.related.setdefault(part, []).extend(containers)
        same = {word: tuple(map(_to_unit, usual.split())) for usual, word in read("same")}
        listed = {*self._roles, *same, *(unit for units in same.values() for unit in units)}
        for relation in (self.broader, self.broader_in_operations, self.related):
            listed.update(relation, *relation.values())
        self.wordings = {word: _resolve(word, same) for word in sorted(listed)}
        self._units = list(self.wordings.values())
        self._automaton = AhoCorasick(
            [_pad(word.split()) for word in self.wordings], MatchKind.LeftmostLongest, False
        )
        self.role = functools.lru_cache(1 << 17)(self._find_role)
        self.implications = functools.lru_cache(1 << 15)(self._find_implications)

    def cut(self, folded: str) -> list[str]:
        """Returns the units of a folded text, fillers included."""
        if found := self._triggers.find_matches_as_strings(folded, overlapping=True):
            for triggers, pattern, replacement in self._rewrites:
                if not triggers.isdisjoint(found):
                    folded = pattern.sub(replacement, folded)
        text = _pad(split_words(folded))
        units: list[str] = []
        position = 0
        for number, start, end in self._automaton.find_matches_as_indexes(text):
            if start > position:
                units += _UNLISTED.findall(text, position, start)
            units += self._units[number]
            position = end
        return units + _UNLISTED.findall(text, position)

    def find_words(self, text: str) -> Iterator[Word]:
        """Yields the words of a normalised text. An unlisted Chinese character is a word."""
        for run in _RUN.finditer(text):
            if run[0] < _FIRST_HAN:
                yield Word(*run.span(), tuple(map(self.role, self.cut(fold_text(run[0])))))
                continue
            position, stop = run.span()
            for number, start, end in self._automaton.find_matches_as_indexes(run[0]):
                start, end = start + run.start(), end + run.start()
                yield from (Word(at, at + 1, (Role.PLAIN,)) for at in range(position, start))
                yield Word(start, end, tuple(map(self.role, self._units[number])))
                position = end
            yield from (Word(at, at + 1, (Role.PLAIN,)) for at in range(position, stop))

    def _find_role(self, unit: str) -> Role:
        if unit in self._roles:
            return self._roles[unit]
        if unit[0] in (DENIED, LACKING):
            return Role.NEGATION if unit[0] == DENIED else Role.DEFAULT
        if broader := self.broader.get(unit):
            role = self.role(broader[0])
            return Role.HISTOLOGY if role is Role.LESION and unit[-1] in "癌瘤" else role
        if not unit.isascii():
            return Role.PLAIN
        return Role.LATIN if len(unit) > 1 and unit[0].isalpha() else Role.NUMBER

    def _find_implications(self, unit: str, in_operation: bool) -> tuple[Implication, ...]:
        """Returns every broader unit, and then what those and the unit itself suggest."""
        steps = {unit: 0}
        waiting = [unit]
        for each in waiting:
            further = self.broader_in_operations.get(each, []) if in_operation else []
            for broader in [*self.broader.get(each, []), *further]:
                if broader not in steps:
                    steps[broader] = steps[each] + 1
                    waiting.append(broader)
        found = {each: Implication(each, count, True) for each, count in steps.items()}
        for each, count in steps.items():
            for related in self.related.get(each, []):
                found.setdefault(related, Implication(related, count + 1, False))
        return tuple(found.values())[1:]


@functools.cache
def standard_lexicon() -> Lexicon:
    """Returns the lexicon that comes with mner."""
    return Lexicon(read_words("zh.toml"), read_words("en.toml"))


def _pad(words: Sequence[str]) -> str:
    """Joins words, with a space each side of those that may only match whole.

    A space also separates two runs of Chinese, so that no word is found across punctuation.
    """
    text = ""
    for word in words:
        if word < _FIRST_HAN:
            text += f" {stem(word).replace(' ', '  ')} "
        else:
            text += f" {word}" if text[-1:] >= _FIRST_HAN else word
    return text


def _to_unit(word: str) -> str:
    return " ".join(_pad(split_words(fold_text(word))).split())


def _expand(words: str) -> list[str]:
    patterns = words.split()
    return [
        _to_unit(word) for each in patterns for word in (expand(each) if "{" in each else [each])
    ]


def _invert(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    inverse = defaultdict(list)
    for key, word in pairs:
        inverse[word].append(_to_unit(key))
    return dict(inverse)


def _resolve(word: str, same: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    usual = same.get(word, (word,))
    return tuple(
        unit for each in usual for unit in ([each] if each == word else _resolve(each, same))
    )
