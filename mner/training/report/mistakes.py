"""Gathers a model's mistakes: which labels it confuses, and each mistake in its context."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mner.corpus.documents import Document
from mner.corpus.pairing import Outcome, Pair, pair_spans
from mner.spans import Span
from mner.training.metrics import Answer, scored_predictions

_CONTEXT = 24


@dataclass(frozen=True, slots=True)
class Comparison:
    """A gold entity and the prediction that is paired with it, in their document."""

    document: Document
    pair: Pair

    @property
    def gold(self) -> tuple[Span, ...]:
        return self.pair.gold

    @property
    def predicted(self) -> tuple[Span, ...]:
        return (self.pair.predicted,) if self.pair.predicted else ()

    @property
    def origin(self) -> str:
        origins, origin = self.document.origins, self.document.origin
        return origins.get(self.gold[0], origin) if self.gold else origin

    def excerpt(self, marked: Sequence[Span]) -> list[tuple[str, bool]]:
        """Returns the text around the pair in parts, each with whether it is in `marked`."""
        spans = (*self.gold, *self.predicted)
        start = max(min(span.start for span in spans) - _CONTEXT, 0)
        end = max(span.end for span in spans) + _CONTEXT
        cuts = sorted({start, end, *(cut for span in marked for cut in (span.start, span.end))})
        return [
            (self.document.text[left:right], any(each.start <= left < each.end for each in marked))
            for left, right in pairwise(cuts)
        ]


def compare(answers: Iterable[Answer]) -> list[Comparison]:
    return [
        Comparison(document=document, pair=pair)
        for document, spans in answers
        for pair in pair_spans(document, scored_predictions(document, spans))
    ]


def confusions(comparisons: Iterable[Comparison]) -> Counter[tuple[str, str]]:
    """Counts by gold and predicted label. The label of a side that is absent is empty."""
    return Counter((_label(each.gold), _label(each.predicted)) for each in comparisons)


def commonest(comparisons: Iterable[Comparison], outcome: Outcome) -> list[tuple[Comparison, int]]:
    """Returns the first of each mistake, by its words and labels, and how often it was made."""
    alike = defaultdict(list)
    for each in comparisons:
        if each.pair.outcome is outcome:
            spans = (*each.gold, *each.predicted)
            words = tuple((each.document.text[span.start : span.end], span.label) for span in spans)
            alike[words].append(each)
    return [(same[0], len(same)) for same in sorted(alike.values(), key=len, reverse=True)]


def _label(spans: Sequence[Span]) -> str:
    return spans[0].label if spans else ""
