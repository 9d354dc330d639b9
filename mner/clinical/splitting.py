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
_LINE_BREAK = lazy_pattern(r"\n+(?P<mark>[-*•·#] ?|\(?\d\d?[.)、](?!\d) ?)?")
# In characters. A shorter line has not been wrapped.
_SHORTEST_WRAPPED = 24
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
        if "\n" in name and (lines := _lines_of(doc, mention)):
            pieces[mention.facts] = lines
        elif "/" in name and mention.kind is not Kind.DRUG:
            pieces[mention.facts] = [each.span() for each in _tests_of(doc, mention)]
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


def _lines_of(doc: Doc, mention: Mention) -> list[_Piece]:
    """Returns the names on a mention's lines, if it runs into the next item of a list."""
    # The mention may end inside the next item's number.
    breaks = _LINE_BREAK.finditer(doc.text, mention.start, mention.end + len("1. "))
    inside = (each for each in breaks if each.start() < mention.end)
    items = [each for each in inside if _opens_item(doc, each, mention.kind)]
    if not items:
        return []
    edges = [mention.start, *(edge for each in items for edge in each.span()), mention.end]
    lines = [
        (start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end
    ]
    if mention.kind is not Kind.DRUG:
        return lines
    return [
        piece
        for start, end in lines
        for piece in _cut_out(_ACTION_IN_DRUG, doc.text[start:end], start) or [(start, end)]
    ]


def _opens_item(doc: Doc, line_break: re.Match[str], kind: Kind) -> bool:
    """Whether a line starts afresh: with a list's mark or a capital.

    So does a drug or a test after a short line, since it would take the next one's number.
    """
    start, end = line_break.span()
    floor = start - _SHORTEST_WRAPPED
    is_short = floor < 0 or "\n" in doc.text[floor:start]
    if line_break["mark"] or (is_short and kind in (Kind.DRUG, Kind.TEST)):
        return True
    offset = doc.offsets.to_source(end, end + 1)[0]
    word = doc.source[offset : offset + 2]
    return word.istitle() and word.isalpha()


def _to_source(doc: Doc, mention: Mention, pieces: list[_Piece] | None) -> list[Span]:
    if not pieces:
        return [span] if (span := mention.facts.source_span) else []
    places = (doc.offsets.to_source(*piece) for piece in pieces)
    return [Span(start, end, mention.label, mention.score) for start, end in places]
