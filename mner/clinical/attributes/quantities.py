"""Parses the text of an attribute into its number or range, and its unit."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mner.clinical.attributes.numbers import (
    ABOUT,
    COMPARATOR,
    COMPARATORS,
    COUNT,
    FRACTION,
    NUMBER,
    NUMBER_WORDS,
    TO,
    parse_count,
)
from mner.clinical.attributes.patterns import (
    DIMENSIONS,
    FLAG,
    FRACTION_OF_PERIOD,
    LENGTH_UNIT,
    PART_OF_DAY,
    TIME,
)
from mner.clinical.attributes.units import AMOUNTS, TIMES, to_ucum
from mner.clinical.word_patterns import any_of, either, en, meanings, zh
from mner.patterns import lazy_pattern


class Quantity(NamedTuple):
    """The fields of an `Attribute` that follow its text."""

    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None


class _Numbers(NamedTuple):
    """The one or two numbers that a text begins with, and the words after them."""

    values: list[float]
    comparator: str | None
    rest: str


_TEXT_ONLY = Quantity()
_NUMBERS = lazy_pattern(
    rf"{ABOUT}(?P<bound>{COMPARATOR})? ?{ABOUT}"
    rf"(?P<count>{FRACTION}|[-+]?{NUMBER}(?:%?{TO}{NUMBER})?|an?\b)(?P<rest>.*)",
    re.DOTALL,
)
_BOUNDS_AFTER = meanings("comparators_after")
_BOUND_AFTER = lazy_pattern(rf" ?({any_of(_BOUNDS_AFTER)})$")
_PAIR = lazy_pattern(r"[\d.~-]+ ?(?:[/:]|over) ?\d")
_ANOTHER_NUMBER = lazy_pattern(rf"[\d+半,-]|{either('multipliers')}|\b{any_of(NUMBER_WORDS)}\b")
_FLAG = lazy_pattern(rf"(?<=\d){FLAG}")
_GRADES = ("级", "类", "次", "个")
_WIDEST_RANGE = 100
_VAGUE = lazy_pattern("数|几|few|couple")
_TIME_UNIT = lazy_pattern(rf"(?<![a-z]){TIME}(?![a-z期])")
_RECENT = lazy_pattern(r"^(?:近|(?:the )?(?:past|last) )")
_PERIODS = {"7": "d", "52": "wk", "12": "mo"}
# 每日, 每次 and 最多 may stand before a dose, and "a day" after it.
_DOSE_PREFIX = lazy_pattern(
    rf"(?:{either('ceilings')}|{zh('dose_prefixes')}|[ :]|of|(?P<day>{zh('days')}))*"
)
_PER_DAY = lazy_pattern(rf" ?{en('days')}$")
_AMOUNT_PERIOD = lazy_pattern(
    rf"^[每一]?(?![a-z])({TIME}|晚)|(?:/ ?| (?:an?|per|each|every) )({TIME}|night)$| (dai|week)ly$"
)
_PERIOD_NAMES = TIMES | {"晚": "d", "night": "d", "dai": "d"}
_AMOUNT_PREFIX = lazy_pattern(rf"(?:{zh('drinks')}|[约吸抽饮喝])*")
_TIMES_EACH = lazy_pattern(rf"({COUNT})[ -]?(?:次|times?|x)|(once|twice|thrice)")
_INTERVAL = lazy_pattern(rf"({COUNT}|other)?[ -]?个?(?<![a-z])({TIME})(?![a-z])")
_SCHEDULES = meanings("schedules")
_SCHEDULE = lazy_pattern(rf"(?<![a-z]){any_of(_SCHEDULES)}(?![a-z])")
_WEEKDAYS = lazy_pattern(rf"{en('weekdays')}\b|(?<=[周期、及和一二三四五])[一二三四五六日](?!.*次)")
_PART_OF_DAY = lazy_pattern(PART_OF_DAY)
# Days of a cycle, and a day's dose that is divided, do not say how often the dose is given.
_NOT_A_RATE = lazy_pattern(
    r"\bd(?:ays?)? ?\d|第|分[^钟]{1,3}次|divided|\bat \d|[服用]\d天"
    r"|点|、\d|[前后].*[时分]|[^小]时|several|few|数"
)
_TEMPERATURE = lazy_pattern(rf"^t$|{either('temperatures')}")
_HOTTEST_CELSIUS = 50
# An Apgar of 8/9 is two scores.
_SCORE = lazy_pattern(rf"^(?!.*apgar).*{either('scores')}")
_OUT_OF = lazy_pattern(r"(\d{1,3}(?:\.5)?) ?(?:/|out of) ?(\d{1,3})分?")
_ANGLE = lazy_pattern(zh("angles"))
# Their G/L is giga, not grams.
_CELL_COUNT = lazy_pattern(either("cell_counts"))


@functools.lru_cache(maxsize=8192)
def parse_quantity(kind: str, text: str) -> Quantity:
    """Parses an attribute's text. A route, 阳性 or 120/80 gives an empty quantity."""
    try:
        return _PARSERS[kind](text) if kind in _PARSERS else _TEXT_ONLY
    except ValueError:  # numerals that make no number
        return _TEXT_ONLY


