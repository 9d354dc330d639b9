"""Chooses passages for the heat map, and gives each token the weight that the model gave it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from mner.corpus.documents import Document
from mner.models.model import Model

_PASSAGES = 6
# Short enough for one window of a Chinese model, so that its weights share one softmax.
_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Shade:
    gap: str
    token: str
    weight: float
    is_gold: bool


def heat_map(model: Model, documents: Iterable[Document]) -> list[list[Shade]]:
    """Shades the openings of the first documents that have an entity there.

    The list is empty for a model without attention.
    """
    chosen = (each for each in documents if any(span.end <= _CHARACTERS for span in each.spans))
    passages = (list(_shades(model, document)) for document in islice(chosen, _PASSAGES))
    return [passage for passage in passages if passage]


def _shades(model: Model, document: Document) -> Iterator[Shade]:
    text, done = document.text[:_CHARACTERS], 0
    for token in model.attention(text):
        yield Shade(
            gap=text[done : token.start],
            token=text[token.start : token.end],
            weight=token.score,
            is_gold=any(
                span.start < token.end and token.start < span.end for span in document.spans
            ),
        )
        done = token.end
