"""The stage that splits a model's mention where it has run past a name."""

import re

from mner.clinical.characters import HAN
from mner.clinical.word_patterns import either, zh
from mner.doc import Doc, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

_RESULTS = lazy_pattern(r"[ :=]*\d[\d.]*(?: ?/ ?\d[\d.]*)+")
_TEST = lazy_pattern(r"[^/ ](?:[^/]*[^/ ])?")
_LINE = lazy_pattern(r".+")
_ACTION_IN_DRUG = lazy_pattern(
    rf"^{either('never_start_drug')}(?: |(?={HAN}{{2}}))"
    rf"|(?<=..){zh('never_in_drug')}(?![治疗品物剂液])"
    rf"|(?: |(?<![a-z])){either('never_end_drug')}$"
)
_STOP_AFTER_FINDING = lazy_pattern(r"停[用服]?$")
_ARREST = lazy_pattern(rf"{zh('arrests')}$")

# A start and an end in the normalised text.
_Piece = tuple[int, int]


def split_mentions(doc: Doc) -> None:
    """Splits a panel in shorthand into its tests, and a mention over two lines into two.

    An action is cut out of a name, since it would be hidden there and leave its drug taken.
    """
    if not doc.model:
        return
    pieces = {}
    drug_starts = {mention.start for mention in doc.mentions if mention.kind is Kind.DRUG}
    for mention in doc.mentions:
        name = doc.text[mention.start : mention.end]
        if "/" in name or "\n" in name:
            found = _lines_of(doc, mention) or _tests_of(doc, mention)
            pieces[mention.facts] = [each.span() for each in found]
        elif mention.kind is Kind.DRUG:
            pieces[mention.facts] = _cut_out(_ACTION_IN_DRUG, name, mention.start)
        elif mention.end in drug_starts and not _ARREST.search(name):  # 因高钾停螺内酯
            pieces[mention.facts] = _cut_out(_STOP_AFTER_FINDING, name, mention.start)
    if any(pieces.values()):
        spans = [
            span
            for mention in doc.mentions
            for span in _to_source(doc, mention, pieces.get(mention.facts))
        ]
        doc.set_mentions(spans, doc.kinds)


def _cut_out(action: re.Pattern[str], name: str, offset: int) -> list[_Piece]:
    """Returns the pieces of a name around the actions in it, if it has any."""
    if not action.search(name):
        return []
    edges = [0, *(edge for found in action.finditer(name) for edge in found.span()), len(name)]
    pairs = zip(edges[::2], edges[1::2], strict=True)
    return [(offset + start, offset + end) for start, end in pairs if start < end]


def _tests_of(doc: Doc, mention: Mention) -> list[re.Match[str]]:
    """Returns the tests of "Na/K/Cl 135/4.1/101", if each has a number. B/P is one test."""
    results = _RESULTS.match(doc.text, mention.end)
    names = list(_TEST.finditer(doc.text, mention.start, mention.end))
    is_panel = mention.kind is Kind.TEST and any(len(name[0]) > 1 for name in names)
    return names if is_panel and results and results[0].count("/") == len(names) - 1 else []


def _lines_of(doc: Doc, mention: Mention) -> list[re.Match[str]]:
    """Returns a mention's lines, if each later one starts afresh with a capitalised word."""
    lines = list(_LINE.finditer(doc.text, mention.start, mention.end))
    starts = [doc.offsets.to_source(*line.span())[0] for line in lines[1:]]
    words = [doc.source[start : start + 2] for start in starts]
    return lines if words and all(word.istitle() and word.isalpha() for word in words) else []


def _to_source(doc: Doc, mention: Mention, pieces: list[_Piece] | None) -> list[Span]:
    if not pieces:
        return [span] if (span := mention.facts.source_span) else []
    places = (doc.offsets.to_source(*piece) for piece in pieces)
    return [Span(start, end, mention.label, mention.score) for start, end in places]
