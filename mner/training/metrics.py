"""Scores a model against gold: precision, recall and F1, and how reliable its scores are."""

import enum
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from rich.cells import cell_len, set_cell_size

from mner.batching import in_batches
from mner.corpus.documents import Document
from mner.corpus.pairing import Outcome, pair_spans
from mner.models.model import Model
from mner.spans import Span
from mner.tagger import MENTIONS

# A document, and the spans that a model found in it.
Answer = tuple[Document, Collection[Span]]


class Metric(enum.StrEnum):
    # Start, end and label are all right.
    STRICT = "strict span"
    # The label is right and a character is shared. Each span is used once.
    OVERLAP = "span overlap"
    # Counts labelled characters other than white space.
    CHARACTER = "per character"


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
    metric: Metric = Metric.STRICT

    @property
    def micro(self) -> Score:
        return sum(self.labels.values(), Score())

    def restricted_to(self, labels: Collection[str]) -> "Report":
        scores = {label: self.labels.get(label, Score()) for label in sorted(labels)}
        return Report(scores, self.metric)

    def as_json(self) -> dict[str, object]:
        labels = {label: each.as_json() for label, each in self.labels.items()}
        return {"metric": self.metric.value, **self.micro.as_json(), "labels": labels}

    def as_markdown(self) -> str:
        """Returns a table in per cent, aligned so that it also reads in a terminal."""
        rows = [*self.labels.items(), ("all (micro)", self.micro)]
        width = max(len(self.metric), *(cell_len(label) for label, _ in rows))
        return "\n".join(
            [
                f"| {self.metric:{width}} | precision | recall |    F1 |   gold |",
                f"| {'-' * width} | --------: | -----: | ----: | -----: |",
                *(
                    f"| {set_cell_size(label, width)} | {100 * each.precision:9.1f} "
                    f"| {100 * each.recall:6.1f} | {100 * each.f1:5.1f} | {each.gold:6} |"
                    for label, each in rows
                ),
            ]
        )


def compare(before: Report, after: Report) -> str:
    """Returns a table of each label's F1 in both reports, aligned as their own tables are."""
    rows = [
        (label, before.labels.get(label, Score()).f1, after.labels.get(label, Score()).f1)
        for label in sorted(before.labels | after.labels)
    ]
    rows.append(("all (micro)", before.micro.f1, after.micro.f1))
    width = max(cell_len(label) for label, _, _ in rows)
    return "\n".join(
        [
            f"| {'F1':{width}} | before | after | change |",
            f"| {'-' * width} | -----: | ----: | -----: |",
            *(
                f"| {set_cell_size(label, width)} | {100 * old:6.1f} | {100 * new:5.1f} "
                f"| {100 * (new - old):+6.1f} |"
                for label, old, new in rows
            ),
        ]
    )


@dataclass(frozen=True)
class Bin:
    """The predictions that scored from `low` up to `high`."""

    low: float
    high: float
    predicted: int
    mean_score: float
    precision: float


@dataclass(frozen=True)
class Reliability:
    bins: tuple[Bin, ...]

    @property
    def expected_calibration_error(self) -> float:
        """The gap between a bin's mean score and its precision, averaged over predictions."""
        gaps = sum(each.predicted * abs(each.mean_score - each.precision) for each in self.bins)
        return gaps / max(sum(each.predicted for each in self.bins), 1)

    def as_json(self) -> dict[str, object]:
        bins = [asdict(each) for each in self.bins]
        return {"expected_calibration_error": self.expected_calibration_error, "bins": bins}

    def as_markdown(self) -> str:
        return "\n".join(
            [
                "| score      | predicted | mean score | strict precision |",
                "| ---------- | --------: | ---------: | ---------------: |",
                *(
                    f"| {each.low:.1f} to {each.high:.1f} | {each.predicted:9} "
                    f"| {each.mean_score:10.3f} | {each.precision:16.3f} |"
                    for each in self.bins
                ),
                f"\nExpected calibration error: {self.expected_calibration_error:.3f}",
            ]
        )


