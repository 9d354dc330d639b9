"""Links a mention to the codes of the loaded tables."""

import enum
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mner.clinical.codes.entries import MAX_NAME_CHARACTERS, Concept, Scope, Term
from mner.clinical.codes.misspellings import correct_spelling
from mner.clinical.codes.query import Query
from mner.clinical.codes.ranking import DEPTH, HIGHEST_SCORE, Match, Ranker
from mner.clinical.codes.reranker import Reranker, standard_reranker
from mner.clinical.codes.spelling import fold_text, spelling
from mner.clinical.codes.systems import MORPHOLOGY_CODE
from mner.records import Code, Kind

MAX_TIES = 10
_CACHED_MENTIONS = 1 << 15
_SCORE_DIGITS = 2


class Axis(enum.Enum):
    """Which codes are wanted. A tumour has one for its site, and one for its cell type."""

    # Any exact match, but no other morphology code.
    ANY = enum.auto()
    SITE = enum.auto()
    MORPHOLOGY = enum.auto()


class Link(NamedTuple):
    """What the tables have for a mention.

    Attributes:
        codes: The sure ones, from each table that has any.
        candidates: The best ones, sure or not.
        match: What gave the first candidate, unless that is an exact match.
        score: The first candidate's.
        scope: The first candidate's.
        together: How many of the first candidates apply together, as examples may teach.
    """

    codes: tuple[Code, ...] = ()
    candidates: tuple[Code, ...] = ()
    match: Match | None = None
    score: float = 0.0
    scope: Scope = Scope()
    together: int = 1

    def cap_scores(self, most: float) -> "Link":
        """Returns the link with no score above `most`, as for a text that was not written so."""

        def cap(codes: Iterable[Code]) -> tuple[Code, ...]:
            highest = round(most, _SCORE_DIGITS)
            return tuple(c if c.score <= highest else replace(c, score=highest) for c in codes)

        return self._replace(
            codes=cap(self.codes), candidates=cap(self.candidates), score=min(self.score, most)
        )


