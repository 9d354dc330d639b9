"""The rows of a term table, and the entries under which they are indexed."""

import enum
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mner.clinical.codes import categories
from mner.clinical.codes.index import Index
from mner.clinical.codes.names import Name, find_aliases, parse_name
from mner.clinical.codes.reranker import Reranker
from mner.clinical.codes.spelling import spelling
from mner.clinical.codes.systems import LOCAL
from mner.patterns import lazy_pattern
from mner.records import Kind

MAX_NAME_CHARACTERS = 300
# In ICD-10, a fourth character of 9 means "unspecified".
_UNSPECIFIED_CODE = lazy_pattern(r"[A-Z]\d\d\.9")
# Without this, J18.9 and 51.23 give their categories, J18 and 51.2.
_SUBDIVISION = lazy_pattern(r"(?<=^[A-Z]\d\d)\..*|(?<=^\d\d\.\w).*")


class Concept(NamedTuple):
    """A code in its system."""

    system: str
    code: str


# The concepts that a name leads to. An example may lead to several, which all apply.
Outcome = tuple[Concept, ...]


class Scope(NamedTuple):
    """The mentions that a row serves.

    Attributes:
        label: If set, it serves only the mentions with this label, or of this kind.
        kinds: If any, it is for the mentions of these kinds.
        is_loose: Whether a mention of another kind still gets its code, if that is sure.
    """

    label: str = ""
    kinds: frozenset[Kind] = frozenset()
    is_loose: bool = False

    @property
    def usual_kind(self) -> Kind:
        """The kind that the row is chiefly for."""
        return next((kind for kind in Kind if kind in self.kinds), Kind.UNKNOWN)

    def choose_label(self, kind: Kind) -> str:
        """Returns the label of a field's part that got this row, when none was asked for."""
        known = (each for each in (self.usual_kind, kind) if each is not Kind.UNKNOWN)
        return self.label or next(known, Kind.DISEASE).value

    def is_for(self, kind: Kind, label: str) -> bool:
        """Whether the row is meant for such a mention."""
        if self.label:
            return self.label in (label, kind) or (not label and kind == Kind.UNKNOWN)
        return not self.kinds or kind in self.kinds or kind == Kind.UNKNOWN

    def serves(self, kind: Kind, label: str) -> bool:
        """Whether such a mention can get the row's code."""
        return self.is_loose or self.is_for(kind, label)


class Term(NamedTuple):
    """One name of a code."""

    code: str
    name: str
    system: str = LOCAL
    scope: Scope = Scope()
    is_synonym: bool = False

    @property
    def concept(self) -> Concept:
        """The code in its system."""
        return Concept(self.system, self.code)


class Origin(enum.IntEnum):
    """Where an entry's wording comes from."""

    NAME = enum.auto()
    # A name without what it has in brackets.
    ALIAS = enum.auto()
    # One of the findings that a category's heading names.
    MEMBER = enum.auto()
    EXAMPLE = enum.auto()


@dataclass(slots=True)
class Entry:
    """The terms that share one parsed name. The outcome is the first term's."""

    name: Name
    origin: Origin
    outcome: Outcome
    terms: list[Term] = field(default_factory=list)

    def is_ambiguous(self) -> bool:
        """Whether the names of different codes were shortened to this one."""
        return (
            self.origin in (Origin.ALIAS, Origin.MEMBER)
            and len({term.code for term in self.terms}) > 1
            and len({spelling(term.name) for term in self.terms}) > 1
        )

    def is_residual(self) -> bool:
        """Whether its name is for whatever has no code of its own, as 其他剖宫产 is."""
        return self.terms[0].name.startswith("其他")

    def choose_concepts(self, text: str) -> list[Concept]:
        """Returns the concepts of the name that is written most like the text, in their order."""
        if self.origin is Origin.EXAMPLE or len(self.terms) == 1:
            return list(self.outcome)
        characters = set(text.lower())
        best = min(self.terms, key=lambda term: len(characters ^ set(term.name.lower())))
        ties = (term.concept for term in self.terms if term.name.lower() == best.name.lower())
        return list(dict.fromkeys(ties))


def make_entries(terms: Iterable[Term]) -> list[Entry]:
    """Groups the terms by their parsed names. A shortened name never displaces a whole one."""
    entries: dict[Name, Entry] = {}
    kept = [term for term in terms if len(term.name) <= MAX_NAME_CHARACTERS]
    for origin, text, term in _list_wordings(kept):
        name = parse_name(text)
        if not name.units:
            continue
        if (entry := entries.get(name)) is None:
            entries[name] = Entry(name, origin, (term.concept,), [term])
        elif entry.origin is origin:
            entry.terms.append(term)
    return list(entries.values())


def _list_wordings(terms: Sequence[Term]) -> Iterator[tuple[Origin, str, Term]]:
    yield from ((Origin.NAME, term.name, term) for term in terms)
    yield from ((Origin.ALIAS, alias, term) for term in terms for alias in find_aliases(term.name))
    for term in terms:
        yield from ((Origin.MEMBER, member, term) for member in categories.members(term.name))


def index_entries(entries: Sequence[Entry], reranker: Reranker) -> Index:
    """Returns an index of the entries, with what the reranker knows of them beyond their units."""
    traits = [
        (
            entry.origin is Origin.ALIAS,
            entry.origin is Origin.MEMBER,
            entry.name.is_unspecified,
            _UNSPECIFIED_CODE.match(entry.outcome[0].code) is not None,
        )
        for entry in entries
    ]
    numbers: dict[str, int] = {}
    codes = (entry.outcome[0].code for entry in entries)
    categories = [numbers.setdefault(_SUBDIVISION.sub("", code), len(numbers)) for code in codes]
    names = [entry.name for entry in entries]
    return Index(names, np.array(traits, np.float32), np.array(categories), reranker)


def find_headings(terms: Iterable[Term]) -> set[str]:
    """Returns the codes that others subdivide, as J18.9 does J18."""
    codes = sorted({term.code for term in terms})
    return {
        code
        for code, following in itertools.pairwise(codes)
        if following.startswith(code) and "." in following[: len(code) + 1]
    }
