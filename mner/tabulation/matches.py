"""Finds the facts that each variable is about, and decides which of them count."""

import enum
import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import UNSET, Struct, structs

from mner.clinical.kinds import guess_kind
from mner.records import Certainty, Experiencer, Kind, Temporality
from mner.tabulation.names import fold_code, fold_name
from mner.tabulation.periods import ANY_TIME, Period, to_period
from mner.tabulation.results import StoredAttribute, StoredCode, StoredEntity, StoredResult
from mner.tabulation.variables import (
    DATES,
    EXTREMES,
    VALUES,
    Take,
    Variable,
    fold_label,
    fold_system,
    trim_heading,
)

_CONTEXT_CHARACTERS = 30
# A disease in the history is still had, but a drug or a habit in the past has ended.
_KINDS_THAT_END = (Kind.DRUG, Kind.HABIT)
_NEGATIVE = re.compile(
    r"阴性|未检出|\(?[-−—]\)?|-ve|neg(?:ative)?|not detected|undetectable|non ?reactive"
)


class Use(enum.StrEnum):
    """That a fact counts for a variable, or else why not."""

    COUNTED = "counted"
    # The record says something else of it.
    PRESENT = "present"
    DENIED = "denied"
    POSSIBLE = "possible"
    PAST = "past"
    CURRENT = "current"
    # It does not answer the question.
    HYPOTHETICAL = "hypothetical"
    OTHER_PERSON = "other person"
    ALLERGEN = "allergen"
    NO_VALUE = "no value"
    NO_NUMBER = "no number"
    OTHER_UNIT = "other unit"
    # It might count, but the results do not settle that.
    SIMILAR_NAME = "similar name"
    UNDATED = "undated"
    FAILED_RECORD = "failed record"
    NO_ASSERTIONS = "results lack assertions"
    NO_ATTRIBUTES = "results lack attributes"
    NO_CODES = "results lack codes"
    NO_SECTIONS = "results lack sections"
    NO_HEADINGS = "results lack headings"


_USE_OF_CERTAINTY = {
    Certainty.PRESENT: Use.PRESENT,
    Certainty.ABSENT: Use.DENIED,
    Certainty.POSSIBLE: Use.POSSIBLE,
    Certainty.HYPOTHETICAL: Use.HYPOTHETICAL,
}


class Match(Struct, gc=False, omit_defaults=True):
    """A fact that bears on a variable, or a record of which the variable can learn nothing.

    Attributes:
        record: The record's place in the results.
        variable: The variable's place in the study.
        rank: Of those that count, the cell takes the lowest by `rank`, `tie` and then `sequence`.
        date: As in `Period`, like `earliest` and `latest`.
        dated_by: `fact` or `record`.
        number: The value, if it is exactly one number.
        unbounded: Whether the value has no limit on the side that the variable takes.
        context: The words around the fact, if the results have the text.
    """

    record: int
    variable: int
    use: str
    rank: float | None = None
    tie: int | None = None
    sequence: int | None = None
    start: int | None = None
    end: int | None = None
    text: str | None = None
    label: str | None = None
    code: str | None = None
    section: str | None = None
    heading: str | None = None
    certainty: str | None = None
    experiencer: str | None = None
    temporality: str | None = None
    date: str | None = None
    dated_by: str | None = None
    earliest: int | None = None
    latest: int | None = None
    value_start: int | None = None
    value_end: int | None = None
    value_text: str | None = None
    is_numeric: bool | None = None
    number: float | None = None
    unit: str | None = None
    unbounded: bool | None = None
    context: str | None = None


class _Candidate(NamedTuple):
    """A variable that a mention's name, label and codes fit. `doubt` says if they only may."""

    variable: int
    code: StoredCode | None = None
    doubt: Use | None = None


