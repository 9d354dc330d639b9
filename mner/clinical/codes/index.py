"""Retrieves the names that are most like a mention, and describes how each differs from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mner.clinical.codes.grams import Integers, list_keys
from mner.clinical.codes.lexicon import Role
from mner.clinical.codes.names import DETAILS, SLIGHT, Name
from mner.clinical.codes.query import PAIR_WEIGHT, PIECE_WEIGHT, Query
from mner.clinical.codes.reranker import ROLES, Floats, Reranker

# Retrieval reads the rarest keys' lists of names, up to this many names in all.
_MOST_POSTINGS = 3000
# A longer name is compared without its last pieces.
_MOST_KEYS = 64
_BLOCK = 8192
# A name's score is divided by this power of its weight, so that short names are not crowded out.
_LENGTH_POWER = 0.7

# The first columns of the features: the weight that only the mention has, details apart, and the
# weight that only the name has.
UNEXPLAINED, UNSUPPORTED = 0, 1
# How many of the first columns sum the comparison up. Those for roles and embeddings follow.
SUMMARY = 23
_TRAITS = 4
_ROLES = list(Role)[:ROLES]
_OF_MENTION = np.array([role not in SLIGHT | DETAILS for role in _ROLES], np.float32)
_OF_NAME = np.array([role not in SLIGHT for role in _ROLES], np.float32)


class Retrieval(NamedTuple):
    """The names that were found, in the order of the index.

    Attributes:
        places: For each key of the index, its place among the query's keys from 1, or else 0.
    """

    names: Integers
    places: NDArray[np.int16]


class Comparison(NamedTuple):
    """How some names differ from a mention. Each array has a row for each name.

    Attributes:
        features: What the reranker reads.
        mention_only: For each of the mention's own units, how far the name lacks it.
    """

    features: Floats
    mention_only: Floats


class Index:
    """An inverted index of names. Any number of threads may search it."""

    def __init__(
        self, names: Sequence[Name], traits: Floats, categories: Integers, reranker: Reranker
    ) -> None:
        """`traits` has further features of each name, and `categories` the number of its group."""
        numbers: dict[str, int] = {}
        uses = np.array([numbers.setdefault(u, len(numbers)) for name in names for u in name.units])
        keys, sizes = list_keys(list(numbers), uses, np.array([len(name.units) for name in names]))
        self._invert(keys, sizes)
        del keys
        self._reranker, self._categories = reranker, categories
        rows = np.array(reranker.find_rows(numbers))[uses]
        vectors = _sum_rows(reranker.name_vectors, rows, sizes[:, 0])
        totals = np.column_stack([vectors[:, :ROLES].sum(axis=1), sizes[:, 1:]])
        self._profiles = np.hstack([1 / (totals + 0.1), traits, vectors], dtype=np.float32)

    def _invert(self, keys: Integers, sizes: Integers) -> None:
        """Lists each name's keys, and each key's names with the shortest first."""
        size, lengths = len(sizes), sizes.sum(axis=1)
        self._known, self._counts = np.unique(keys, return_counts=True)
        self._starts = self._counts.cumsum() - self._counts
        self._rarities = np.log((size + 1) / self._counts)
        columns = self._known.searchsorted(keys)
        weights = np.tile(np.array([1, PAIR_WEIGHT, PIECE_WEIGHT], np.float32), size)
        weights = weights.repeat(sizes.ravel()) * self._rarities.astype(np.float32)[columns]
        firsts = lengths.cumsum() - lengths
        self._norms = np.add.reduceat(weights, firsts) ** _LENGTH_POWER

        # The rest of a row has a key that no query has.
        self._keys = np.full((size, min(lengths.max(), _MOST_KEYS)), len(self._known), np.int32)
        for place in range(self._keys.shape[1]):
            self._keys[lengths > place, place] = columns[firsts[lengths > place] + place]

        # One number sorts by key and then by the name's length, and needs no second array.
        shortest_first = lengths.argsort(kind="stable")
        columns *= size
        columns += shortest_first.argsort().repeat(lengths)
        columns.sort()
        columns %= size
        self._postings = shortest_first[columns]

    def retrieve(self, query: Query, count: int) -> Retrieval | None:
        """Returns up to `count` names by the rare keys that they share, if any shares a key."""
        columns = self._known.searchsorted(query.keys)
        known = (self._known.take(columns, mode="clip") == query.keys).nonzero()[0]
        if not len(known):
            return None
        known = known[self._counts[columns[known]].argsort(kind="stable")]
        columns = columns[known]
        places = np.zeros(len(self._known) + 1, np.int16)
        places[columns] = known + 1
        lengths = np.minimum(self._counts[columns], _MOST_POSTINGS)
        kept = lengths.cumsum().searchsorted(_MOST_POSTINGS, side="right")
        ranges = zip(self._starts[columns[:kept]].tolist(), lengths.tolist(), strict=False)
        names = np.concatenate([self._postings[start : start + length] for start, length in ranges])
        weights = (query.tallies[known, -1] * self._rarities[columns])[:kept].repeat(lengths[:kept])
        # Each name's weights are summed at one of its postings, so no step reads the whole index.
        postings = np.empty(len(self._norms), np.int16)
        postings[names] = np.arange(len(names), dtype=np.int16)
        sums = np.bincount(postings[names], weights)
        found = (sums > 0).nonzero()[0]
        names = names[found]
        if len(names) > count:
            names = names[(sums[found] / self._norms[names]).argpartition(-count)[-count:]]
        names.sort()
        return Retrieval(names, places)

    def compare(self, query: Query, retrieval: Retrieval) -> Comparison:
        """Describes how each of the names differs from the mention."""
        names, own = retrieval.names, len(query.presence)
        places = retrieval.places.take(self._keys.take(names, axis=0))
        shared = np.zeros((len(names), len(query.keys) + 1), np.float32)
        shared[np.arange(len(names))[:, None], places] = 1
        matches = shared[:, 1 : len(query.units) + 1]
        covered = np.minimum(matches @ query.cover, 1)
        mention_only = (1 - covered) * query.presence
        mention_vectors = self._reranker.mention_vectors.take(query.rows[:own], axis=0)
        by_role = mention_vectors[:, :ROLES]
        profiles = self._profiles.take(names, axis=0)
        of_mention = mention_only @ mention_vectors
        of_name = profiles[:, 3 + _TRAITS :] - matches @ self._reranker.name_vectors[query.rows]
        tallies = shared[:, 1:] @ query.tallies
        categories = self._categories[names]
        is_kin = (categories[:, None] == categories).astype(np.float32)

        summary = np.empty((len(names), SUMMARY), np.float32)
        summary[:, UNEXPLAINED] = of_mention[:, :ROLES] @ _OF_MENTION
        summary[:, UNSUPPORTED] = of_name[:, :ROLES] @ _OF_NAME
        summary[:, 2:4] = summary[:, :2] < 0.01
        # Whether each has the other's last unit, which is usually its head.
        summary[:, 4], summary[:, 5] = places[:, 0] > 0, covered[:, -1]
        # The shares of the mention's and of the name's weight, pairs and pieces that they share.
        summary[:, 6:9] = tallies[:, :3] * [1 / (total + 0.1) for total in query.totals]
        summary[:, 9:12] = tallies[:, :3] * profiles[:, :3]
        summary[:, 12:15] = tallies[:, 3:6]
        # What the name lacks, and a name of its category has.
        summary[:, 15] = (np.minimum(is_kin @ covered, 1) - covered) @ query.tallies[:own, 0]
        summary[:, 16:19] = query.traits
        summary[:, 19:] = profiles[:, 3 : 3 + _TRAITS]
        parts = [summary, matches[:, :own] @ by_role, of_mention, of_name]
        return Comparison(np.concatenate(parts, axis=1), mention_only)


def _sum_rows(table: Floats, rows: Integers, lengths: Integers) -> Floats:
    """Sums each run of `rows` of the table. It takes a block at a time, to bound the memory."""
    bounds = np.concatenate([[0], lengths.cumsum()])
    blocks = (bounds[first : first + _BLOCK + 1] for first in range(0, len(lengths), _BLOCK))
    return np.concatenate(
        [np.add.reduceat(table[rows[each[0] : each[-1]]], each[:-1] - each[0]) for each in blocks]
    )
