"""Turns lessons into the arrays that the network trains on, by the code that serves."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mner.clinical.codes.entries import Entry, index_entries, make_entries
from mner.clinical.codes.lexicon import Role, standard_lexicon
from mner.clinical.codes.names import is_case_of, is_operation, is_rewording, parse_name
from mner.clinical.codes.query import Query
from mner.clinical.codes.ranking import DEPTH
from mner.clinical.codes.reranker import ROLES, Floats, Reranker
from mner.clinical.codes.spelling import fold_text
from mner.records import Kind
from recipes.coding.lessons import Course, Lesson

# How many units of a mention, and of a name, reach the embeddings in training.
MOST_UNITS = 14
_FEWEST_USES = 4
_LEAST_RARITY = 0.2


class Samples(NamedTuple):
    """Each array has a row for each text. Most then have one for each of its `DEPTH` candidates.

    Attributes:
        mention_rows: The rows of the text's units in the embeddings.
        mention_only: How far the candidate lacks each of those.
        name_rows: The rows of the units that only the candidate has, or -1.
        is_broader: Whether the text is a case of the candidate, which is right if none is better.
    """

    features: NDArray[np.float16]
    mention_rows: NDArray[np.int32]
    mention_only: NDArray[np.float16]
    name_rows: NDArray[np.int16]
    is_present: NDArray[np.bool_]
    is_right: NDArray[np.bool_]
    is_broader: NDArray[np.bool_]


def count_vocabulary(courses: Sequence[Course]) -> tuple[list[str], Floats]:
    """Returns the units that get an embedding, and the rarity of each row."""
    uses: Counter[str] = Counter()
    for course in courses:
        # Names that differ only in their last digits would count their words too often.
        names = {
            term.code[:5] + unit: unit
            for term in course.terms
            for unit in parse_name(term.name).units
        }
        uses.update(names.values())
    lexicon = standard_lexicon()
    listed = {unit for units in lexicon.wordings.values() for unit in units}
    common = {unit for unit, count in uses.items() if count >= _FEWEST_USES}
    vocabulary = sorted(unit for unit in listed | common if lexicon.role(unit) < Role.FILLER)
    most = math.log(2 * max(uses.values()))
    rarities = [
        max(_LEAST_RARITY, 1 - math.log(max(uses[unit], _FEWEST_USES) / _FEWEST_USES) / most)
        # A lone character says about half as much as a word.
        * (0.6 if len(unit) == 1 and lexicon.role(unit) is Role.PLAIN else 1)
        for unit in vocabulary
    ]
    unknown = [0.6 if role == Role.PLAIN else 1.0 for role in range(ROLES)]
    return vocabulary, np.array(unknown + rarities, np.float16).astype(np.float32)


class Sampler:
    """Retrieves and compares the candidates of one course's texts."""

    def __init__(self, course: Course, reranker: Reranker) -> None:
        self._kind: Kind = course.kind
        self._reranker = reranker
        self._entries = make_entries(course.terms)
        self._index = index_entries(self._entries, reranker)

    def make_sample(self, lesson: Lesson) -> Samples | None:
        """Returns one row of each array, or `None` if nothing is retrieved."""
        query = Query(fold_text(lesson.text), self._reranker)
        if not (retrieval := self._index.retrieve(query, DEPTH + lesson.is_hidden)):
            return None
        found = retrieval.names
        if lesson.is_hidden:
            found = found[[not _is_named(self._entries[each], lesson.text) for each in found]]
        if not len(found := found[:DEPTH]):
            return None
        entries = [self._entries[each] for each in found]
        comparison = self._index.compare(query, retrieval._replace(names=found))
        is_broader = np.array([is_case_of(query.name, each.name, self._kind) for each in entries])
        is_right = np.array(
            [any(term.code in lesson.codes.split() for term in each.terms) for each in entries]
        )
        # A crosswalk may lead elsewhere, but a coder would take a name that says just the same.
        is_same = is_broader & [is_rewording(query.name, each.name) for each in entries]
        if lesson.is_invented or is_same.any() or not is_right.any():
            is_right = _prefer_closer(query, entries, comparison.mention_only, is_right, is_broader)
        name_rows = [
            self._reranker.find_rows(unit for unit in entry.name.units if unit not in query.units)
            for entry in entries
        ]
        return Samples(
            features=_pad(comparison.features.astype(np.float16), DEPTH),
            mention_rows=_pad(query.rows[: len(query.presence)].astype(np.int32), MOST_UNITS),
            mention_only=_pad(comparison.mention_only.astype(np.float16), DEPTH, MOST_UNITS),
            name_rows=_pad(
                np.array([(rows + [-1] * MOST_UNITS)[:MOST_UNITS] for rows in name_rows], np.int16),
                DEPTH,
            ),
            is_present=np.arange(DEPTH) < len(entries),
            is_right=_pad(is_right, DEPTH),
            is_broader=_pad(is_broader, DEPTH),
        )


def _is_named(entry: Entry, text: str) -> bool:
    return all(term.name == text for term in entry.terms)


def _prefer_closer(
    query: Query,
    entries: Sequence[Entry],
    mention_only: Floats,
    is_right: NDArray[np.bool_],
    is_broader: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """Returns the closest names that the text supports, if they are closer than the right one."""
    lexicon, in_operation = standard_lexicon(), is_operation(query.name)
    steps = dict.fromkeys(query.name.units, 0)
    for unit in query.name.units:
        for each in lexicon.implications(unit, in_operation):
            if each.is_sure:
                steps.setdefault(each.unit, each.steps)
    is_supported = is_broader.copy()
    if is_right.any():
        is_supported |= [all(unit in steps for unit in each.name.units) for each in entries]
    distances = mention_only.sum(axis=1) + [
        0.05 * sum(steps.get(unit, 2) for unit in each.name.units) for each in entries
    ]
    best = distances[is_supported].min(initial=np.inf)
    if best < distances[is_right].min(initial=np.inf) - 0.01:
        return np.asarray(is_supported & (distances < best + 0.01))
    return is_right


def _pad(array: np.ndarray, *shape: int) -> np.ndarray:
    """Cuts or fills the first axes to this shape."""
    padded = np.zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    kept = tuple(slice(min(sizes)) for sizes in zip(shape, array.shape, strict=False))
    padded[kept] = array[kept]
    return padded


def stack(samples: Sequence[Samples | None]) -> Samples:
    """Joins the rows."""
    return Samples(*map(np.stack, zip(*filter(None, samples), strict=True)))
