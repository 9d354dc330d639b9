"""Sums up the matches of one row and one variable as its cells."""

from collections.abc import Iterable
from typing import NamedTuple

from mner.records import Certainty
from mner.tabulation.matches import Use
from mner.tabulation.variables import COUNTS, DATES, EXTREMES, VALUES, Take, Variable

_YES = "yes"
_UNKNOWN = "unknown"
_NOT_MENTIONED = "not mentioned"

_CONFLICT = "conflict"
_MIXED_UNITS = "mixed units"
_NEGATIVE_RESULT = "negative result"
_NO_UNIT = "no unit"
_NOT_EXACT = "not exact"
_ORDER_UNCLEAR = "order unclear"

# If nothing counts, the first of these that the row has is its answer.
_ANSWERS = (
    *(Use.OTHER_UNIT, Use.NO_NUMBER, Use.NO_VALUE),
    *(Use.PRESENT, Use.CURRENT, Use.PAST, Use.POSSIBLE, Use.DENIED),
)
_DOUBTS = (
    *(Use.FAILED_RECORD, Use.UNDATED, Use.SIMILAR_NAME, Use.NO_ASSERTIONS),
    *(Use.NO_ATTRIBUTES, Use.NO_CODES, Use.NO_SECTIONS, Use.NO_HEADINGS),
)
# These are noted even beside facts that count.
_ALWAYS_NOTED = (Use.PAST, Use.CURRENT, Use.OTHER_UNIT, *_DOUBTS)
_STATEMENTS = frozenset({Use.COUNTED, *_ANSWERS})


class SortedMatch(NamedTuple):
    """The columns of a match that its cell needs."""

    row: int
    variable: int
    record: int
    use: str
    certainty: str | None
    date: str | None
    earliest: int
    latest: int
    value_text: str | None
    is_numeric: bool | None
    number: float | None
    unit: str | None
    unbounded: bool | None
    mixed_units: bool | None


def takes_one(variable: Variable, mixed_units: bool | None) -> bool:
    """Whether the cell shows the first match that counts. Unlike units cannot be compared."""
    if variable.take in EXTREMES:
        return not mixed_units
    return variable.take in VALUES or variable.take in DATES


def fill_cells(variable: Variable, matches: Iterable[SortedMatch]) -> tuple[object, ...]:
    """Returns a cell for each of the variable's columns, from a row's matches in sorted order."""
    summary = _Summary(variable)
    for match in matches:
        summary.add(match)
    answer, notes = summary.find_answer(), summary.list_notes()
    if variable.take is Take.ANY:
        return answer, "; ".join(note for note in notes if note != answer) or None

    # The other columns hold only numbers or dates, so the note says why there is none.
    if answer != _YES:
        notes = [answer, *(note for note in notes if note != answer)]
    note = "; ".join(notes) or None
    if variable.take in COUNTS:
        return None if answer == _UNKNOWN else summary.count, note
    taken = summary.taken
    if variable.take in DATES:
        return taken.date if taken else None, note
    if not taken:
        return None, None, None, None, note
    return taken.number, taken.unit, taken.value_text, taken.date, note


class _Summary:
    """What a cell needs to know of its matches, in constant memory.

    Attributes:
        count: Of the facts that count, or of their records.
        taken: The match whose value or date the cell shows.
    """

    def __init__(self, variable: Variable) -> None:
        self._variable = variable
        self._uses: set[str] = set()
        self._certainties: set[str | None] = set()
        self._notes: set[str] = set()
        self._last_record = -1
        self._has_unit = bool(variable.unit)
        self._lacks_unit = False
        self.count = 0
        self.taken: SortedMatch | None = None

    def add(self, match: SortedMatch) -> None:
        self._uses.add(match.use)
        if match.use in _STATEMENTS:
            self._certainties.add(match.certainty)
        if match.use != Use.COUNTED:
            return
        if self.taken:
            self._compare(self.taken, match)
        elif takes_one(self._variable, match.mixed_units):
            self.taken = match
            if match.value_text is not None and match.number is None:
                self._notes.add(_NOT_EXACT if match.is_numeric else Use.NO_NUMBER)
        # For a variable that takes no value, a match has one only if it is negative.
        if self._variable.take is Take.ANY and match.value_text:
            self._notes.add(_NEGATIVE_RESULT)
        if match.mixed_units:
            self._notes.add(_MIXED_UNITS)
        if match.is_numeric:
            self._has_unit |= bool(match.unit)
            self._lacks_unit |= not match.unit
        if self._variable.take is not Take.COUNT_RECORDS or match.record != self._last_record:
            self.count += 1
        self._last_record = match.record

    def _compare(self, taken: SortedMatch, other: SortedMatch) -> None:
        """Notes if another fact that counts may be the one that the cell asks for."""
        if self._variable.take in EXTREMES:
            if other.unbounded:
                self._notes.add(_NOT_EXACT)
        elif other.earliest <= taken.latest and taken.earliest <= other.latest:
            if self._variable.take in DATES:
                differs = other.date != taken.date
            elif taken.number is None:
                differs = other.value_text != taken.value_text
            else:
                differs = other.number != taken.number
            if differs:
                self._notes.add(_ORDER_UNCLEAR)

    def find_answer(self) -> str:
        """Returns "yes" if a fact counts, and otherwise what the records say instead."""
        if self.count:
            return _YES
        for use in _ANSWERS:
            if use in self._uses:
                return use.value
        return _NOT_MENTIONED if self._uses.isdisjoint(_DOUBTS) else _UNKNOWN

    def list_notes(self) -> list[str]:
        """Lists the reasons to look at the cell's evidence."""
        if not self._uses:
            return []
        notes = self._notes.union(self._uses.intersection(_ALWAYS_NOTED))
        if self._has_unit and self._lacks_unit:
            notes.add(_NO_UNIT)
        if self.count and self._variable.take is Take.ANY:
            notes.difference_update(_DOUBTS)  # nothing that they hide could undo a yes
            notes.update(self._uses.intersection([Use.FAILED_RECORD]))
        denied = Certainty.ABSENT in self._certainties
        conflict = [_CONFLICT] if denied and len(self._certainties) > 1 else []
        return conflict + sorted(notes)
