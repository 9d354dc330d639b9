"""Has a large model label text, for a small one to learn from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from mner.corpus.documents import Document
from mner.models.model import Model
from mner.training.metrics import predict

# Below this score the teacher is as likely wrong as right, so the student may answer either way.
_LEAST_CERTAIN_SCORE = 0.5


def label_with_teacher(teacher: Model, documents: Iterable[Document]) -> Iterator[Document]:
    """Adds the teacher's entities wherever a document has none of its own."""
    for document, found in predict(teacher, documents):
        taken = {offset for span in document.spans for offset in range(span.start, span.end)}
        new = [span for span in found if taken.isdisjoint(range(span.start, span.end))]
        certain = [span for span in new if span.score >= _LEAST_CERTAIN_SCORE]
        doubtful = [span for span in new if span.score < _LEAST_CERTAIN_SCORE]
        yield replace(
            document, spans=(*document.spans, *certain), uncertain=(*document.uncertain, *doubtful)
        )
