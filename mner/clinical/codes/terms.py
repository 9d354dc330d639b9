"""Finds the codes for a mention.

Similar names are often different things, as 甲状腺 and 甲状旁腺 or dysphagia and dysphasia are. So
nothing here measures similarity. A mention may differ from a name only in known, harmless ways.
"""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self

from mner.clinical.codes import categories, wording
from mner.clinical.codes.misspellings import correct_spelling
from mner.clinical.codes.table import Term, read_terms
from mner.clinical.rules import FINDINGS
from mner.records import Code, Kind

MAX_CANDIDATES = 10
MAX_MENTION_CHARACTERS = 300
_CACHED_MENTIONS = 1 << 16

_EXACT = 1.0
_REWORDED = 0.95
_MISSPELT = 0.85
_IN_CATEGORY = 0.7
# What remains of the score for each detail of the mention that the name lacks.
_BROADER = 0.9


class Terms:
    """A term table, ready for look-ups from any number of threads."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._displays: dict[tuple[str, str], str] = {}
        self._by_spelling: dict[str, list[Term]] = {}
        self._by_meaning: dict[str, list[Term]] = {}
        self._by_member: dict[str, list[Term]] = {}
        self._vocabulary: set[str] = set()
        # A code's own name outranks a synonym. Otherwise the table's order holds.
        for term in sorted(terms, key=lambda term: term.is_synonym):
            self._add(term)
        self._cached_search = functools.lru_cache(_CACHED_MENTIONS)(self._search)

    @classmethod
    def load(cls, path: str | os.PathLike[str], encoding: str = "utf-8") -> Self:
        """Reads a term table from a file."""
        return cls(read_terms(Path(path), encoding))

    def candidates(self, mention_text: str, kind: Kind, label: str = "") -> tuple[Code, ...]:
        """Returns the codes of the closest name, or none.

        A row that has a label serves only the mentions with that label or of that kind.
        """
        if len(mention_text) > MAX_MENTION_CHARACTERS:
            return ()
        return self._cached_search(mention_text, kind, label.lower())

    def _add(self, term: Term) -> None:
        self._displays.setdefault((term.system, term.code), term.name)
        spelling = wording.spelling(term.name)
        self._by_spelling.setdefault(spelling, []).append(term)
        self._vocabulary.update(spelling.split())
        for alias in [spelling, *map(wording.spelling, wording.aliases(term.name))]:
            self._by_meaning.setdefault(wording.meaning(alias), []).append(term)
        for member in map(wording.spelling, categories.members(term.name)):
            self._by_member.setdefault(wording.meaning(member), []).append(term)

    def _search(self, mention: str, kind: Kind, label: str) -> tuple[Code, ...]:
        if not (spelling := wording.spelling(mention)):
            return ()
        for terms, score in self._matches(spelling, kind):
            keys = dict.fromkeys(
                (term.system, term.code)
                for term in terms
                if term.label in ("", label, kind) and not wording.excludes(term.name, spelling)
            )
            if keys:
                return tuple(
                    Code(*key, self._displays[key], round(score, 2))
                    for key in list(keys)[:MAX_CANDIDATES]
                )
        return ()

    def _matches(self, spelling: str, kind: Kind) -> Iterator[tuple[Iterable[Term], float]]:
        """Yields the terms that match in each way, with their score. The closest come first."""
        yield self._by_spelling.get(spelling, ()), _EXACT
        yield from _inexact_matches(self._by_meaning, spelling, kind, _REWORDED)
        if (correction := correct_spelling(spelling, self._vocabulary)) != spelling:
            yield from _inexact_matches(self._by_meaning, correction, kind, _MISSPELT)
        # Only findings are grouped so. 子宫和附件切除术 is one operation, and not a choice of two.
        if self._by_member and kind in FINDINGS:
            yield from _inexact_matches(self._by_member, spelling, kind, _IN_CATEGORY)


def _inexact_matches(
    by_meaning: Mapping[str, list[Term]], spelling: str, kind: Kind, score: float
) -> Iterator[tuple[Iterable[Term], float]]:
    for dropped, broader in wording.broadenings(spelling):
        for form in wording.forms(broader, kind):
            if meaning := wording.meaning(form):
                yield by_meaning.get(meaning, ()), score * _BROADER**dropped
