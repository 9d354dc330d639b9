"""Pairs a document's gold with predictions, one to one, and says how each pair differs."""

import enum
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from mner.corpus.documents import Document
from mner.spans import Span


class Outcome(enum.StrEnum):
    CORRECT = "correct"
    BOUNDARY = "wrong boundary"
    LABEL = "wrong label"
    MISSED = "missed"
    SPURIOUS = "spurious"


@dataclass(frozen=True, slots=True)
class Pair:
    """A gold entity's fragments and a prediction. Either may be missing."""

    outcome: Outcome
    gold: tuple[Span, ...]
    predicted: Span | None


def pair_spans(document: Document, predicted: Collection[Span]) -> list[Pair]:
    """Pairs exact matches first, then overlaps of one label, then any other overlaps."""
    gold, guesses = set(document.entities), set(predicted)
    pairs = [Pair(Outcome.CORRECT, (span,), span) for span in sorted(guesses) if (span,) in gold]
    _remove(pairs, gold, guesses)
    for outcome in (Outcome.BOUNDARY, Outcome.LABEL):
        found = list(_overlapping(sorted(gold), sorted(guesses), outcome))
        _remove(found, gold, guesses)
        pairs += found
    return [
        *pairs,
        *(Pair(Outcome.MISSED, entity, None) for entity in sorted(gold)),
        *(Pair(Outcome.SPURIOUS, (), span) for span in sorted(guesses)),
    ]


def _remove(pairs: Sequence[Pair], gold: set[tuple[Span, ...]], guesses: set[Span]) -> None:
    gold.difference_update(pair.gold for pair in pairs)
    guesses.difference_update(pair.predicted for pair in pairs)


def _overlapping(
    gold: Sequence[tuple[Span, ...]], guesses: Sequence[Span], outcome: Outcome
) -> Iterator[Pair]:
    """Pairs each guess with the overlapping entity that ends first. Both lists are in order."""
    waiting = list(reversed(gold))
    near: list[tuple[Span, ...]] = []
    for guess in guesses:
        while waiting and waiting[-1][0].start < guess.end:
            near.append(waiting.pop())
        near = [entity for entity in near if guess.start < entity[-1].end]
        candidates = [
            entity
            for entity in near
            if (outcome is Outcome.LABEL or entity[0].label == guess.label)
            and any(part.start < guess.end and guess.start < part.end for part in entity)
        ]
        if candidates:
            entity = min(candidates, key=lambda entity: entity[-1].end)
            near.remove(entity)
            yield Pair(outcome, entity, guess)
