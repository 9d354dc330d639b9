"""Chooses passages for the heat map, and gives each token the weight that the model gave it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from mner.corpus.documents import Document
from mner.models.tagger import Tagger

_PASSAGES = 6
# Short enough for one window of a Chinese model, so that its weights share one softmax.
_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Shade:
    gap: str
    token: str
    weight: float
    is_gold: bool


def heat_map(tagger: Tagger, documents: Iterable[Document]) -> list[list[Shade]]:
    """The openings of the first documents that have an entity there. Empty without attention."""
    chosen = (each for each in documents if any(span.end <= _CHARACTERS for span in each.spans))
    passages = (list(_shades(tagger, document)) for document in islice(chosen, _PASSAGES))
    return [passage for passage in passages if passage]


def _shades(tagger: Tagger, document: Document) -> Iterator[Shade]:
    text, done = document.text[:_CHARACTERS], 0
    for start, end, weight in tagger.attention(text) or ():
        is_gold = any(span.start < end and start < span.end for span in document.spans)
        yield Shade(text[done:start], text[start:end], weight, is_gold)
        done = end
