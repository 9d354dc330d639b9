"""Reads what a model's head for assertions says of each mention."""

from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from mner.clinical.rules import Verdict
from mner.doc import Doc, Mention
from mner.records import Certainty, Experiencer, Temporality
from mner.tagger import ASSERTIONS

# The head gives a mention one label. A denial hides that it is a relative's, or past.
_VERDICTS: dict[str, Verdict] = {
    **{certainty.value: certainty for certainty in Certainty},
    "other": Experiencer.OTHER,
    "past": Temporality.PAST,
}
_END = attrgetter("end")


class Prediction(NamedTuple):
    """A model's verdict on a mention, and its probability if the mention itself is right."""

    verdict: Verdict
    probability: float


def find_prediction(doc: Doc, mention: Mention) -> Prediction | None:
    """Returns the verdict of the one span that covers most of a mention, if there is one."""
    spans = doc.layers.get(ASSERTIONS, ())
    index = bisect_right(spans, (mention.start + mention.end) // 2, key=_END)
    if index == len(spans) or (span := spans[index]).label not in _VERDICTS:
        return None
    shared = min(span.end, mention.end) - max(span.start, mention.start)
    if 2 * shared < mention.end - mention.start:
        return None
    # Both scores hold the same doubt about where the name begins and ends.
    return Prediction(_VERDICTS[span.label], min(span.score / max(mention.score, 0.5), 1.0))
