"""Patterns for times, and the dates that they stand for. No date is ever guessed."""

import calendar
import contextlib
import functools
import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

from mner.clinical.attributes.numbers import (
    HAN_NUMBER,
    NUMBER,
    NUMBER_WORDS,
    SMALL_COUNT,
    parse_count,
    parse_number,
)
from mner.clinical.attributes.patterns import FRACTION_OF_PERIOD, LONG_TIME
from mner.clinical.attributes.units import TIMES
from mner.clinical.word_patterns import any_of, either, en, meanings, words_of, zh
from mner.patterns import lazy_pattern

_MONTHS = {name: int(number) for name, number in meanings("months").items()}
_DAYS_AWAY = {word: int(days) for word, days in meanings("days_away").items()}
_MONTHS_AWAY = {word: int(months) for word, months in meanings("months_away").items()}
_YEARS_AWAY = {word: int(years) for word, years in meanings("years_away").items()}
# A date with no year is settled if it can only be this close to the record's date, in days.
_MOST_DAYS_BEFORE, _MOST_DAYS_AFTER = 180, 45

_YEAR = r"(?:19|20)\d\d"
_HAN_YEAR = "[一二][九〇零][〇零一二三四五六七八九]{2}"
_SMALL = rf"(?:\d\d?|{HAN_NUMBER})"
_MONTH = rf"{any_of(_MONTHS)}\b(?:\.(?= \d))?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m\b)?|\d\d?[时点](?:\d\d?分|半)?许?"
_HOUR = rf"(?:{zh('hours_of_day')}| {en('hours_of_day')}\b)?(?:[ t]?(?:{_CLOCK}))?"
_DATE = "|".join(
    [
        rf"{_YEAR}(?:[-/.]\d\d?[-/.]\d\d?|[-/.][01]\d(?![-/.]\d))(?!\d)|\d\d?[-/.]\d\d?[-/.]{_YEAR}(?!\d)",
        rf"\d\d?/\d\d?/\d\d(?![\d/])|[01]?\d/{_YEAR}(?!\d)",
        rf"(?:{_YEAR} ?年|{_HAN_YEAR}年|{any_of(_YEARS_AWAY)}(?![a-z])|同年|次年)"
        rf"(?: ?{_SMALL} ?月份?(?: ?{_SMALL} ?[日号])?)?",
        rf"(?:{_SMALL}月|{any_of(_MONTHS_AWAY)}){_SMALL}[日号]",
        rf"(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} {_DAY}(?![:/]|\.\d))(?:,?[ -]{_YEAR}\b)?",
        rf"{_MONTH},? (?:of )?{_YEAR}\b",
        rf"(?:(?<=\bin )|(?<=since )){_YEAR}\b(?![-/.]\d| ?(?:m[lg]|g|cc|units?|iu)\b)",
    ]
)
_HOW_MANY = rf"(?:{SMALL_COUNT}|an?|{zh('vague_counts')}|{en('vague_counts')})"
_LENGTH = rf"{_HOW_MANY}[余多+]?[ -]?个?[半多]?{LONG_TIME}[余多半]?"
# A time in words that a pattern can be sure of. The model finds many more.
_POINT_IN_TIME = (
    rf"(?:{_DATE}){_HOUR}(?:[以之]?[前后](?![壁臂列叶循交降]))?"
    rf"|{zh('events')}[前后]?(?:第{_SMALL}[天日周]|(?<=[前后]){_LENGTH}|当[天日晚]|次日)"
    rf"|(?:约|{en('approximations')} )?(?:{_LENGTH}|{FRACTION_OF_PERIOD})"
    rf"(?:[以之]?前|后| (?:ago|earlier|later|previously|postoperatively"
    rf"|(?:before|prior to|after) (?:{en('articles')} )?{en('events')}"
    r"|(?:before|prior|after)(?=[,.]| and ))\b)"
    rf"|(?<=\bafter ){_LENGTH}\b(?! of )"
    rf"|(?:\d\d? ?(?:st|nd|rd|th)|{en('ordinals')}) (?:post-?op[a-z]* |hospital )?(?:day|week)\b"
    rf"|(?:{any_of(_DAYS_AWAY)}|{any_of(_MONTHS_AWAY)}|{either('other_times')})"
    rf"(?:(?<![a-z])|(?![a-z])){_HOUR}"
    rf"|(?:{en('day_counters')}|(?<=\b[oa][nt] )day) ?#?{SMALL_COUNT}\b|{_SMALL}岁时"
)
# Most of a text can start no time. One look at the first word saves trying each form in turn.
_OPENERS = (*NUMBER_WORDS, *_MONTHS, *_DAYS_AWAY, *_MONTHS_AWAY, *_YEARS_AWAY, "a", "an", "day")
_LISTS = ("vague_counts", "approximations", "other_times", "events", "day_counters", "ordinals")
_FIRST_WORDS = {
    phrase.split()[0] if phrase.isascii() else phrase[0]
    for phrase in (*_OPENERS, *words_of(*_LISTS), "同年", "次年")
}
_FIRST_HAN = "".join(sorted(word for word in _FIRST_WORDS if not word.isascii()))
_FIRST_LATIN = any_of(sorted(word for word in _FIRST_WORDS if word.isascii()))
TIME_PATTERN = lazy_pattern(
    rf"(?=[\da-z一二两三四五六七八九十{_FIRST_HAN}])(?<![a-z\d])(?=[^a-z]|{_FIRST_LATIN}(?![a-z]))"
    rf"(?<!\d[./:-])(?:{_POINT_IN_TIME})"
)

