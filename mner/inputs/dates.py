"""Turns the usual spellings of a date into ISO 8601, and never guesses."""

import contextlib
import datetime
import re
import unicodedata

# Not from `calendar`, whose names follow the locale.
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_YEAR = r"(?P<year>(?:1[89]|2\d)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_GAP = "[-/., ]+"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR} ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)(?: ?[日号]|(?!\d))",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\.0$)?",  # pandas may add the .0
        rf"(?P<either>\d\d?) ?[-/.] ?(?P<other>\d\d?) ?[-/.] ?{_YEAR}(?!\d)",
        rf"{_DAY}[-/., ]*{_MONTH_NAME}[-/., ]*{_YEAR}(?!\d)",
        rf"{_MONTH_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}(?!\d)",
    )
]
_YEAR_OR_MONTH = re.compile(rf"{_YEAR}(?:年|[-/年](?P<month>0?[1-9]|1[0-2])月?)?", re.ASCII)
_WEEKDAY = re.compile(
    r"^(?:mon|tues|wednes|thurs|fri|satur|sun)day,? | ?\(?(?:星期|周)[一二三四五六日天]\)?"
)
_TIME = re.compile(
    r"[t, ]*(?P<half>上午|下午)? ?"
    r"(?P<hour>\d\d?(?=[:时点])|\d\d(?=\d\d))[:时点]?"
    r"(?:(?P<minute>\d\d|\d(?!\d))[:分]?(?:(?P<second>\d\d|(?<!\d)\d)(?:[.,]\d+)?秒?)?)?"
    r" ?(?P<meridiem>[ap]m)? ?(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?",
    re.ASCII,
)


def parse_date(text: str) -> str | None:
    """Returns a date as `2024-03-05` or `2024-03-05T10:30:00`, with its zone if it has one.

    A year or a month alone stays so, as in `2024-03`. Returns `None` if the text is not a date, or
    could be two dates, like 03/04/2024.
    """
    text = _WEEKDAY.sub("", " ".join(unicodedata.normalize("NFKC", text).lower().split()))
    if partial := _YEAR_OR_MONTH.fullmatch(text):
        return f"{partial['year']}-{partial['month']:0>2}" if partial["month"] else partial["year"]
    match = next(filter(None, (pattern.match(text) for pattern in _DATES)), None)
    if not match or len(days := _possible_days(match.groupdict())) != 1:
        return None
    try:
        time = _parse_time(text[match.end() :])
    except ValueError:
        return None
    day = days.pop()
    # Spreadsheets and databases add midnight to a date that has no time.
    if time == datetime.time():
        return day.isoformat()
    return datetime.datetime.combine(day, time).isoformat()


def _possible_days(parts: dict[str, str]) -> set[datetime.date]:
    if "either" in parts:
        orders = [(parts["either"], parts["other"]), (parts["other"], parts["either"])]
    else:
        orders = [(parts["month"], parts["day"])]
    days = set()
    for month, day in orders:
        with contextlib.suppress(ValueError):
            days.add(datetime.date(int(parts["year"]), _month_number(month), int(day)))
    return days


def _month_number(month: str) -> int:
    for number, name in enumerate(_MONTH_NAMES, start=1):
        if name.startswith(month):
            return number
    return int(month)


def _parse_time(text: str) -> datetime.time:
    """Returns midnight for an empty text. Raises `ValueError` if the text is not a time."""
    if not text:
        return datetime.time()
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("not a time")
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    if (half := match["half"] or match["meridiem"]) and hour <= 12:
        hour = hour % 12 + (12 if half in ("下午", "pm") else 0)
    zone = "Z" if match["zone"] in ("z", "utc") else match["zone"] or ""
    return datetime.time.fromisoformat(f"{hour:02}:{minute:02}:{second:02}{zone}")
