"""Links a test to its value."""

import re

from mner.clinical.attributes.links import LONGEST_LIST, REACH, Links
from mner.clinical.attributes.patterns import MEASUREMENT, QUALITY
from mner.clinical.word_patterns import either, en, zh
from mner.records import Kind
from mner.spans import Span

_REACH_BEFORE = 32

_EARLIER_VALUE = r"from [\d.,]{1,9} ?[a-zμ/%]{0,8} to|[由从][\d.]{1,9}[^,。;\d]{1,12}?[至到]"
# As in "in the 90s" and "on day two was".
_PLACE_OR_TIME = r"in the(?= \d+0s)|(?:by|on|in) (?:[a-z]+ ){1,2}(?=was|were)"
# Each repeat is atomic and bounded, so that a long list costs no more than its length.
_BEFORE_VALUE = (
    r"(?: ?\([^()\d]{1,24}\d?\)|\))?(?>[ :=(\"【\[]|-(?= )|(?<! )-"
    rf"|{_EARLIER_VALUE}|{zh('before_value')}|(?:{en('before_value')}|{_PLACE_OR_TIME})\b){{0,16}}?"
)
_MEASUREMENT = re.compile(rf"{_BEFORE_VALUE}(?P<value>{MEASUREMENT})")
_VALUE = re.compile(rf"{_BEFORE_VALUE}(?:(?P<value>{MEASUREMENT})|(?P<quality>{QUALITY}))")
_AFTER_COMMA = re.compile(rf"(?: \([^()]{{1,12}}\))?, (?P<value>{MEASUREMENT})")
_NEXT_VALUE = re.compile(rf"(?:,? and |, ?|[、和及])(?P<value>{MEASUREMENT})")
_QUALITY_BEFORE = re.compile(rf"\b({QUALITY})(?: {en('after_quality')})?(?: {en('specimens')})? $")
# These endings are units only for some tests: "HR 110s" is a plural, and "Na 129 L" is low.
_DOUBTFUL_UNITS = {
    "0s": re.compile(either("tests_in_seconds")),
    " l": re.compile(either("tests_in_litres")),
}
_SIGNED_TEST = re.compile(rf"\b[as]?be\b|{either('signed_tests')}")
_HOW_OFTEN = re.compile(r"[\d~-]{1,3} ?times|\d(?:[~-]\d)? ?次")
_SHOWS = re.compile(rf" {en('showing_verbs')}")
_COUNTED_NOUN = re.compile(
    rf" ?(?:(?!{en('not_counted')}\b)(?:[a-z]+ )?[a-z]{{2,}}s\b|{either('counted_nouns')})"
)


def link_value(links: Links, index: int) -> None:
    """Links a test to the number or the quality after it, or else to a quality before it."""
    text, kind, limit = links.text, links.kinds[index], links.next_start(index)
    found = _find_value(text, links.ends[index], limit)
    if found and found.lastgroup == "quality":
        for each in links.list_ending_at(index):
            links.by_mention[each] = [Span(*found.span("quality"), "value")]
    elif found and kind is not Kind.IMAGING and _is_measurement(found, limit):
        _link_measurements(links, index, _fit_to_test(found, links.mentions[index]), limit)
    elif kind is not Kind.UNKNOWN and text.endswith(" ", 0, links.starts[index]):
        _link_quality_before(links, index)
    if index in links.by_mention:
        links.claimed = max(links.claimed, links.by_mention[index][-1].end)


def _find_value(text: str, start: int, next_mention: int) -> re.Match[str] | None:
    """Returns the value that follows `start`. In "elevated at 5.2", that is the number."""
    limit = min(next_mention, start + REACH)
    found = _VALUE.match(text, start, start + REACH)
    # The next mention may begin with a digit, or follow the unit with no space.
    touches_next = next_mention < len(text) and text[next_mention - 1].isalpha()
    if found and (found.end() > next_mention or touches_next):
        found = _VALUE.match(text, start, limit)
    if not found and (listed := _AFTER_COMMA.match(text, start, next_mention)):
        return None if listed["value"][-1].isdigit() else listed  # only a unit makes it sure
    if found and found.lastgroup == "quality":
        return _MEASUREMENT.match(text, found.end(), limit) or found
    return found


def _is_measurement(found: re.Match[str], next_mention: int) -> bool:
    """Whether a number is a result, unlike those in "CT showed 3 nodules" or "ECG 2 days later"."""
    text, value, end = found.string, found["value"], found.end()
    if _HOW_OFTEN.fullmatch(value) or _SHOWS.match(text, end):
        return False
    if not value[-1].isdigit() or "/" in value or end + 1 >= next_mention:
        return True
    return ("." in value and text.startswith(" ", end)) or not _COUNTED_NOUN.match(text, end)


def _fit_to_test(found: re.Match[str], test: Span) -> Span:
    """Returns a measurement's span, with a sign or a unit only if this test can have it."""
    text, value = found.string, found["value"]
    start, end = found.span("value")
    if text[test.end : start] == "-" and _SIGNED_TEST.search(text, test.start, test.end):
        start = test.end
    tests = _DOUBTFUL_UNITS.get(value[-2:])
    if tests and not tests.search(text, test.start, test.end):
        end -= len(value) - len(value[:-1].rstrip())
    return Span(start, end, "value")


def _link_measurements(links: Links, index: int, first: Span, limit: int) -> None:
    """Pairs several values with as many tests, as in "AST and ALT were 40 and 52 U/L"."""
    values = [first]
    while len(values) < LONGEST_LIST and (
        more := _NEXT_VALUE.match(links.text, values[-1].end, limit)
    ):
        values.append(Span(*more.span("value"), "value"))
    tests = links.list_ending_at(index)[: len(values)]
    if len(tests) < len(values):
        tests = [index]
    for test, value in zip(reversed(tests), values, strict=False):
        links.by_mention[test] = [value]


def _link_quality_before(links: Links, index: int) -> None:
    floor = links.free_start(index, _REACH_BEFORE)
    if found := _QUALITY_BEFORE.search(links.text, floor, links.starts[index]):
        links.by_mention[index] = [Span(*found.span(1), "value")]
    else:
        links.inherit(index)