_YEAR_FIRST = lazy_pattern(
    rf"(?:(?P<year>{_YEAR}|{_HAN_YEAR}) ?(?:[-/.年]|$)|(?P<years>{any_of(_YEARS_AWAY)}))?"
    rf"(?: ?(?P<month>{_SMALL}) ?(?:月份?|(?<=\d)(?:[-/.]|$))|(?P<months>{any_of(_MONTHS_AWAY)}))?"
    rf"(?: ?(?P<day>{_SMALL}) ?[日号]?)?"
)
_YEAR_LAST = lazy_pattern(rf"(?:(\d\d?)[-/.])?(\d\d?)[-/.]({_YEAR}|(?<=/\d/)\d\d|(?<=/\d\d/)\d\d)")
_NAMED_MONTH = lazy_pattern(
    rf"(?:(?P<before>\d\d?)[a-z]{{0,2}}(?: of)?[ -])?(?P<month>{any_of(_MONTHS)})\.?"
    rf"(?: (?P<after>\d\d?)[a-z]{{0,2}}\b)?(?:,?[ -](?:of )?(?P<year>{_YEAR}))?"
)
_AGO = lazy_pattern(rf"({NUMBER}|an?)(?: ?个?({LONG_TIME})|/(7|52|12))(?:[以之]?前| ago)")
_PERIODS = {"7": "d", "52": "wk", "12": "mo"}
_AFFIXES = lazy_pattern(rf"^(?:{en('time_prepositions')} |[于自在])|(?:起|开始|'s)$")
_TIME_OF_DAY = lazy_pattern(rf"{_HOUR}$")


class Anchor(NamedTuple):
    """When a text was written, as far as that is known."""

    year: int
    month: int | None = None
    day: int | None = None
    moment: datetime | None = None


@functools.lru_cache(maxsize=256)
def read_anchor(record_date: str) -> Anchor | None:
    """Returns the anchor for a record's date, which is valid ISO 8601 or empty."""
    if re.fullmatch(r"\d{4}(?:-\d\d)?", record_date):
        return Anchor(*map(int, record_date.split("-")))  # type: ignore[arg-type]
    if not record_date:
        return None
    moment = datetime.fromisoformat(record_date)
    # Exports write midnight for a time that they do not have.
    has_time = bool(moment.hour or moment.minute)
    return Anchor(moment.year, moment.month, moment.day, moment if has_time else None)


@functools.lru_cache(maxsize=4096)
def resolve_date(text: str, anchor: Anchor | None) -> str | None:
    """Returns `2024`, `2024-03` or `2024-03-05` for a time, if it and the anchor settle that."""
    text = _AFFIXES.sub("", text)
    if text not in _DAYS_AWAY:
        text = _TIME_OF_DAY.sub("", text, count=1)
    # A date such as 2024-02-30, or one beyond the calendar, is no date.
    with contextlib.suppress(ValueError, OverflowError):
        if found := _YEAR_LAST.fullmatch(text):
            return _resolve_digits(found, anchor)
        if found := _NAMED_MONTH.fullmatch(text):
            day = found["before"] or found["after"]
            return _resolve(_number(found["year"]), _MONTHS[found["month"]], _number(day), anchor)
        if text and (found := _YEAR_FIRST.fullmatch(text)):
            return _resolve_year_first(found, anchor)
        return _resolve_relative(text, anchor) if anchor else None
    return None