def predict(model: Model, documents: Iterable[Document]) -> Iterator[Answer]:
    """Yields each document, under the model's names for its labels, with the model's mentions."""
    for batch in in_batches(documents, size=lambda document: len(document.text)):
        for document, found in zip(batch, model.tag([each.text for each in batch]), strict=True):
            yield document.rename_labels(model.config.label_aliases), found[MENTIONS]


def scored_predictions(document: Document, predicted: Collection[Span]) -> set[Span]:
    """Returns the predictions that count as right or wrong.

    One within an uncertain stretch of its label is neither.
    """
    gold = set(document.spans)
    return {
        span
        for span in predicted
        if span in gold or not any(stretch.holds(span) for stretch in document.uncertain)
    }


def score(answers: Iterable[Answer], metric: Metric = Metric.STRICT) -> Report:
    """Scores each label. All the gold counts, even entities that no model could give."""
    correct, predicted, gold = totals = Counter[str](), Counter[str](), Counter[str]()
    for document, spans in answers:
        for total, labels in zip(
            totals, _units(document, scored_predictions(document, spans), metric), strict=True
        ):
            total.update(labels)
    scores = {
        label: Score(correct[label], predicted[label], gold[label])
        for label in sorted(predicted | gold)
    }
    return Report(scores, metric)


def _units(document: Document, predicted: set[Span], metric: Metric) -> list[list[str]]:
    """Returns the labels of the correct, the predicted and the gold units that `metric` counts."""
    entities = set(document.entities)
    if metric is Metric.CHARACTER:
        ours = _characters(document.text, predicted)
        theirs = _characters(document.text, (part for each in entities for part in each))
        return [[label for _, label in units] for units in (ours & theirs, ours, theirs)]
    if metric is Metric.OVERLAP:
        close = (Outcome.CORRECT, Outcome.BOUNDARY)
        correct = {pair.gold for pair in pair_spans(document, predicted) if pair.outcome in close}
    else:
        correct = entities & {(span,) for span in predicted}
    return [
        [entity[0].label for entity in correct],
        [span.label for span in predicted],
        [entity[0].label for entity in entities],
    ]


def _characters(text: str, spans: Iterable[Span]) -> set[tuple[int, str]]:
    return {
        (offset, span.label)
        for span in spans
        for offset, character in enumerate(text[span.start : span.end], span.start)
        if not character.isspace()
    }


def evaluate(model: Model, documents: Iterable[Document]) -> Report:
    """Returns the model's strict scores on the documents."""
    return score(predict(model, documents))


def restrict_labels(answers: Iterable[Answer], labels: Collection[str]) -> Iterator[Answer]:
    """Leaves all other labels out of the gold and the predictions."""
    for document, spans in answers:
        kept = replace(
            document,
            spans=tuple(span for span in document.spans if span.label in labels),
            discontinuous=tuple(each for each in document.discontinuous if each[0].label in labels),
        )
        yield kept, [span for span in spans if span.label in labels]


def drop_below(answers: Iterable[Answer], min_score: float) -> Iterator[Answer]:
    """Leaves out the predictions that score less than `min_score`."""
    for document, spans in answers:
        yield document, [span for span in spans if span.score >= min_score]


def best_min_score(answers: Sequence[Answer]) -> tuple[float, Score]:
    """Returns the lowest tenth that gives the best strict F1 as a minimum score, and that score."""
    scores = {tenth / 10: score(drop_below(answers, tenth / 10)).micro for tenth in range(10)}
    return max(scores.items(), key=lambda pair: pair[1].f1)


def reliability(answers: Iterable[Answer]) -> Reliability:
    """Sorts predictions into tenths by score. Empty bins are left out."""
    tenths: defaultdict[int, list[tuple[float, bool]]] = defaultdict(list)
    for document, spans in answers:
        gold = set(document.spans)
        for span in scored_predictions(document, spans):
            tenths[min(int(10 * span.score), 9)].append((span.score, span in gold))
    return Reliability(tuple(_bin(tenth, tenths[tenth]) for tenth in sorted(tenths)))


def _bin(tenth: int, predictions: Sequence[tuple[float, bool]]) -> Bin:
    mean_score, precision = map(fmean, zip(*predictions, strict=True))
    return Bin(
        low=tenth / 10,
        high=(tenth + 1) / 10,
        predicted=len(predictions),
        mean_score=mean_score,
        precision=precision,
    )
