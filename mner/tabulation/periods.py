"""Puts bounds on when a fact held, from its own date or its record's."""

import calendar
import datetime
import functools
import re
from typing import NamedTuple

_ISO = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d):(\d\d).*)?)?)?", re.ASCII)
_END_OF_TIME = 9999_12_31_23_59


class Period(NamedTuple):
    """The earliest and latest minute at which something may have held, each as YYYYMMDDhhmm.

    Attributes:
        date: `2024`, `2024-03` or `2024-03-05`, or `None` if there are only bounds.
    """

    earliest: int = 0
    latest: int = _END_OF_TIME
    date: str | None = None

    def contains(self, other: "Period") -> bool:
        return self.earliest <= other.earliest and other.latest <= self.latest

    def overlaps(self, other: "Period") -> bool:
        return self.earliest <= other.latest and other.earliest <= self.latest


ANY_TIME = Period()


@functools.lru_cache(maxsize=1 << 14)
def to_period(date: str) -> Period:
    """Returns the period that an ISO date covers, by its own clock. Anything else is `ANY_TIME`."""
    if not (match := _ISO.fullmatch(date)):
        return ANY_TIME
    year = int(match[1])
    month, day, hour, minute = (None if part is None else int(part) for part in match.groups()[1:])
    try:
        first = datetime.datetime(year, month or 1, day or 1, hour or 0, minute or 0)
    except ValueError:
        return ANY_TIME
    last = first
    if hour is None:
        last_day = day or calendar.monthrange(year, month or 12)[1]
        last = datetime.datetime(year, month or 12, last_day, 23, 59)
    return Period(_to_number(first), _to_number(last), date[:10])


def _to_number(moment: datetime.datetime) -> int:
    return int(moment.strftime("%Y%m%d%H%M"))