@functools.lru_cache(maxsize=8192)
def parse_result(text: str, written: str, test: str) -> Quantity:
    """Parses a value or a range, whose meaning may depend on its test or on its letter case."""
    score = _OUT_OF.fullmatch(text)
    if score and _SCORE.search(test) and float(score[1]) <= float(score[2]):
        return Quantity(value=float(score[1]), unit="{score}")
    quantity = parse_quantity("value", _FLAG.sub("", text))
    return (
        quantity._replace(unit=_settle_unit(quantity, written, test)) if quantity.unit else quantity
    )


def _settle_unit(quantity: Quantity, written: str, test: str) -> str | None:
    unit = quantity.unit
    if unit == "deg" and _TEMPERATURE.search(test):
        return "Cel" if (quantity.value or quantity.low or 0) < _HOTTEST_CELSIUS else "[degF]"
    if unit == "deg" and written.endswith("度"):  # also a grade, and a hundredth of a dioptre
        return unit if _ANGLE.search(test) else None
    if unit == "s" and written.endswith(" S"):  # susceptible
        return None
    if unit == "g/L" and _CELL_COUNT.search(test):
        return "10*9/L"
    if unit in ("mm", "um", "nm") and written[-1] == "M" and written[-2].islower():
        return f"{unit}ol/L"
    return unit


def _read_numbers(text: str) -> _Numbers | None:
    if not (found := _NUMBERS.match(text)):
        return None
    comparator, rest = COMPARATORS.get(found["bound"]), found["rest"]
    if bound := _BOUND_AFTER.search(rest):
        comparator, rest = _BOUNDS_AFTER[bound[1]], rest[: bound.start()]
    return _Numbers(parse_count(found["count"]), comparator, rest.strip())


def _quantity(values: Sequence[float], comparator: str | None, unit: str | None) -> Quantity:
    if len(values) == 1:
        return Quantity(value=values[0], comparator=comparator, unit=unit)
    return Quantity(low=min(values), high=max(values), unit=unit)


def _parse_measurement(text: str) -> Quantity:
    """Parses a result or a reference range. A unit that we do not know is left out."""
    if text.startswith("between "):
        text = text.removeprefix("between ").replace(" and ", " to ")
    if _PAIR.match(text) or not (numbers := _read_numbers(text)) or text[:2] in ("a", "a "):
        return _TEXT_ONLY
    rest = "%" if numbers.rest == "%+" else numbers.rest
    unit = to_ucum(rest) or TIMES.get(rest)
    is_grade = rest in _GRADES
    if not (unit or is_grade) and (_ANOTHER_NUMBER.search(rest) or not rest.isascii()):
        return _TEXT_ONLY  # 2+, 5 feet 9 inches, 3次阴性
    # The 19-9764 of CA19-9764 is no range.
    first, last = numbers.values[0], numbers.values[-1]
    if first > 0 and not first <= last <= _WIDEST_RANGE * first:
        return _TEXT_ONLY
    return _quantity(numbers.values, numbers.comparator, unit)


def _parse_dose(text: str) -> Quantity:
    prefix = _DOSE_PREFIX.match(text)
    assert prefix
    text, days = _PER_DAY.subn("", text[prefix.end() :])
    if not (numbers := _read_numbers(text)):
        return _TEXT_ONLY
    values, rest = numbers.values, numbers.rest.removeprefix("-").removeprefix("of a ")
    rest = rest.partition(") ")[2] if rest[:1] == "(" else rest  # one (1) tablet
    if rest.endswith("半"):
        values, rest = [values[0] + 0.5], rest[:-1]
    unit = to_ucum(rest, is_dose=True)
    # 875/125 mg and 5-325 mg are the strengths of two drugs.
    if (not unit and _ANOTHER_NUMBER.search(rest)) or max(values) > 20 * min(values) > 0:
        return _TEXT_ONLY
    if unit and (days or prefix["day"]) and not unit.endswith("/d"):
        unit += "/d"
    return _quantity(values, numbers.comparator, unit)


def _parse_strength(text: str) -> Quantity:
    """Parses a strength, without the number in the pack: 20mg*100片."""
    return _parse_dose(re.sub(r" ?[*×x] ?\d.*", "", text))


def _parse_duration(text: str) -> Quantity:
    if re.fullmatch(FRACTION_OF_PERIOD, text):
        count, _, period = text.partition("/")
        return _quantity(parse_count(count), None, _PERIODS[period])
    numbers = _read_numbers(_RECENT.sub("", text).replace("a fortnight", "2 weeks"))
    if not numbers or _VAGUE.search(rest := numbers.rest) or any(map(str.isdigit, rest)):
        return _TEXT_ONLY
    if not (time := _TIME_UNIT.search(rest)):
        return _TEXT_ONLY
    comparator = ">" if any(mark in rest for mark in "余多+") else numbers.comparator
    half = 0.5 * ("半" in rest or "and a half" in rest)
    return _quantity([each + half for each in numbers.values], comparator, TIMES[time[0]])


