"""Finds a mistake that a corpus's offsets share: a shift, or a unit other than code points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mner.corpus.documents import Document
from mner.corpus.edges import closes_cleanly, is_ragged, opens_cleanly
from mner.corpus.standoff import Annotation
from mner.corpus.units import UNIT_FLAG, Unit, to_code_points
from mner.spans import Span

# Documents are sampled down to about so many spans.
_MOST_SPANS = 3000
# Without quotes, a repair must mend so many ragged spans, and such a share of those that it moves.
_FEWEST_RAGGED = 4
_LEAST_RAGGED_SHARE = 0.15
# In Chinese a span that is one short cuts no word, and shows only over so many different mentions.
_FEWEST_MENTIONS = 30

# Documents, each with some of its spans.
Suspects = Sequence[tuple[Document, Sequence[Span]]]


@dataclass(frozen=True)
class Repair:
    """What to add to each start and end, or the unit to read them in."""

    start: int = 0
    end: int = 0
    unit: Unit = Unit.CODE_POINT

    @property
    def cause(self) -> str:
        if self.unit is not Unit.CODE_POINT:
            return f"seem to count {self.unit.plural}"
        if self.start == self.end:
            return f"seem to be shifted by {-self.start:+}"
        edge = "start" if self.start else "end"
        return f"seem to {edge} one character {'early' if self.start + self.end > 0 else 'late'}"

    @property
    def remedy(self) -> str:
        if self.unit is not Unit.CODE_POINT:
            return f"give {UNIT_FLAG} {self.unit}"
        edges = "offset" if self.start == self.end else "start" if self.start else "end"
        return (
            f"add {self.start or self.end} to each {edges}, "
            "since offsets count from 0 and an end is the offset after the last character"
        )


# Of two repairs that do equally well, the earlier is taken.
_REPAIRS = (
    *(Repair(unit=unit) for unit in Unit if unit is not Unit.CODE_POINT),
    *(Repair(by, by) for by in (-1, 1, -2, 2, -3, 3)),
    *(Repair(start, end) for start, end in [(0, 1), (0, -1), (-1, 0), (1, 0)]),
)


class Shift(NamedTuple):
    repair: Repair
    # The spans that the repair would move.
    spans: list[tuple[Document, Span]]
    # False if a habit of annotation could explain it too, such as marking a heading's colon.
    is_certain: bool


class _Move(NamedTuple):
    document: Document
    span: Span
    # None if the repair puts the span outside the text, or inside a character.
    place: tuple[int, int] | None


def find_shift(documents: Sequence[Document]) -> Shift | None:
    """Returns the one repair that would put most of the misplaced or ragged spans right."""
    unquoted = [(each, sorted(set(each.spans) - each.quotes.keys())) for each in documents]
    misplaced = [
        (each, sorted(each.misplaced.intersection(each.spans, each.quotes))) for each in documents
    ]
    shifts = []
    if repair := _repair_by_quotes(_sample(misplaced)):
        mended = [move for move in _moves(misplaced, repair) if _holds_quote(move)]
        shifts.append(Shift(repair, [(move.document, move.span) for move in mended], True))
    if repair := _repair_by_edges(sample := _sample(unquoted)) or _repair_short_spans(sample):
        moved = [(move.document, move.span) for move in _moves(unquoted, repair)]
        shifts.append(Shift(repair, moved, repair.start == repair.end))
    return max(shifts, key=lambda shift: len(shift.spans), default=None)


def _sample(suspects: Suspects) -> Suspects:
    marked = [(document, spans[:_MOST_SPANS]) for document, spans in suspects if spans]
    return marked[:: 1 + sum(len(spans) for _, spans in marked) // _MOST_SPANS]


def _moves(suspects: Suspects, repair: Repair) -> Iterator[_Move]:
    """Yields the spans that the repair changes, with their new places."""
    for document, spans in suspects:
        shifted = [(span.start + repair.start, span.end + repair.end) for span in spans]
        edges = {edge for pair in shifted for edge in pair}
        points = to_code_points(document.text, edges, repair.unit) if edges else {}
        for span, (start, end) in zip(spans, shifted, strict=True):
            is_span = start < end and start in points and end in points
            place = (points[start], points[end]) if is_span else None
            if place != (span.start, span.end):
                yield _Move(document, span, place)


def _holds_quote(move: _Move) -> bool:
    quote, text = move.document.quotes[move.span], move.document.text
    return move.place is not None and Annotation([move.place], "", quote, "").matches(text)


def _repair_by_quotes(misplaced: Suspects) -> Repair | None:
    def count_mended(repair: Repair) -> tuple[int, int]:
        """Counts the quotes that fit, and those that fit with no white space to spare."""
        mended = [move for move in _moves(misplaced, repair) if _holds_quote(move)]
        return len(mended), sum(not _is_ragged(move) for move in mended)

    best = max(_REPAIRS, key=count_mended)
    total = sum(len(spans) for _, spans in misplaced)
    return best if 2 * count_mended(best)[0] > total else None


def _is_ragged(move: _Move) -> bool:
    return move.place is None or is_ragged(move.document.text, *move.place)


def _repair_by_edges(unquoted: Suspects) -> Repair | None:
    """Of the repairs that leave few spans ragged, returns the one that gains most clean edges."""
    gains = {}
    for repair in _REPAIRS:
        moves = list(_moves(unquoted, repair))
        before = sum(is_ragged(document.text, span.start, span.end) for document, span, _ in moves)
        after = sum(map(_is_ragged, moves))
        if before >= max(_FEWEST_RAGGED, _LEAST_RAGGED_SHARE * len(moves), 5 * after):
            gains[repair] = sum(
                _count_clean_edges(document.text, *place)
                - _count_clean_edges(document.text, span.start, span.end)
                for document, span, place in moves
                if place
            )
    return max(gains, key=gains.__getitem__, default=None)


def _count_clean_edges(text: str, start: int, end: int) -> int:
    return opens_cleanly(text, start) + closes_cleanly(text, end)


def _repair_short_spans(unquoted: Suspects) -> Repair | None:
    """Finds inclusive ends, and starts that count from 1.

    Hardly any such span reaches the edge of its clause, but many would with one more character.
    """
    mentions = {
        document.text[max(span.start - 1, 0) : span.end + 1]: (document.text, span.start, span.end)
        for document, spans in unquoted
        for span in spans
        if (text := document.text[span.start : span.end]) == text.strip()
    }.values()
    closing = [sum(closes_cleanly(text, end + by) for text, _, end in mentions) for by in (0, 1)]
    opening = [sum(opens_cleanly(text, start - by) for text, start, _ in mentions) for by in (0, 1)]
    for repair, (now, repaired) in [(Repair(0, 1), closing), (Repair(-1, 0), opening)]:
        if len(mentions) >= _FEWEST_MENTIONS and repaired >= max(len(mentions) / 5, 10 * now):
            return repair
    return None
