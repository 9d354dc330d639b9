"""Ranks the names of one table for a mention, and says whether the first is sure."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mner.clinical.codes.entries import (
    Entry,
    Origin,
    Outcome,
    Term,
    find_headings,
    index_entries,
    make_entries,
)
from mner.clinical.codes.grams import Integers
from mner.clinical.codes.index import SUMMARY, UNEXPLAINED, UNSUPPORTED
from mner.clinical.codes.names import is_case_of, is_rewording, is_subdivided, list_units
from mner.clinical.codes.query import Query
from mner.clinical.codes.reranker import Floats, Reranker
from mner.clinical.codes.systems import FINDINGS
from mner.records import Kind

# How many names are reranked.
DEPTH = 24
# From this score on, a name that the mention is a case of is sure.
SURE_SCORE = 0.5
# Only an exact match scores 1.
HIGHEST_SCORE = 0.99
# A code that others subdivide is seldom the one to report. This comes off its log odds.
_HEADING_PENALTY = 1.0
_EXAMPLE_DEPTH = 16
_HIGHEST_LOGIT = 200
# A name with lower odds than these is never sure, even if it has no rival.
_LOWEST_ODDS = 0.1
# How many of the first matches may be rewordings of one another.
_MOST_ALIKE = 3


class Match(NamedTuple):
    """An entry, with the chance that its outcome is right.

    Attributes:
        unexplained: The weight of what only the mention says, details apart.
        unsupported: The weight of what only the name says.
    """

    entry: Entry
    score: float
    unexplained: float
    unsupported: float
    is_sure: bool = False


class Shortlist(NamedTuple):
    """The retrieved entries. Each array has a row for each."""

    entries: list[Entry]
    features: Floats
    hidden: Floats
    logits: Floats
    # The number of each entry's outcome, and of the examples that have its wording.
    outcomes: Integers
    repeats: Integers


class _Shelf:
    """Entries with their index. `numbers` gives each outcome a number, and gains the new ones."""

    def __init__(
        self, entries: list[Entry], numbers: dict[Outcome, int], reranker: Reranker
    ) -> None:
        self._entries, self._reranker = entries, reranker
        self._index = index_entries(entries, reranker)
        self.offsets = np.zeros(len(entries), np.float32)
        self.outcomes = np.array([numbers.setdefault(e.outcome, len(numbers)) for e in entries])
        self.repeats = np.array([len(e.terms) * (e.origin is Origin.EXAMPLE) for e in entries])

    def search(self, query: Query, depth: int) -> Shortlist | None:
        if not (retrieval := self._index.retrieve(query, depth)):
            return None
        found, features = retrieval.names, self._index.compare(query, retrieval).features
        hidden = self._reranker.encode(features)
        logits = self._reranker.score(hidden) + self.offsets[found]
        entries = [self._entries[each] for each in found.tolist()]
        return Shortlist(
            entries, features, hidden, logits, self.outcomes[found], self.repeats[found]
        )


class Ranker:
    """The names that serve one scope, and the examples of their codes.

    Attributes:
        adaptation: If set, the weights of `describe`'s columns that are added to the log odds.
    """

    def __init__(self, terms: Sequence[Term], reranker: Reranker) -> None:
        self._reranker = reranker
        self._numbers: dict[Outcome, int] = {}
        self._names: _Shelf | None = None
        self._examples: _Shelf | None = None
        self._uses: np.ndarray = np.zeros(0)
        self.adaptation: Floats | None = None
        if entries := make_entries(terms):
            self._names = _Shelf(entries, self._numbers, reranker)
            headings = find_headings(terms)
            self._names.offsets -= _HEADING_PENALTY * np.array(
                [all(term.code in headings for term in entry.terms) for entry in entries]
            )

    def set_examples(self, entries: list[Entry]) -> None:
        """Adds the entries of a hospital's examples to what is searched."""
        self._examples = shelf = _Shelf(entries, self._numbers, self._reranker)
        self._uses = np.bincount(shelf.outcomes, shelf.repeats, len(self._numbers))

    def search(self, query: Query, depth: int = DEPTH) -> Shortlist | None:
        """Retrieves and scores names and examples. Returns `None` if none shares a key."""
        names = self._names.search(query, depth) if self._names else None
        examples = self._examples.search(query, _EXAMPLE_DEPTH) if self._examples else None
        if not (names and examples):
            return names or examples
        pairs: Iterable[Any] = zip(names[1:], examples[1:], strict=True)
        return Shortlist(names.entries + examples.entries, *map(np.concatenate, pairs))

    def describe(self, found: Shortlist, left_out: Integers | None = None) -> Floats:
        """Returns the features that examples can reweigh.

        `left_out` says how many examples of each entry are to be taken as unknown.
        """
        counts = np.column_stack([found.repeats, self._uses[found.outcomes]])
        if left_out is not None:
            counts[:, 0] -= left_out
            counts[:, 1] -= (found.outcomes[:, None] == found.outcomes) @ left_out
        is_example = counts[:, :1] > 0
        of_all = np.column_stack([found.logits, np.log1p(counts), counts > 0, found.hidden])
        of_examples = is_example * np.hstack([of_all[:, :3], found.features[:, :SUMMARY]])
        constant = np.ones_like(is_example)
        return np.hstack([constant, of_all, of_examples, found.features], dtype=np.float32)

    def rank(self, query: Query, kind: Kind, count: int, depth: int = DEPTH) -> list[Match]:
        """Returns the best entries of the `count` likeliest outcomes, or of a few more."""
        if not (found := self.search(query, depth)):
            return []
        logits = found.logits.astype(np.float64)
        if self.adaptation is not None:
            logits += self.describe(found) @ self.adaptation
        odds = np.exp(np.minimum(logits, _HIGHEST_LOGIT))
        in_all = sum(odds.tolist())
        totals = (found.outcomes[:, None] == found.outcomes) @ odds / (1 + in_all)
        outcomes, scores = found.outcomes.tolist(), totals.tolist()
        matches: dict[int, Match] = {}
        for place in np.lexsort((-logits, -totals)).tolist():
            if outcomes[place] not in matches:
                row = found.features[place]
                losses = row.item(UNEXPLAINED), row.item(UNSUPPORTED)
                score = min(scores[place], HIGHEST_SCORE)
                matches[outcomes[place]] = Match(found.entries[place], score, *losses)
                if len(matches) >= max(count, _MOST_ALIKE):
                    break
        first, *others = matches.values()
        score = first.score
        if self.adaptation is None:
            first, *others = _prefer_narrower([first, *others], query)
            score = _pool_scores(first, others, in_all)
        if score >= SURE_SCORE and self._is_supported(first.entry, found.entries, query, kind):
            first = first._replace(score=min(score, HIGHEST_SCORE), is_sure=True)
        return [first, *others]

    def _is_supported(self, best: Entry, entries: list[Entry], query: Query, kind: Kind) -> bool:
        """Whether the mention is a case of a name of the best entry's code, and of no finer one."""
        rivals = [each.name for each in entries if each.outcome != best.outcome]
        # A hospital's examples show for themselves which details its coders drop.
        checks_rivals = kind in FINDINGS and self.adaptation is None
        return any(
            _vouches(entry, query, kind)
            and not (checks_rivals and is_subdivided(query.name, entry.name, rivals))
            for entry in [best, *(each for each in entries if each is not best)]
            if entry.outcome == best.outcome
        )