class Matcher:
    """Matches records against a study's variables.

    Attributes:
        uses: For each variable, how many matches have had each use.
        systems: For each variable, the systems of the codes that it has counted.
        labels: The folded labels and kinds that the results have held.
    """

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.uses: list[Counter[str]] = [Counter() for _ in variables]
        self.systems: list[set[str]] = [set() for _ in variables]
        self.labels: set[str] = set()
        self._sequence = 0
        self._find_candidates = functools.lru_cache(maxsize=1 << 17)(self._list_candidates)

    def match(self, record: int, result: StoredResult) -> list[Match]:
        """Returns the matches of the record that stands at this place in the results."""
        matches = list(self._match_entities(record, result))
        for match in matches:
            self._sequence += 1
            backwards = self.variables[match.variable].take in (Take.LAST_VALUE, Take.LAST_DATE)
            match.sequence = -self._sequence if backwards else self._sequence
            self.uses[match.variable][match.use] += 1
        return matches

    def _match_entities(self, record: int, result: StoredResult) -> Iterator[Match]:
        if result.entities is None:
            for index in range(len(self.variables)):
                yield Match(record=record, variable=index, use=Use.FAILED_RECORD)
            return
        uncoded = set()
        for entity in result.entities:
            for candidate in self._find_candidates(entity.text, entity.label, entity.codes):
                if candidate.doubt is Use.NO_CODES:
                    uncoded.add(candidate.variable)
                    continue
                variable = self.variables[candidate.variable]
                if not (match := _judge(variable, candidate, entity, result, record)):
                    continue
                if candidate.code and match.use is Use.COUNTED:
                    self.systems[candidate.variable].add(candidate.code.system)
                if variable.take in VALUES and match.use is Use.COUNTED:
                    yield from _split_by_value(variable, entity, match)
                elif variable.take is Take.ANY and (negative := _find_negative_result(entity)):
                    yield _add_value(variable, negative, match)
                else:
                    yield match
        for index in uncoded:
            yield Match(record=record, variable=index, use=Use.NO_CODES)

    def _list_candidates(
        self, text: str, label: str, codes: tuple[StoredCode, ...] | None
    ) -> tuple[_Candidate, ...]:
        name = fold_name(text)
        labels = _list_label_names(label)
        self.labels.update(labels)
        candidates = []
        for index, variable in enumerate(self.variables):
            if variable.labels and variable.labels.isdisjoint(labels):
                continue
            if variable.exceptions.include(name):
                continue
            code = _find_code(variable, codes or ())
            if code or variable.names.include(name) or not (variable.names or variable.codes):
                candidates.append(_Candidate(index, code))
            elif variable.names.occur_in(name):
                candidates.append(_Candidate(index, doubt=Use.SIMILAR_NAME))
            elif variable.codes and codes is None:
                candidates.append(_Candidate(index, doubt=Use.NO_CODES))
        return tuple(candidates)


_kind_of = functools.lru_cache(maxsize=1024)(guess_kind)
_fold_code = functools.lru_cache(maxsize=1 << 15)(fold_code)
_fold_system = functools.lru_cache(maxsize=1024)(fold_system)


@functools.lru_cache(maxsize=1024)
def _list_label_names(label: str) -> tuple[str, str]:
    """Returns the two names by which a variable can ask for a label: its own, and its kind's."""
    return fold_label(label), _kind_of(label).value


@functools.lru_cache(maxsize=1024)
def _fold_heading(heading: str) -> str:
    return fold_name(trim_heading(heading))


def _find_code(variable: Variable, codes: Sequence[StoredCode]) -> StoredCode | None:
    for code in codes if variable.codes else ():
        in_system = variable.system in ("", _fold_system(code.system))
        if in_system and variable.codes.include(_fold_code(code.code)):
            return code
    return None


def _judge(
    variable: Variable,
    candidate: _Candidate,
    entity: StoredEntity,
    result: StoredResult,
    record: int,
) -> Match | None:
    """Returns a fact's match, or `None` if it is outside the variable's sections or dates."""
    doubt = candidate.doubt
    if variable.sections or variable.headings:
        if entity.section is UNSET:
            doubt = doubt or Use.NO_SECTIONS
        elif variable.sections and entity.section not in variable.sections:
            return None
        elif variable.headings and not entity.heading and result.model_version is None:
            doubt = doubt or Use.NO_HEADINGS
        elif variable.headings and not (
            entity.heading and variable.headings.include(_fold_heading(entity.heading))
        ):
            return None

    period, dated_by = _date_fact(variable, entity, result)
    if not variable.period.overlaps(_extend_if_ongoing(period, entity, result)):
        return None
    use = _judge_assertion(variable, entity)
    if doubt is Use.SIMILAR_NAME and (use is not Use.COUNTED or _lacks_value(variable, entity)):
        return None
    if not variable.period.contains(period) or (
        use is Use.COUNTED and variable.take in DATES and not period.date
    ):
        doubt = doubt or Use.UNDATED
    if doubt and use not in (Use.OTHER_PERSON, Use.ALLERGEN, Use.HYPOTHETICAL):
        use = doubt

    assertion = entity.assertion
    return Match(
        record=record,
        variable=candidate.variable,
        use=use,
        rank=_rank_by_date(variable.take, period),
        tie=1 if variable.take in VALUES and not period.date else 0,
        start=entity.start,
        end=entity.end,
        text=entity.text,
        label=entity.label,
        code=candidate.code.code if candidate.code else None,
        section=entity.section or None,
        heading=entity.heading,
        certainty=assertion.certainty if assertion else None,
        experiencer=assertion.experiencer if assertion else None,
        temporality=assertion.temporality if assertion else None,
        date=period.date,
        dated_by=dated_by if period.date else None,
        earliest=period.earliest,
        latest=period.latest,
        context=_quote_context(entity, result.text),
    )


def _lacks_value(variable: Variable, entity: StoredEntity) -> bool:
    """Whether the variable takes a value that the fact has not, as 高血压 has no 血压."""
    kinds = (each.kind for each in entity.attributes or ())
    return variable.take in VALUES and variable.attribute not in kinds


