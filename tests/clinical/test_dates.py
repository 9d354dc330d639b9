"""A time has a date when the text and the record's date settle it, and never otherwise."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mner import Entity, Record
from tests.clinical.markup import WITHOUT_MODELS, parse


def date_of(case, written=""):
    text, mentions, _ = parse(case)
    spans = [Entity(start, end, "", label) for start, end, label, _ in mentions]
    entities = WITHOUT_MODELS.annotate(Record("r", text, entities=spans, date=written)).entities
    (time,) = (each for each in entities[-1].attributes if each.kind == "time")
    return time.date


@pytest.mark.parametrize(
    ("case", "written", "expected"),
    [
        ("2019年5月{发热}", "", "2019-05"),
        ("2024.3.5 08:30{发热}", "", "2024-03-05"),
        ("二〇二三年九月十五日{发热}", "", "2023-09-15"),
        ("{Fever} on 5th March 2024", "", "2024-03-05"),
        ("{Fever} on Sept. 19, 2021", "", "2021-09-19"),
        ("{Fever} on 14/08/2024", "", "2024-08-14"),
        ("{Fever} on 8/14/24", "2024-09-01", "2024-08-14"),
        ("She had a {fever} on 4/12/24", "2024-04-15", "2024-04-12"),
        ("Underwent {biopsy} on 05/03/2024", "2024-03-10", "2024-03-05"),
        ("{Fever} since 2015", "", "2015"),
        ("昨日上午{发热}", "2024-03-01", "2024-02-29"),
        ("3个月前{发热}", "2024-02-10", "2023-11"),
        ("半年前{发热}", "2024-02", "2023-08"),
        ("去年9月{发热}", "2024", "2023-09"),
        ("12月28日{发热}", "2025-01-06", "2024-12-28"),
        ("6小时前{发热}", "2024-03-10T02:00", "2024-03-09"),
        ("{Fever} 2/52 ago", "2024-03-15", "2024-03-01"),
        ("2024-03-10 09:00 查房\n今日{发热}", "2024-03-10", "2024-03-10"),
        ("2023年10月9日入院。十年前骨折。10月11日{发热}", "2023-10-19", "2023-10-11"),
        ("2022年12月28日入院。1月3日{发热}", "", "2023-01-03"),
    ],
)
def test_a_settled_date(case, written, expected):
    assert date_of(case, written) == expected


@pytest.mark.parametrize(
    ("case", "written"),
    [
        ("3天前{发热}", ""),
        ("3天前{发热}", "2024-03"),
        ("3月5日{发热}", ""),
        ("8月5日{发热}", "2024-03-10"),
        ("10余年前{发热}", "2024-03-10"),
        ("两三天前{发热}", "2024-03-10"),
        ("6小时前{发热}", "2024-03-10"),
        ("术后第2天{发热}", "2024-03-10"),
        ("入院前3天{发热}", "2024-03-10"),
        ("2024年2月30日{发热}", ""),
        ("2019年前{发热}", ""),
        ("2023年10月9日入院。十年前骨折，10月11日{发热}", "2023-10-19"),
        ("2023年10月9日入院。3月1日{发热}", ""),
        ("{Fever} on 03/05/2024", "2024-06-01"),
        ("She had a {fever} on 03/05/2024", "2024-06-01"),
        ("She was booked for {biopsy} on 4/12/24", "2024-04-15"),
        ("{Biopsy} on 4/12/24", "2024-04-15"),
        ("{Fever} about two years ago", "2024-03-10"),
        ("{Fever} last week", "2024-03-10"),
        ("2019年1月手术。3月5日{发热}", "2024-03-10"),
        ("2024-03-01 09:00 查房\n今日{发热}", "2024-03-10"),
        ("出院记录\n入院情况：3天前{发热}", "2024-03-10"),
        ("999年前{发热}", "0500-01-01"),
    ],
)
def test_a_date_is_never_guessed(case, written):
    assert date_of(case, written) is None


@settings(max_examples=60)
@given(st.dates(date(1950, 1, 1), date(2090, 1, 1)), st.integers(1, 400))
def test_dates_agree_with_the_calendar(day, days):
    earlier = (day - timedelta(days)).isoformat()
    assert date_of(f"{days}天前{{发热}}", day.isoformat()) == earlier
    assert date_of(f"{{Fever}} {days} days ago", day.isoformat()) == earlier
    for spelling in ("%Y年%m月%d日{发热}", "{Fever} on %d %B %Y", "{Fever} on %b %d, %Y"):
        assert date_of(day.strftime(spelling)) == day.isoformat()