def _pool_scores(first: Match, others: list[Match], odds: float) -> float:
    """Returns the chance of the first match, given that some name is right.

    `odds` are those of any entry being right. A table may say one thing under two codes, so a
    rewording of the first name adds to its chance.
    """
    near = others[: _MOST_ALIKE - 1]
    alike = sum(each.score for each in near if is_rewording(first.entry.name, each.entry.name))
    return (first.score + alike) * (1 + odds) / max(odds, _LOWEST_ODDS)


def _prefer_narrower(matches: list[Match], query: Query) -> list[Match]:
    """Puts the narrower first, with both chances, if the first two names fit the mention."""
    if len(matches) < 2 or any(each.unexplained + each.unsupported > 0.01 for each in matches[:2]):
        return matches
    broad, narrow = sorted(matches[:2], key=lambda match: len(list_units(match.entry.name)))
    if not list_units(broad.entry.name) < list_units(narrow.entry.name) <= set(query.name.units):
        return matches
    first = narrow._replace(score=min(narrow.score + broad.score, HIGHEST_SCORE))
    return [first, broad, *matches[2:]]


def _vouches(entry: Entry, query: Query, kind: Kind) -> bool:
    """Whether the mention is a case of the entry, and the entry speaks for its code."""
    # 子宫和附件切除术 is one operation, and no choice of two.
    if entry.origin is Origin.MEMBER and kind not in FINDINGS and not entry.is_residual():
        return False
    return is_case_of(query.name, entry.name, kind) and not entry.is_ambiguous()
