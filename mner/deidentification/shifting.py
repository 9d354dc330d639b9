"""Moves dates by a number of days, and writes them as they were written."""

import contextlib
import re
from collections.abc import Sequence
from datetime import date, timedelta

from mner.clinical.characters import normalize_characters
from mner.deidentification.date_forms import (
    FORMS,
    MONTH_NAMES,
    RANGE_START,
    YEARS_FROM_PREVIOUS,
    YEARS_FROM_TODAY,
)
from mner.deidentification.numerals import read_number, write_number
from mner.patterns import lazy_pattern
from mner.spans import Span

# A month alone moves as its middle does.
_MID_MONTH = 15
# It stands in for a year that the record does not give, so that 29 February exists.
_LEAP_YEAR = date(2000, 7, 1)
# Years of two digits above this are of the last century.
_LAST_SHORT_YEAR = 49
# A day alone belongs to a date that ends at most so far before it.
_RANGE_GAP = 5
# The rest of a range such as "5th to 28th of September" is no longer than this.
_RANGE_REACH = 24
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTH_NAMES, start=1)}
_ORDINALS = {1: "st", 2: "nd", 3: "rd"}
_LINE_BREAK = lazy_pattern(r"(?<!\s)\s*[\r\n]\s*")
_SPACES = lazy_pattern(r"\s+")
_LUNAR = lazy_pattern("[初腊正]")
_ISO_DAY = lazy_pattern(r"\d{4}-?(?:\d\d-?\d\d|W\d\d(?:-?\d)?)")


def shift_iso_date(written: str, days: int) -> str:
    """Moves a record's date. A time of day stays, and so does a year alone."""
    with contextlib.suppress(OverflowError, ValueError):
        if day := _ISO_DAY.match(written):
            return (date.fromisoformat(day[0]) + timedelta(days)).isoformat() + written[day.end() :]
        if len(written) == len("2024-03"):
            return (date.fromisoformat(f"{written}-{_MID_MONTH}") + timedelta(days)).isoformat()[:7]
    return written[:4]


class DateShifter:
    """Moves the dates of one record, which must be asked for in the order of the text.

    A date without a year takes the year that puts it nearest to the date before it.
    """

    def __init__(
        self, text: str, spans: Sequence[Span], *, days: int, written_on: str, is_chinese: bool
    ) -> None:
        self._text = text
        self._shift = timedelta(days)
        self._dates = {span: _parse(text[span.start : span.end], is_chinese) for span in spans}
        parsed = [each for each in self._dates.values() if each]
        self._is_day_first = _is_day_first(parsed)
        self._today = _read_record_date(written_on)
        self._previous = self._today or _LEAP_YEAR
        self._previous_end: int | None = None
        for each in parsed if not self._today else ():
            if each.group("year") and (first := self._read(each)):
                self._previous = first
                break

    def shift(self, span: Span) -> str | None:
        """Returns the moved date, or `None` if the span is no date that can be moved."""
        written = self._dates[span]
        if not written or _LUNAR.search(written.text):
            return None
        is_day_alone = not any(map(written.group, ("month", "name", "first")))
        if (is_day_alone and not self._ends_range(span)) or not (original := self._read(written)):
            return None
        moved = original + self._shift
        fields = self._write_fields(written, moved)
        if is_day_alone and moved.month != (self._previous + self._shift).month:
            if written.text[-1] not in "日号號":
                return None
            fields["day"] = f"{write_number(moved.month, written.group('day'))}月{fields['day']}"
        self._previous, self._previous_end = original, span.end
        return written.with_fields(fields)

    def _ends_range(self, day: Span) -> bool:
        """Whether a day with no month has that of the date before it."""
        if RANGE_START.match(normalize_characters(self._text[day.start : day.end + _RANGE_REACH])):
            return False
        return self._previous_end is not None and day.start - self._previous_end <= _RANGE_GAP

    def _roles(self, written: "_WrittenDate") -> tuple[str, str]:
        """Returns the names of the groups that hold the month and the day."""
        if not written.group("first"):
            return "name" if written.group("name") else "month", "day"
        first, second = int(written.group("first")), int(written.group("second"))
        is_day_first = first > 12 or (self._is_day_first and second <= 12)
        return ("second", "first") if is_day_first else ("first", "second")

    def _read(self, written: "_WrittenDate") -> date | None:
        month_group, day_group = self._roles(written)
        month_text, day_text = written.folded(month_group), written.folded(day_group)
        if month_group == "name":
            month = _MONTH_NUMBERS[month_text[:3]]
        else:
            month = read_number(month_text) if month_text else self._previous.month
        day = read_number(day_text) if day_text else _MID_MONTH
        if year_text := written.folded("year"):
            year = read_number(year_text)
            years = [year if year > 99 else year + (1900 if year > _LAST_SHORT_YEAR else 2000)]
        elif relative := written.folded("relative"):
            base, steps = self._count_from(relative)
            years = [base.year + steps[relative]]
        else:
            years = [self._previous.year + step for step in (-1, 0, 1)]
        candidates = []
        for year in years:
            with contextlib.suppress(ValueError):
                candidates.append(date(year, month, day))
        return min(candidates, key=lambda each: abs(each - self._previous), default=None)

    def _count_from(self, relative: str) -> tuple[date, dict[str, int]]:
        """Returns the date from which a word such as 去年 counts, and the words of its kind."""
        if relative in YEARS_FROM_PREVIOUS:
            return self._previous, YEARS_FROM_PREVIOUS
        return self._today or self._previous, YEARS_FROM_TODAY

    def _write_fields(self, written: "_WrittenDate", moved: date) -> dict[str, str]:
        month_group, day_group = self._roles(written)
        width = 2 if written.is_padded(month_group, day_group) else 1
        fields = {}
        if year := written.group("year"):
            number = moved.year if len(year) > 2 else moved.year % 100
            fields["year"] = write_number(number, year, len(year))
        if relative := written.folded("relative"):
            base, steps = self._count_from(relative)
            step = moved.year - (base + self._shift).year
            words = (word for word in (relative, *steps) if steps[word] == step)
            fields["relative"] = next(words, "")
        if month_group == "name":
            fields["name"] = _write_month_name(moved.month, written.group("name"))
        elif month := written.group(month_group):
            fields[month_group] = write_number(moved.month, month, width)
        if last := written.folded("last_month"):
            months = int(last) - int(written.folded("month"))
            last_moved = (moved.month + months - 1) % 12 + 1
            fields["last_month"] = write_number(last_moved, written.group("last_month"), width)
        if day := written.group(day_group):
            fields[day_group] = write_number(moved.day, day, width)
        if ordinal := written.group("ordinal"):
            suffix = "th" if 3 < moved.day < 21 else _ORDINALS.get(moved.day % 10, "th")
            fields["ordinal"] = suffix.upper() if ordinal.isupper() else suffix
        return fields


