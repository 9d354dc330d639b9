"""Strict span scores: a prediction counts only if its start, end and label are all right."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

from rich.cells import cell_len, set_cell_size

from mner.batching import in_batches
from mner.corpus.documents import Document, Span
from mner.models.tagger import Tagger

METRIC = "strict span"


@dataclass(frozen=True)
class Score:
    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.correct + other.correct, self.predicted + other.predicted, self.gold + other.gold
        )

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct / max(self.predicted + self.gold, 1)

    def as_json(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1} | asdict(self)


@dataclass(frozen=True)
class Report:
    labels: dict[str, Score]

    @property
    def micro(self) -> Score:
        return sum(self.labels.values(), Score())

    def restricted_to(self, labels: Collection[str]) -> "Report":
        return Report({label: self.labels.get(label, Score()) for label in sorted(labels)})

    def as_json(self) -> dict[str, object]:
        labels = {label: each.as_json() for label, each in self.labels.items()}
        return {"metric": METRIC, **self.micro.as_json(), "labels": labels}

    def as_markdown(self) -> str:
        """In per cent, and aligned so that it also reads in a terminal."""
        rows = [*self.labels.items(), ("all (micro)", self.micro)]
        width = max(cell_len(label) for label, _ in rows)
        return "\n".join(
            [
                f"| {METRIC:{width}} | precision | recall |    F1 |   gold |",
                f"| {'-' * width} | --------: | -----: | ----: | -----: |",
                *(
                    f"| {set_cell_size(label, width)} | {100 * each.precision:9.1f} "
                    f"| {100 * each.recall:6.1f} | {100 * each.f1:5.1f} | {each.gold:6} |"
                    for label, each in rows
                ),
            ]
        )


def score(answers: Iterable[tuple[Document, Collection[Span]]]) -> Report:
    """All the gold counts, even spans that no tagger could give.

    A prediction within an uncertain stretch of its label is neither right nor wrong.
    """
    labels: defaultdict[str, Score] = defaultdict(Score)
    for document, predicted in answers:
        gold = set(document.spans)
        for span in gold:
            labels[span.label] += Score(gold=1)
        for span in set(predicted):
            if span in gold or not any(stretch.holds(span) for stretch in document.uncertain):
                labels[span.label] += Score(correct=int(span in gold), predicted=1)
    return Report(dict(sorted(labels.items())))


def evaluate(tagger: Tagger, documents: Iterable[Document]) -> Report:
    return score(
        (document.relabelled(tagger.label_aliases), [Span(*span[:3]) for span in spans])
        for batch in in_batches(documents, size=lambda document: len(document.text))
        for document, spans in zip(batch, tagger.tag([each.text for each in batch]), strict=True)
    )
