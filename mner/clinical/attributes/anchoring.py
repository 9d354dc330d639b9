"""Decides for which times of a record its own date is the right anchor."""

import functools
import re
from bisect import bisect_left

from mner.clinical.attributes.dates import (
    TIME_PATTERN,
    is_relative,
    read_anchor,
    resolve_date,
    resolve_past_date,
)
from mner.clinical.word_patterns import either, en
from mner.doc import SECTIONS, Doc, Link
from mner.patterns import lazy_pattern

_DISCHARGE = lazy_pattern(either("discharge_words"))
# An entry of a running record begins with its date, and then an hour or the end of the line.
_STAMP = lazy_pattern(
    r"^[\[【]?(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?)(?=[\]】]? ?(?:\d\d?:|\n))", re.MULTILINE
)
# Four digits may be an hour: "at 2015", or a round one such as 2030 with no "in" before it.
_MILITARY_TIME = lazy_pattern(r"(?:\bat |@ ?)\d{4}$|(?<!in )(?:19|20)(?:00|30|45)$")
_DONE = lazy_pattern(rf"\b{en('done_words')} (?:(?!\b{en('future_words')})[^.;,\n])*\Z")
_YEAR_WORD = lazy_pattern("年|岁|year|yr")
_SENTENCE_END = lazy_pattern(r"。|\. ")
# In characters, how far back a story may have set its year.
_LONGEST_STORY = 300


class Calendar:
    """Gives the times of one record their dates.

    The record's date is no anchor in the history that a discharge summary repeats from the
    admission, nor in an entry that has another date, nor for 5月6日 in a story of another year.
    """

    def __init__(self, doc: Doc) -> None:
        self._doc = doc
        self._anchor = read_anchor(doc.date)
        self._dates: dict[Link, str | None] = {}

    def date_of(self, time: Link) -> str | None:
        if time not in self._dates:
            self._dates[time] = self._resolve(time)
        return self._dates[time]

    def _resolve(self, time: Link) -> str | None:
        words = self._doc.text[time.start : time.end]
        is_bare = words.removeprefix("at ").isdigit()
        if is_bare and _MILITARY_TIME.search(self._doc.text, max(time.start - 3, 0), time.end):
            return None
        stated = resolve_date(words, None) or self._follow_story(time)
        if stated or not self._anchor:
            return stated
        if not (resolved := resolve_date(words, self._anchor)):
            past = resolve_past_date(words, self._anchor)
            return past if past and self._is_done(time) else None
        if not is_relative(words):
            return resolved if self._year_of_story(time) in (None, resolved[:4]) else None
        is_coarse = len(resolved) == len("2024")
        is_displaced = self._is_in_other_entry(time) or self._is_from_admission(time)
        return None if is_displaced and not is_coarse else resolved

    def _follow_story(self, time: Link) -> str | None:
        """Dates 10月11日 by the last full date on its line, if it comes soon after that.

        An aside such as 十年前 sets the year only in its own sentence.
        """
        text, floor = self._doc.text, max(time.start - _LONGEST_STORY, 0)
        words = text[time.start : time.end]
        if is_relative(words):
            return None
        floor = max(floor, text.rfind("\n", floor, time.start))
        for earlier in reversed([*TIME_PATTERN.finditer(text, floor, time.start)]):
            if stated := resolve_date(earlier[0], None):
                resolved = resolve_date(words, read_anchor(stated)) or ""
                is_near = not self._anchor or resolved == resolve_date(words, self._anchor)
                return resolved if is_near and resolved >= stated else None
            is_aside = _SENTENCE_END.search(text, earlier.end(), time.start)
            if _YEAR_WORD.search(earlier[0]) and not is_aside:
                return None
        return None

    def _is_done(self, time: Link) -> bool:
        """Whether a time's clause tells of what has happened, by the record's date."""
        text, floor = self._doc.text, max(time.start - _LONGEST_STORY, 0)
        return bool(_DONE.search(text, floor, time.start)) and not self._is_in_other_entry(time)

    def _year_of_story(self, time: Link) -> str | None:
        """Returns the last year that is named before a time on its line."""
        text, floor = self._doc.text, max(time.start - _LONGEST_STORY, 0)
        floor = max(floor, text.rfind("\n", floor, time.start))
        for earlier in reversed(TIME_PATTERN.findall(text, floor, time.start)):
            stated = resolve_date(earlier, None)
            resolved = stated or resolve_date(earlier, self._anchor) or ""
            if stated or len(resolved) == len("2024"):  # 3年前, but not 今日
                return resolved[:4]
        return None

    def _is_in_other_entry(self, time: Link) -> bool:
        index = bisect_left(self._stamps, (time.start, ""))
        return index > 0 and not self._doc.date.startswith(self._stamps[index - 1][1])

    def _is_from_admission(self, time: Link) -> bool:
        section = self._doc.last_before(SECTIONS, time.start)
        is_history = section is not None and section.label in ("present_illness", "chief_complaint")
        return is_history and self._is_discharge_summary

    @functools.cached_property
    def _stamps(self) -> list[tuple[int, str]]:
        stamps = _STAMP.finditer(self._doc.text)
        return [(each.start(), resolve_date(each[1], None) or "") for each in stamps]

    @functools.cached_property
    def _is_discharge_summary(self) -> bool:
        return _DISCHARGE.search(self._doc.text) is not None