class _WrittenDate:
    """A date as it was written, and where its fields are."""

    def __init__(self, text: str, match: re.Match[str]) -> None:
        self.text, self._match = text, match

    def group(self, name: str) -> str:
        """Returns a field as written, or an empty string if the date has none."""
        return self.text[slice(*self._match.span(name))] if self.folded(name) else ""

    def folded(self, name: str) -> str:
        """Returns a field in lower case and half width."""
        return self._match.groupdict().get(name) or ""

    def begins_with(self, name: str) -> bool:
        return bool(self.folded(name)) and self._match.start(name) == 0

    def is_padded(self, *names: str) -> bool:
        """Whether the month and the day have two digits even when they are small."""
        numbers = [number for number in map(self.folded, names) if number.isdecimal()]
        if any(number.startswith("0") for number in numbers):
            return True
        has_words = any(map(str.isalpha, self.text))
        return not has_words and all(len(number) == 2 for number in numbers)

    def with_fields(self, fields: dict[str, str]) -> str:
        """Returns the text with these fields replaced."""
        text = self.text
        for name in sorted(fields, key=self._match.start, reverse=True):
            text = text[: self._match.start(name)] + fields[name] + text[self._match.end(name) :]
        return text


def _parse(text: str, is_chinese: bool) -> _WrittenDate | None:
    """Parses a date. A line break in it may stand for a space or for nothing."""
    for joined in (_SPACES.sub(" ", _LINE_BREAK.sub("", text)), _SPACES.sub(" ", text)):
        folded = normalize_characters(joined)
        matches = filter(None, (form.fullmatch(folded) for form in FORMS))
        readings = [_WrittenDate(joined, match) for match in matches]
        if is_chinese:  # there, 24-03-05 begins with its year
            readings.sort(key=lambda reading: not reading.begins_with("year"))
        if readings:
            return readings[0]
    return None


def _is_day_first(dates: Sequence[_WrittenDate]) -> bool:
    """Whether 03/04 is in April, by the record's other dates. With no sign, it is in March."""
    pairs = [each for each in dates if each.begins_with("first")]
    for pair in pairs:
        first, second = int(pair.folded("first")), int(pair.folded("second"))
        if max(first, second) > 12:
            return first > 12
    has_dots = any(pair.folded("mark") == "." and pair.folded("year") for pair in pairs)
    return has_dots or any(each.folded("name") and each.begins_with("day") for each in dates)


def _read_record_date(written: str) -> date | None:
    day = _ISO_DAY.match(written)
    whole = day[0] if day else f"{written[:4]}-{written[5:7] or '07'}-{_MID_MONTH}"
    with contextlib.suppress(ValueError):
        return date.fromisoformat(whole)
    return None


def _write_month_name(month: int, like: str) -> str:
    name = MONTH_NAMES[month - 1]
    name = name if like.lower() in MONTH_NAMES else name[:3]
    return name.upper() if like.isupper() else name if like.islower() else name.title()