def _judge_assertion(variable: Variable, entity: StoredEntity) -> Use:
    kind = _kind_of(entity.label)
    if kind is Kind.ALLERGEN and not variable.labels and "allergies" not in variable.sections:
        return Use.ALLERGEN
    if not (assertion := entity.assertion):
        takes_all = (
            variable.certainty.issuperset(Certainty)
            and variable.experiencer.issuperset(Experiencer)
            and variable.temporality.issuperset(Temporality)
        )
        return Use.COUNTED if takes_all else Use.NO_ASSERTIONS
    if assertion.experiencer not in variable.experiencer:
        return Use.OTHER_PERSON
    if assertion.certainty not in variable.certainty:
        return _USE_OF_CERTAINTY[assertion.certainty]
    if variable.temporality:
        if assertion.temporality not in variable.temporality:
            return Use(assertion.temporality.value)
    elif kind in _KINDS_THAT_END and assertion.temporality is Temporality.PAST:
        return Use.COUNTED if assertion.certainty is Certainty.ABSENT else Use.PAST
    return Use.COUNTED


def _date_fact(
    variable: Variable, entity: StoredEntity, result: StoredResult
) -> tuple[Period, str]:
    """Returns when a fact held, and whether the `fact` or the `record` says so.

    A fact that is told as history, or has a time that is not settled, does not get the record's
    date. All that is known is that it was no later.
    """
    written = to_period(result.date or "")
    if variable.dated_by_record:
        return written, "record"
    no_later = Period(latest=written.latest)
    if entity.attributes is None:
        return no_later, ""
    times = {to_period(each.date or "") for each in entity.attributes if each.kind == "time"}
    if ANY_TIME in times:
        return no_later, ""
    if len(times) == 1:
        return times.pop(), "fact"
    if times:
        return Period(min(t.earliest for t in times), max(t.latest for t in times)), ""
    assertion = entity.assertion
    is_history = assertion and assertion.temporality is Temporality.PAST
    # "No history of stroke" holds up to the day on which it is written.
    if assertion and is_history and assertion.certainty is not Certainty.ABSENT:
        return no_later, ""
    return written, "record"


def _extend_if_ongoing(period: Period, entity: StoredEntity, result: StoredResult) -> Period:
    """Returns when a fact may have held. A current drug or habit lasts until it is written of."""
    is_current = entity.assertion and entity.assertion.temporality is Temporality.CURRENT
    if is_current and _kind_of(entity.label) in _KINDS_THAT_END:
        return Period(period.earliest, max(period.latest, to_period(result.date or "").latest))
    return period


def _rank_by_date(take: Take, period: Period) -> float | None:
    """Ranks first the fact that is surely the earliest or latest, if there is one."""
    if take in (Take.FIRST_VALUE, Take.FIRST_DATE):
        return period.latest
    return -period.earliest if take in (Take.LAST_VALUE, Take.LAST_DATE) else None


def _split_by_value(variable: Variable, entity: StoredEntity, match: Match) -> Iterator[Match]:
    """Yields a match for each of a fact's values. A taper has several doses."""
    values = [each for each in entity.attributes or () if each.kind == variable.attribute]
    if not values:
        match.use = Use.NO_ATTRIBUTES if entity.attributes is None else Use.NO_VALUE
        yield match
    for value in values:
        yield _add_value(variable, value, structs.replace(match))


def _find_negative_result(entity: StoredEntity) -> StoredAttribute | None:
    values = (each for each in entity.attributes or () if each.kind == "value")
    return next((each for each in values if _NEGATIVE.fullmatch(fold_name(each.text))), None)


def _add_value(variable: Variable, value: StoredAttribute, match: Match) -> Match:
    match.value_start, match.value_end, match.value_text = value.start, value.end, value.text
    match.unit = value.unit or None
    low, high = (value.low, value.high) if value.value is None else (value.value, value.value)
    if low is None or high is None or not math.isfinite(low + high):
        match.tie = 2
        if variable.unit or variable.take in EXTREMES:
            match.use = Use.NO_NUMBER
        return match
    match.is_numeric = True
    match.number = None if value.comparator else value.value
    if variable.unit and match.unit not in (None, variable.unit):
        match.use = Use.OTHER_UNIT
    if variable.take in EXTREMES:
        lowest = variable.take is Take.LOWEST_VALUE
        match.rank = low if lowest else -high
        match.unbounded = (value.comparator or "").startswith("<" if lowest else ">")
        # The highest of >5, 5 and <5 is in that order.
        match.tie = 0 if match.unbounded else 2 if match.number is None else 1
    return match


def _quote_context(entity: StoredEntity, text: str | None) -> str | None:
    if not text or text[entity.start : entity.end] != entity.text:
        return None
    start = max(entity.start - _CONTEXT_CHARACTERS, 0)
    return " ".join(text[start : entity.end + _CONTEXT_CHARACTERS].split())
