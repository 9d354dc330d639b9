"""Parses the text of an attribute into its number or range, and its unit."""

import functools
import re
from typing import NamedTuple

from mner.clinical.attributes.numbers import (
    COMPARATOR,
    COMPARATORS,
    COUNT,
    NUMBER,
    TO,
    parse_count,
    parse_number,
)
from mner.clinical.attributes.patterns import TIME
from mner.clinical.attributes.units import TIMES, to_ucum
from mner.clinical.word_patterns import any_of, meanings, zh


class Quantity(NamedTuple):
    """The fields of an `Attribute` that follow its text."""

    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None


_AMOUNT = re.compile(
    rf"(?P<bound>{COMPARATOR})? ?(?P<first>[1-3]/[2-4]|-?{NUMBER}|½|an?\b)"
    rf"(?:%?{TO}(?P<second>{NUMBER}))?(?P<rest>.*)"
)
_PAIR = re.compile(r"[\d.~-]+ ?[/:] ?\d")
_FRACTION = re.compile(r"[1-3]/[2-4](?![\d./])")
_VAGUE = re.compile("数|几|few|couple")
_TIME_UNIT = re.compile(rf"(?<![a-z]){TIME}(?![a-z])")
_TIMES_EACH = re.compile(rf"({COUNT})[ -]?(?:次|times?|x)|(once|twice|thrice)")
_INTERVAL = re.compile(rf"({COUNT}|other)?[ -]?个?(?<![a-z])({TIME})(?![a-z])")
_SCHEDULES = meanings("schedules")
_SCHEDULE = re.compile(rf"(?<![a-z]){any_of(_SCHEDULES)}(?![a-z])")
_PART_OF_DAY = re.compile(zh("parts_of_day"))


@functools.lru_cache(maxsize=4096)
def parse_quantity(kind: str, text: str) -> Quantity:
    """Parses a match of the kind's pattern. A route, 阳性 or 120/80 gives an empty quantity."""
    if kind == "frequency":
        return _parse_frequency(text)
    amount = _AMOUNT.match(text)
    is_pair = _PAIR.match(text) and not (kind == "dose" and _FRACTION.match(text))
    if kind == "route" or not amount or is_pair:
        return Quantity()
    first = parse_number(amount["first"])
    second = parse_number(amount["second"]) if amount["second"] else None
    comparator, rest = COMPARATORS.get(amount["bound"]), amount["rest"].lstrip(" -")
    rest = rest.partition(") ")[2] if rest[:1] == "(" else rest  # one (1) tablet
    if kind == "dose" and second and second > 20 * first > 0:
        return Quantity()  # 5-325 mg is the strengths of two drugs
    if kind != "duration":
        return Quantity() if rest == "+" else _quantity(first, second, comparator, to_ucum(rest))
    if _VAGUE.search(rest) or not (time := _TIME_UNIT.search(rest)):
        return Quantity()
    comparator = ">" if any(mark in rest for mark in "余多+") else comparator
    return _quantity(first + 0.5 * ("半" in rest), second, comparator, TIMES[time[0]])


def _quantity(
    first: float, second: float | None, comparator: str | None, unit: str | None
) -> Quantity:
    if second is None:
        return Quantity(value=first, comparator=comparator, unit=unit)
    return Quantity(low=min(first, second), high=max(first, second), unit=unit)


def _parse_frequency(text: str) -> Quantity:
    """Returns times in a period: bid is 2 `/d`, q8h is 3 `/d`, and q3w is 1 `/(3.wk)`."""
    text = _spell_out(text)
    counts = [1.0]
    if times := _TIMES_EACH.search(text):
        counts = parse_count(times[1] or times[2])
        text = f"{text[: times.start()]} {text[times.end() :]}"
    if not (interval := _INTERVAL.search(text)):
        return Quantity()
    lengths, unit = parse_count(interval[1] or "1"), TIMES[interval[2]]
    if unit == "h" and all(length and 24 % length == 0 for length in lengths):
        counts, lengths, unit = [n * 24 / each for n in counts for each in lengths], [1], "d"
    if len(lengths) > 1 or lengths[0] % 1 or not lengths[0]:
        return Quantity()
    period = f"/{unit}" if lengths[0] == 1 else f"/({lengths[0]:.0f}.{unit})"
    return _quantity(min(counts), max(counts) if len(counts) > 1 else None, None, period)


def _spell_out(frequency: str) -> str:
    """Rewrites shorthand as a count and an interval: "b.i.d" becomes "2 times a day"."""
    text = re.sub(r"(?<=[a-z])\.", "", frequency)
    text = re.sub(r"^(\d)/", r"\1次/", text)
    text = re.sub(r"(?<=\d)[ -]hourly", " hours", text)
    text = _SCHEDULE.sub(lambda name: f" {_SCHEDULES[name[0]]} ", text)
    text = re.sub(r"^q(?! ?[a-z])", "", text)
    return _PART_OF_DAY.sub("日", text)
