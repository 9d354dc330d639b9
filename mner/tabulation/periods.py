"""Puts bounds on when a fact held, from its own date or its record's."""

import calendar
import datetime
import functools
from typing import NamedTuple

from mner.inputs.dates import parse_date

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
    """Returns the period that a date covers, by its own clock. Anything else is `ANY_TIME`."""
    if not (iso := parse_date(date)):
        return ANY_TIME
    if "T" in iso:
        minute = _to_number(datetime.datetime.fromisoformat(iso))
        return Period(minute, minute, iso[:10])
    year, month, day = int(iso[:4]), int(iso[5:7] or 0), int(iso[8:] or 0)
    last_day = day or calendar.monthrange(year, month or 12)[1]
    first = datetime.datetime(year, month or 1, day or 1)
    last = datetime.datetime(year, month or 12, last_day, 23, 59)
    return Period(_to_number(first), _to_number(last), iso)


def _to_number(moment: datetime.datetime) -> int:
    return int(moment.strftime("%Y%m%d%H%M"))
