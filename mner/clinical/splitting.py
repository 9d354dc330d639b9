"""The stage that splits a model's mention where it has run several names together."""

import re

from mner.doc import Doc, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

_RESULTS = lazy_pattern(r"[ :=]*\d[\d.]*(?: ?/ ?\d[\d.]*)+")
_TEST = lazy_pattern(r"[^/ ](?:[^/]*[^/ ])?")
_LINE = lazy_pattern(r".+")


def split_mentions(doc: Doc) -> None:
    """Splits a panel in shorthand into its tests, and a mention over two lines into two."""
    if not doc.model:
        return
    pieces = {}
    for mention in doc.mentions:
        name = doc.text[mention.start : mention.end]
        if "/" in name or "\n" in name:
            pieces[mention.facts] = _lines_of(doc, mention) or _tests_of(doc, mention)
    if any(pieces.values()):
        spans = [
            span
            for mention in doc.mentions
            for span in _to_source(doc, mention, pieces.get(mention.facts))
        ]
        doc.set_mentions(spans, doc.kinds)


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


def _to_source(doc: Doc, mention: Mention, pieces: list[re.Match[str]] | None) -> list[Span]:
    if not pieces:
        return [span] if (span := mention.facts.source_span) else []
    places = (doc.offsets.to_source(*piece.span()) for piece in pieces)
    return [Span(start, end, mention.label, mention.score) for start, end in places]
