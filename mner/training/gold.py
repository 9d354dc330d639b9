"""Checks the gold before the first step, so that no run is spent on spans it cannot learn."""

import enum
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mner.corpus.documents import Document
from mner.corpus.units import UNIT_FLAG
from mner.errors import MnerError
from mner.spans import Span
from mner.text.features import Featurizer
from mner.text.tokens import TokenOffsets, tokenize
from mner.training.shifts import find_shift

_log = logging.getLogger(__name__)

# A run is refused if so many spans, and such a share of them, would be lost or learned wrongly.
_FEWEST_TO_REFUSE = 3
_SHARE_TO_REFUSE = 0.25
# Corpora of sentences have many without an entity, and a few that are repeated and differ.
_MOST_EMPTY_SHARE = 0.75
_MOST_CONFLICTING_SHARE = 0.05

Located = tuple[Document, Span]


class Misfit(enum.Enum):
    """Why a span is not learned as it stands, and the remedy."""

    MISPLACED = (
        "quote other text than their offsets hold, and are left open",
        f"export the text and offsets together, or say what offsets count with {UNIT_FLAG}",
    )
    BLANK = ("hold only white space or invisible characters", "correct their offsets")
    CUT = ("cut a word or number, and are widened", "correct their offsets, or mark whole words")
    RELABELLED = (
        "have a second label, and only one is learned",
        "keep one label for each span, or train a model for each set of labels",
    )
    NESTED = (
        "overlap a longer span, which is learned",
        "to learn the shorter ones, train another model on them",
    )
    DISCONTINUOUS = ("are discontinuous, and are left open", "to learn one, mark it as one span")
    CUT_DIGITS = (
        "cut the digits after a letter, and are widened",
        "train a new model with --set model.split_digits=true",
    )
    TOO_LONG = (
        "are longer than the model's window, so it never sees one whole",
        "check their ends, or train a new model with a larger --set model.window",
    )


# Sound corpora have many of these, so they alone never stop a run.
_BY_DESIGN = (Misfit.NESTED, Misfit.DISCONTINUOUS)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Something wrong with `count` of a corpus's `total` spans or documents."""

    count: int
    total: int
    noun: str = "spans"
    cause: str
    first: str
    remedy: str
    wastes_run: bool = False

    def describe(self, role: str) -> str:
        """Returns the message, for a corpus in a role such as `training`. It quotes no text."""
        counted = f"{self.count:,} of {self.total:,} {role} {self.noun}"
        return f"{counted} {self.cause}; the first is at {self.first}; {self.remedy}"


def check_gold(train: Sequence[Document], dev: Sequence[Document], trust: bool = False) -> None:
    """Warns of what no model could learn. Raises `MnerError` if that is much, unless `trust`."""
    problems = [(problem, "training") for problem in find_problems(train)]
    # Flaws in the dev set cost only a little score, unless they hide which epoch is best.
    problems += [(problem, "dev") for problem in find_problems(dev) if problem.wastes_run]
    problems += [(problem, "dev") for problem in _find_leaks(train, dev)]
    _report(problems, trust)


def check_fit(train: Sequence[Document], featurizer: Featurizer, trust: bool = False) -> None:
    """Does as `check_gold`, for the spans that only this model's tokens or window cannot hold."""
    found: defaultdict[Misfit, list[Located]] = defaultdict(list)
    for document in train:
        tokens, places = featurizer.tokenize(document.text)
        _, finest = tokenize(document.text, split_digits=True)
        for span in sorted(set(document.spans) - document.misplaced):
            covered = _cover(span, places)
            if _cuts_token(span, places) and not _cuts_token(span, finest):
                found[Misfit.CUT_DIGITS].append((document, span))
            elif featurizer.count_pieces(tokens[covered]) > featurizer.capacity:
                found[Misfit.TOO_LONG].append((document, span))
    problems = _to_problems(found, _count_spans(train))
    _report([(problem, "training") for problem in problems], trust)


def _report(problems: Sequence[tuple[Problem, str]], trust: bool) -> None:
    fatal = next((pair for pair in problems if pair[0].wastes_run and not trust), None)
    for problem, role in problems:
        if (problem, role) != fatal:
            _log.warning("%s", problem.describe(role))
    if fatal:
        raise MnerError(f"{fatal[0].describe(fatal[1])} (--trust-gold trains all the same)")


def find_problems(documents: Sequence[Document]) -> list[Problem]:
    """Returns all that keeps any model from learning the documents, with the root cause first."""
    found: defaultdict[Misfit, list[Located]] = defaultdict(list)
    learned: set[str] = set()
    for document in documents:
        for span, misfit in _judge_spans(document):
            if misfit:
                found[misfit].append((document, span))
            if misfit in (None, Misfit.CUT):
                learned.add(span.label)
    total = _count_spans(documents)
    lost = [each for located in found.values() for each in located if each[1].label not in learned]
    shift = find_shift_problem(documents)
    return [
        *([shift] if shift else []),
        *_to_problems(found, total),
        *_find_lost_labels(lost, total),
        *_find_respelt_labels(documents, total),
        *_find_unmarked(documents),
        *_find_conflicts(documents),
    ]


def find_shift_problem(documents: Sequence[Document]) -> Problem | None:
    """Returns the mistake that the documents' offsets share, if they have one."""
    if not (shift := find_shift(documents)):
        return None
    count, total = len(shift.spans), _count_spans(documents)
    return Problem(
        count=count,
        total=total,
        cause=shift.repair.cause,
        first=_locate(*shift.spans[0]),
        remedy=shift.repair.remedy,
        wastes_run=shift.is_certain and _is_much(count, total),
    )


