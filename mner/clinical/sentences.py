"""The stage that splits a text into sentences and clauses."""

from collections.abc import Iterable

from mner.clinical.rules import Boundary
from mner.clinical.vocabulary import Vocabulary
from mner.doc import CLAUSES, CUES, HEADINGS, SENTENCES, Doc
from mner.spans import Span


def split_sentences(doc: Doc, vocabulary: Vocabulary) -> None:
    """Adds the layers of sentences and of clauses, without the marks and words between them.

    A sentence ends at a full stop, a line break or a heading. A clause also ends at a word such as
    "but". A comma ends neither, since it may separate the items of a list.
    """
    breaks = [(each.start, each.end, Boundary.SENTENCE) for each in doc.layers[HEADINGS]]
    for cue in doc.layers[CUES]:
        if boundary := vocabulary.meanings[cue.label].boundary:
            breaks.append((cue.start, cue.end, boundary))
    breaks.sort()
    doc.layers[SENTENCES] = _split(doc.text, breaks, Boundary.SENTENCE)
    doc.layers[CLAUSES] = _split(doc.text, breaks, Boundary.CLAUSE)


def _split(text: str, breaks: Iterable[tuple[int, int, Boundary]], least: Boundary) -> list[Span]:
    pieces = []
    position = 0
    for start, end, boundary in breaks:
        if boundary >= least:
            if position < start:
                pieces.append(Span(position, start))
            position = max(position, end)
    return [*pieces, Span(position, len(text))] if position < len(text) else pieces