def resolve_past_date(text: str, anchor: Anchor) -> str | None:
    """Resolves 4/12/24 as the day of something done, if its other reading is still to come."""
    found = _YEAR_LAST.fullmatch(_AFFIXES.sub("", text))
    if not (found and found[1] and anchor.month and anchor.day):
        return None
    first, second = sorted((int(found[1]), int(found[2])))
    if int(found[3]) not in (anchor.year, anchor.year % 100) or not 0 < first < second <= 12:
        return None
    is_settled = (first, second) <= (anchor.month, anchor.day) < (second, first)
    return _format(anchor.year, first, second) if is_settled else None


def is_relative(text: str) -> bool:
    """Whether a time counts from the day of writing, as 3天前 does and 3月5日 does not."""
    return resolve_date(text, None) is None and not re.search(rf"月.+[日号]|{_MONTH}", text)


def _number(text: str | None) -> int | None:
    return int(parse_number(text)) if text else None


def _resolve_digits(found: re.Match[str], anchor: Anchor | None) -> str | None:
    """Resolves 14/08/2024. Nothing says whether 03/05/2024 is in March or in May."""
    year, second = int(found[3]), int(found[2])
    if not found[1]:
        return _format(year, second)
    first = int(found[1])
    if year < 100:
        # It might be the day of 24/08/14, unless it is near the record's year.
        if not anchor or not -1 <= anchor.year % 100 - year <= 1:
            return None
        year += anchor.year // 100 * 100
    if first != second and max(first, second) <= 12:
        return None
    return _format(year, min(first, second), max(first, second))


def _resolve_year_first(found: re.Match[str], anchor: Anchor | None) -> str | None:
    year, month, day = (_number(found[name]) for name in ("year", "month", "day"))
    if found["years"]:
        if not anchor:
            return None
        year = anchor.year + _YEARS_AWAY[found["years"]]
    if found["months"]:
        if year or not anchor or not anchor.month:
            return None
        year, month = _add_months(anchor.year, anchor.month, _MONTHS_AWAY[found["months"]])
    # With no year, 3/5 may be either way round, and 3月 may be three months.
    if not year and not (day and "月" in found[0]):
        return None
    return _resolve(year, month, day, anchor) if month or not day else None


def _resolve(
    year: int | None, month: int | None, day: int | None, anchor: Anchor | None
) -> str | None:
    """Formats a date. One with no year takes the year that puts it near the anchor."""
    if year:
        return _format(year, month, day)
    if not (anchor and anchor.month and anchor.day and month):
        return None
    today = date(anchor.year, anchor.month, anchor.day)
    for candidate in (anchor.year - 1, anchor.year, anchor.year + 1):
        if (day or 1) <= calendar.monthrange(candidate, month)[1]:
            days = (date(candidate, month, day or 15) - today).days
            if -_MOST_DAYS_BEFORE <= days <= (_MOST_DAYS_AFTER if day else 15):
                return _format(candidate, month, day)
    return None


def _resolve_relative(text: str, anchor: Anchor) -> str | None:
    """Resolves 昨日 or "3 days ago", no more finely than the words do."""
    if text in _DAYS_AWAY:
        count, unit = -float(_DAYS_AWAY[text]), "d"
    elif (found := _AGO.fullmatch(text)) and len(counts := parse_count(found[1])) == 1:
        count, unit = counts[0], TIMES.get(found[2]) or _PERIODS[found[3]]
    else:
        return None
    if unit in ("h", "min") and anchor.moment:
        return (
            (anchor.moment - timedelta(minutes=count * (60 if unit == "h" else 1)))
            .date()
            .isoformat()
        )
    if count == 0.5 and unit == "a":
        count, unit = 6, "mo"
    if count % 1:
        return None
    if unit == "a":
        return _format(anchor.year - int(count))
    if unit == "mo" and anchor.month:
        return _format(*_add_months(anchor.year, anchor.month, -int(count)))
    if unit in ("d", "wk") and anchor.month and anchor.day:
        days = timedelta(days=count * (7 if unit == "wk" else 1))
        return (date(anchor.year, anchor.month, anchor.day) - days).isoformat()
    return None


def _add_months(year: int, month: int, months: int) -> tuple[int, int]:
    years, index = divmod(month - 1 + months, 12)
    return year + years, index + 1


def _format(year: int, month: int | None = None, day: int | None = None) -> str:
    full = date(year, 1 if month is None else month, 1 if day is None else day).isoformat()
    return full[: 4 if month is None else 7 if day is None else 10]