class Table:
    """The terms of one file.

    Attributes:
        displays: Each concept's own name.
        rankers: One for each scope, and one more for a scope's morphology codes.
    """

    def __init__(self, terms: Iterable[Term], reranker: Reranker) -> None:
        self.displays: dict[Concept, str] = {}
        self.by_spelling: dict[str, list[Term]] = {}
        groups: defaultdict[tuple[Scope, bool], list[Term]] = defaultdict(list)
        # A code's own name outranks a synonym. Otherwise the table's order holds.
        for term in sorted(terms, key=lambda term: term.is_synonym):
            self.displays.setdefault(term.concept, term.name)
            self.by_spelling.setdefault(spelling(term.name), []).append(term)
            groups[term.scope, is_morphology(term.code)].append(term)
        self.rankers = {group: Ranker(its, reranker) for group, its in groups.items()}
        self._has_sites = not all(is_of_cells for _, is_of_cells in groups)

    def match_exactly(self, written: str, kind: Kind, label: str, axis: Axis) -> Link:
        """Returns the codes of the names with this spelling."""
        terms = [
            term
            for term in self.by_spelling.get(written, ())
            if term.scope.serves(kind, label)
            and (axis is Axis.ANY or is_morphology(term.code) == (axis is Axis.MORPHOLOGY))
        ]
        if not terms:
            return Link()
        codes = self.to_codes(dict.fromkeys(term.concept for term in terms), 1.0)
        return Link(codes[:MAX_TIES], codes, None, 1.0, terms[0].scope)

    def search(self, query: Query, kind: Kind, label: str, axis: Axis, count: int) -> Link:
        """Returns the likeliest codes, with at least `count` candidates if there are so many."""
        wants_cells = axis is Axis.MORPHOLOGY or (axis is Axis.ANY and not self._has_sites)
        links = []
        for (scope, is_of_cells), ranker in self.rankers.items():
            if is_of_cells != wants_cells or not scope.serves(kind, label):
                continue
            matches = ranker.rank(query, kind, count)
            if matches and not scope.is_for(kind, label):
                matches = matches[: matches[0].is_sure]
            elif count > max(len(matches), DEPTH // 2):
                # A deeper search adds candidates, and changes none of the first.
                deeper = ranker.rank(query, kind, 2 * count, depth=3 * count)
                matches += [each._replace(score=0.0) for each in deeper]
            if matches:
                links.append(self._to_link(matches, query.text, scope, count))
        # The scopes of one table are rivals, so only the best has sure codes.
        links.sort(key=lambda link: -link.score)
        return merge_links([*links[:1], *(link._replace(codes=()) for link in links[1:])])

    def to_codes(self, concepts: Iterable[Concept], score: float) -> tuple[Code, ...]:
        """Returns the concepts with their own names, and the score rounded."""
        score = round(score, _SCORE_DIGITS)
        return tuple([Code(*concept, self.displays[concept], score) for concept in concepts])

    def _to_link(self, matches: list[Match], text: str, scope: Scope, count: int) -> Link:
        first, *others = matches
        codes = self.to_codes(first.entry.choose_concepts(text), first.score)
        candidates = {(code.system, code.code): code for code in codes}
        for match in others:
            if len(candidates) >= count:
                break
            for code in self.to_codes(match.entry.choose_concepts(text), match.score):
                candidates.setdefault((code.system, code.code), code)
        sure = codes[:MAX_TIES] if first.is_sure else ()
        return Link(
            sure, tuple(candidates.values()), first, first.score, scope, len(first.entry.outcome)
        )


class Terms:
    """Term tables, ready for look-ups from any number of threads.

    Attributes:
        remembered: The link of each text that a hospital's examples have, by its spelling.
        has_morphology: Whether any table has codes for the cell types of tumours.
        usual_kinds: What the tables are chiefly for.
    """

    def __init__(self, *tables: Iterable[Term], reranker: Reranker | None = None) -> None:
        self.reranker = reranker or standard_reranker()
        self.tables = [Table(terms, self.reranker) for terms in tables]
        self.remembered: dict[str, Link] = {}
        groups = [group for table in self.tables for group in table.rankers]
        self.has_morphology = any(is_of_cells for _, is_of_cells in groups)
        self.usual_kinds = {scope.usual_kind for scope, _ in groups}
        self._vocabulary = {
            word for table in self.tables for name in table.by_spelling for word in name.split()
        }
        self._cached_link = functools.lru_cache(_CACHED_MENTIONS)(self._link)

    def link(
        self, text: str, kind: Kind, label: str = "", *, count: int = 0, axis: Axis = Axis.ANY
    ) -> Link:
        """Returns the sure codes of a mention, and at least its `count` best candidates."""
        if len(text) > MAX_NAME_CHARACTERS:
            return Link()
        return self._cached_link(text, kind, label.lower(), count, axis)

    def has_name(self, text: str) -> bool:
        """Whether any table has exactly this name."""
        written = spelling(text)
        return any(written in table.by_spelling for table in self.tables)

    def recall(self, text: str, kind: Kind, label: str) -> Link | None:
        """Returns the link that the examples give this very text, if they have it."""
        link = self.remembered.get(spelling(text)) if self.remembered else None
        return link if link and link.scope.serves(kind, label.lower()) else None

    def forget_links(self) -> None:
        """Empties the cache, after the tables have learned from examples."""
        self._cached_link.cache_clear()

    def make_query(self, text: str) -> Query:
        """Prepares a text for a search, and corrects slips in its long Latin words."""
        return Query(correct_spelling(fold_text(text), self._vocabulary), self.reranker)

    def _link(self, text: str, kind: Kind, label: str, count: int, axis: Axis) -> Link:
        if not (written := spelling(text)):
            return Link()
        recalled = self.recall(text, kind, label) if axis is Axis.ANY else None
        link = merge_links(list(self._link_each_table(text, written, kind, label, count, axis)))
        return _put_first(recalled, link) if recalled else link

    def _link_each_table(
        self, text: str, written: str, kind: Kind, label: str, count: int, axis: Axis
    ) -> Iterator[Link]:
        query = None
        for table in self.tables:
            link = table.match_exactly(written, kind, label, axis)
            is_wanted = any(scope.serves(kind, label) for scope, _ in table.rankers)
            if is_wanted and len(link.candidates) < max(count, 1):
                query = query or self.make_query(text)
                found = table.search(query, kind, label, axis, count) if query.units else Link()
                link = _put_first(link, found) if link.codes else found
            if link.candidates:
                yield link


def is_morphology(code: str) -> bool:
    """Whether a code names a tumour's cell type, as M8140/3 does."""
    return "/" in code and MORPHOLOGY_CODE.fullmatch(code) is not None


def merge_links(links: Sequence[Link]) -> Link:
    """Joins links, the likeliest first. Ties keep their order."""
    if len(links) < 2:
        return links[0] if links else Link()
    links = sorted(links, key=lambda link: -link.score)
    codes = _drop_repeats(code for link in links for code in link.codes)
    candidates = (code for link in links for code in link.candidates)
    ranked = _drop_repeats(sorted(candidates, key=lambda code: -code.score))
    return links[0]._replace(codes=codes, candidates=ranked)


def _put_first(link: Link, other: Link) -> Link:
    """Returns the link, with the other's candidates after its own and scoring no more."""
    lower = other.cap_scores(min(link.score, HIGHEST_SCORE)).candidates
    return link._replace(candidates=_drop_repeats([*link.candidates, *lower]))


def _drop_repeats(codes: Iterable[Code]) -> tuple[Code, ...]:
    distinct: dict[tuple[str, str], Code] = {}
    for code in codes:
        distinct.setdefault((code.system, code.code), code)
    return tuple(distinct.values())
