"""Picks the verdicts of a model's head for assertions that are sure enough to correct the cues."""

from bisect import bisect_right
from collections.abc import Container
from operator import attrgetter
from typing import NamedTuple

from mner.clinical.forms.signs import TICKED
from mner.clinical.rules import TABLES, USES, Verdict
from mner.clinical.word_patterns import en, zh
from mner.doc import Doc, Mention
from mner.patterns import find_last_end, lazy_pattern
from mner.records import Certainty, Experiencer, Kind, Temporality
from mner.spans import Span
from mner.tagger import ASSERTIONS

_ALL = frozenset(Kind) - {Kind.ANATOMY}
# What each of the head's labels says, and of which kinds. It has one label for each mention, and
# `present` is the one that is left when no other applies.
_MEANINGS: dict[str, tuple[Verdict, Container[Kind]]] = {
    # An allergy that is wrongly denied does more harm than one that is wrongly reported.
    "absent": (Certainty.ABSENT, _ALL - {Kind.ALLERGEN}),
    "other": (Experiencer.OTHER, _ALL),
    "possible": TABLES["possible"],
    # On real notes, it often takes a procedure that was done for a planned one.
    "hypothetical": (Certainty.HYPOTHETICAL, _ALL - {Kind.PROCEDURE}),
    "past": (Temporality.PAST, USES),
    "present": (Experiencer.PATIENT, _ALL),
}
# The least probability for a verdict: in general, for a drug, and to overrule a cue or to cast
# doubt. They were chosen on the held-out specialties, and on the notes that the cues were tuned on.
_LIKELY, _LIKELY_FOR_DRUG, _SURE = 0.8, 0.6, 0.97
# A mention's score counts as at least this when the head's score is compared with it.
_LEAST_MENTION_SCORE = 0.5
_END = attrgetter("end")
_GRADE = lazy_pattern(rf"{en('grades')} ")
_TICK = lazy_pattern(rf"(?![■●]){TICKED} ?\Z")  # those two are also bullets
_FIELD = lazy_pattern(r" ?[:=]| - ")
# In characters, how far from a drug its clause is read.
_REACH = 40
_CLAUSE_END = lazy_pattern(r"[,;。\n]|\. ")
_GOES_ON = lazy_pattern(
    rf"{zh('negations')}[^ 了]{{0,4}}?{zh('lapses')}|(?<![引不一]){zh('beginnings')}"
    rf"|{en('negations')}(?: [a-z]+){{0,2}} {en('lapses')}\b|\b{en('beginnings')}\b"
)


class Prediction(NamedTuple):
    """A likely verdict on a mention, and whether it is sure enough to overrule a cue."""

    verdict: Verdict
    is_sure: bool


def find_prediction(doc: Doc, mention: Mention) -> Prediction | None:
    """Returns the model's verdict on a mention, if it has a likely one."""
    spans = doc.layers.get(ASSERTIONS, ())
    index = bisect_right(spans, (mention.start + mention.end) // 2, key=_END)
    if index == len(spans) or spans[index].label not in _MEANINGS:
        return None
    verdict, kinds = _MEANINGS[spans[index].label]
    probability = _find_probability(spans[index], mention)
    least = _LIKELY_FOR_DRUG if mention.kind is Kind.DRUG else _LIKELY
    if probability < least or mention.kind not in kinds:
        return None
    is_doubt = verdict in (Certainty.POSSIBLE, Certainty.HYPOTHETICAL)
    if is_doubt and mention.kind is not Kind.DRUG and probability < _SURE:
        return None
    if verdict is Certainty.ABSENT and _is_affirmed(doc.text, mention):
        return None
    is_end = verdict in (Certainty.ABSENT, Temporality.PAST) and mention.kind in USES
    if is_end and _goes_on(doc.text, mention):
        return None
    return Prediction(verdict, probability >= _SURE)


def _is_affirmed(text: str, mention: Mention) -> bool:
    """Whether a mention is graded, is ticked, or is the label of a field: "Reflux: left".

    The model may still give it the "no" of the item before, or of "Diabetes: no insulin".
    """
    return bool(
        _GRADE.match(text, mention.start)
        or _FIELD.match(text, mention.end)
        or _TICK.search(text, max(mention.start - len("[x] "), 0), mention.start)
    )


def _goes_on(text: str, mention: Mention) -> bool:
    """Whether a drug's clause denies a lapse or gives a start, both of which the model misreads."""
    start = find_last_end(_CLAUSE_END, text, max(mention.start - _REACH, 0), mention.start)
    end = _CLAUSE_END.search(text, mention.end, mention.end + _REACH)
    return _GOES_ON.search(text, start, end.start() if end else mention.end + _REACH) is not None


def _find_probability(span: Span, mention: Mention) -> float:
    """Returns how likely a span's label is if the mention is right, or 0 if it is not its span.

    Both scores hold the same doubt about where the name begins and ends, so it is divided out.
    """
    shared = min(span.end, mention.end) - max(span.start, mention.start)
    if 2 * shared < mention.end - mention.start:
        return 0.0
    return span.score / max(mention.score, _LEAST_MENTION_SCORE)