def _judge_spans(document: Document) -> Iterator[tuple[Span, Misfit | None]]:
    """Yields each span with its misfit, if any. As in training, the longer of two is learned."""
    tokens, places = tokenize(document.text, split_digits=True)
    for first, *_ in set(document.discontinuous):
        yield first, Misfit.DISCONTINUOUS
    is_taken = np.zeros(len(tokens), dtype=bool)
    taken: set[tuple[int, int]] = set()
    for span in sorted(set(document.spans), key=lambda span: (span.start - span.end, span)):
        covered = _cover(span, places)
        if span in document.misplaced:
            yield span, Misfit.MISPLACED
        elif covered.start >= covered.stop:
            yield span, Misfit.BLANK
        elif (span.start, span.end) in taken:
            yield span, Misfit.RELABELLED
        elif is_taken[covered].any():
            yield span, Misfit.NESTED
        else:
            is_taken[covered] = True
            taken.add((span.start, span.end))
            yield span, Misfit.CUT if _cuts_token(span, places) else None


def _cover(span: Span, places: TokenOffsets) -> slice:
    """Returns the tokens that a span touches."""
    first = places.ends.searchsorted(span.start, side="right")
    return slice(int(first), int(places.starts.searchsorted(span.end)))


def _cuts_token(span: Span, places: TokenOffsets) -> bool:
    covered = _cover(span, places)
    return covered.start < covered.stop and bool(
        places.starts[covered.start] < span.start or span.end < places.ends[covered.stop - 1]
    )


def _to_problems(found: dict[Misfit, list[Located]], total: int) -> Iterator[Problem]:
    """Yields a problem for each misfit. If together they are too many, the commonest says so."""
    faults = Counter({each: len(found[each]) for each in found if each not in _BY_DESIGN})
    worst = faults.most_common(1)[0][0] if _is_much(faults.total(), total) else None
    for misfit in filter(found.__contains__, Misfit):
        cause, remedy = misfit.value
        yield Problem(
            count=len(found[misfit]),
            total=total,
            cause=cause,
            first=_locate_first(found[misfit]),
            remedy=remedy,
            wastes_run=misfit is worst,
        )


def _find_lost_labels(lost: Sequence[Located], total: int) -> Iterator[Problem]:
    if labels := sorted({span.label for _, span in lost}):
        yield Problem(
            count=len(lost),
            total=total,
            cause=f"have a label with no span that can be learned ({', '.join(labels)})",
            first=_locate_first(lost),
            remedy="correct them, or train another model on those labels alone",
            wastes_run=_is_much(len(lost), total),
        )


def _find_respelt_labels(documents: Sequence[Document], total: int) -> Iterator[Problem]:
    """Finds the labels that differ from a commoner one only in case or width."""
    spans = [(each, span) for each in documents for span in sorted(set(each.spans))]
    usual: dict[str, str] = {}
    rare = [
        label
        for label, _ in Counter(span.label for _, span in spans).most_common()
        if usual.setdefault(unicodedata.normalize("NFKC", label).casefold(), label) != label
    ]
    if respelt := [(document, span) for document, span in spans if span.label in rare]:
        yield Problem(
            count=len(respelt),
            total=total,
            cause=f"spell a label another way, and are learned apart ({', '.join(rare)})",
            first=_locate(*respelt[0]),
            remedy="spell each label one way",
        )


def _find_unmarked(documents: Sequence[Document]) -> Iterator[Problem]:
    empty = [each for each in documents if not each.entities and not each.uncertain]
    if empty and len(empty) > _MOST_EMPTY_SHARE * len(documents):
        yield Problem(
            count=len(empty),
            total=len(documents),
            noun="documents",
            cause="have no entity, and teach that there is none",
            first=empty[0].origin,
            remedy="leave out any that nobody has annotated yet",
        )


def _find_conflicts(documents: Sequence[Document]) -> Iterator[Problem]:
    seen: dict[str, set[Span]] = {}
    repeats = [
        each for each in documents if seen.setdefault(each.text, {*each.spans}) != {*each.spans}
    ]
    if len(repeats) > _MOST_CONFLICTING_SHARE * len(documents):
        yield Problem(
            count=len(repeats),
            total=len(documents),
            noun="documents",
            cause="repeat an earlier text with other spans",
            first=repeats[0].origin,
            remedy="keep one annotator's copy of each",
        )


def _find_leaks(train: Sequence[Document], dev: Sequence[Document]) -> Iterator[Problem]:
    texts = {document.text for document in train}
    leaked = [document for document in dev if document.text in texts]
    if leaked and len(leaked) >= _SHARE_TO_REFUSE * len(dev):
        yield Problem(
            count=len(leaked),
            total=len(dev),
            noun="documents",
            cause="are in the training set too, so the dev scores will be too high",
            first=leaked[0].origin,
            remedy="keep the two sets apart",
        )


def _is_much(count: int, total: int) -> bool:
    return count > 0 and count >= max(_SHARE_TO_REFUSE * total, min(_FEWEST_TO_REFUSE, total))


def _count_spans(documents: Sequence[Document]) -> int:
    return sum(len(set(document.entities)) for document in documents)


def _locate_first(located: Sequence[Located]) -> str:
    first = located[0][0]
    return _locate(first, min(span for document, span in located if document is first))


def _locate(document: Document, span: Span) -> str:
    return f"{document.origins.get(span, document.origin)} [{span.start}, {span.end})".lstrip()