def _parse_size(text: str) -> Quantity:
    """Parses a length. Of two or three dimensions in one unit, the value is the largest."""
    if not (dimensions := re.search(DIMENSIONS, text)):
        return _parse_measurement(re.sub(r"^\D*?(?=[<>≤≥\d])|(?<=\d)-(?=[a-z])", "", text))
    units = {to_ucum(unit) for unit in re.findall(rf"[cm]m|{LENGTH_UNIT}", dimensions[0])}
    largest = max(map(float, re.findall(r"[\d.]+", dimensions[0])))
    return Quantity(value=largest, unit=units.pop()) if len(units) == 1 else _TEXT_ONLY


def _parse_amount(text: str) -> Quantity:
    """Parses how much is smoked or drunk: 每日20支 is 20 `{cigarette}/d`."""
    prefix = _AMOUNT_PREFIX.match(text)
    assert prefix
    text, period = text[prefix.end() :], ""
    if found := _AMOUNT_PERIOD.search(text):
        period = "/" + _PERIOD_NAMES[found[found.lastindex or 0]]
        text = _AMOUNT_PREFIX.sub("", text[: found.start()] + text[found.end() :])
    # The last 两 of 三两 is the unit.
    if not (numbers := _read_numbers(re.sub("(?<=.)两", " 两", text))):
        return _TEXT_ONLY
    rest = numbers.rest.strip("-余多+ 半")
    if rest not in AMOUNTS and (rest or not period):
        return _TEXT_ONLY
    comparator = ">" if any(mark in numbers.rest for mark in "余多+") else numbers.comparator
    values = [each + 0.5 * ("半" in numbers.rest) for each in numbers.values]
    return _quantity(values, comparator, AMOUNTS.get(rest, "") + period)


def _parse_frequency(text: str) -> Quantity:
    """Returns times in a period: bid is 2 `/d`, q8h is 3 `/d`, and q3w is 1 `/(3.wk)`."""
    if _NOT_A_RATE.search(text) or text.startswith("/"):  # a day's dose may be split
        return _TEXT_ONLY
    if weekdays := _WEEKDAYS.findall(text):
        return Quantity(value=float(len(weekdays)), unit="/wk")
    text = _spell_out(text)
    counts = [1.0]
    if times := _TIMES_EACH.search(text):
        counts = parse_count(times[1] or times[2])
        text = f"{text[: times.start()]} {text[times.end() :]}"
    if not (interval := _INTERVAL.search(text)):
        return _TEXT_ONLY
    if not (times or interval[1]) and interval[2].endswith("s"):  # on bad days
        return _TEXT_ONLY
    lengths, unit = parse_count(interval[1] or "1"), TIMES[interval[2]]
    if unit == "h" and all(length and 24 % length == 0 for length in lengths):
        counts, lengths, unit = [n * 24 / each for n in counts for each in lengths], [1], "d"
    if lengths == [0.5]:
        counts, lengths = [2 * each for each in counts], [1]
    if len(lengths) > 1 or lengths[0] % 1 or not lengths[0]:
        return _TEXT_ONLY
    period = f"/{unit}" if lengths[0] == 1 else f"/({lengths[0]:.0f}.{unit})"
    return _quantity(counts, None, period)


def _spell_out(frequency: str) -> str:
    """Rewrites shorthand as a count and an interval: "b.i.d" becomes "2 times a day"."""
    if " and " in frequency and len(parts := _PART_OF_DAY.findall(frequency)) > 1:
        return f"{len(parts)} times a day"
    text = re.sub(r"(?<=[a-z])\.| \([a-z]+\)", "", frequency)
    text = re.sub(r"^(\d)/", r"\1次/", text)
    text = re.sub(r"(?<=\w)[ -]?(?:hourly|hrly)", " hours", text)
    text = re.sub(rf"^({NUMBER})[ -](week|month)ly", r"\1 \2", text)
    text = (
        re.sub("各?[一1]次$|[一1]剂", "", text) if text.startswith(("早", "日", "每日")) else text
    )
    text = _SCHEDULE.sub(lambda name: f" {_SCHEDULES[name[0]]} ", text)
    text = re.sub(r"^q(?! ?[a-z])", "", text)
    return re.sub(rf"(?<=每){zh('parts_of_day')}", "日", text)


_PARSERS: dict[str, Callable[[str], Quantity]] = {
    **dict.fromkeys(("value", "range", "systolic", "diastolic"), _parse_measurement),
    **dict.fromkeys(("dose", "max_dose"), _parse_dose),
    "strength": _parse_strength,
    "frequency": _parse_frequency,
    "duration": _parse_duration,
    "size": _parse_size,
    "amount": _parse_amount,
}
