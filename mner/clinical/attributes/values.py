"""Links a test to its value and its reference range."""

import re

from mner.clinical.attributes.links import LONGEST_LIST, REACH, SURE, Hint, Links
from mner.clinical.attributes.numbers import DIGITS, TO
from mner.clinical.attributes.patterns import (
    BLOOD_PRESSURE,
    FULL_STOP,
    MEASUREMENT,
    NUMBER_OR_RANGE,
    QUALITY,
)
from mner.clinical.word_patterns import either, en, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

_REACH_BEFORE = 32
_VALUE_KIND = ("value",)

_EARLIER_VALUE = (
    r"from [\d.,]{1,9} ?[a-zμ/%]{0,8}(?: [a-z]+){0,3}? to"
    r"|[由从自][^,。;\d]{0,5}[\d.][^,。;]{1,18}?[至到为]"
    r"|[\d.][\d./a-zμ%℃]{1,14}[下上]?[降升]至"
)
# As in "in the 90s" and "on day two was".
_PLACE_OR_TIME = r"in the(?= \d+0s)|(?:by|on|in) (?:[a-z]+ ){1,2}(?=was|were)"
_RANGE_NOUN = rf"(?:{either('range_nouns')}[ :.为]*)"
_BRACKETED_RANGE = rf" ?[(\[]{_RANGE_NOUN}[^()\[\]]{{1,32}}[)\]]"
# Each repeat is atomic and bounded, so that a long list costs no more than its length.
_BEFORE_VALUE = (
    rf"(?:(?P<range>{_BRACKETED_RANGE})| ?\([^()\d]{{1,24}}\d?\)|\))?(?>[ :=(\"【\[]|-(?= )|(?<! )-"
    rf"|{_EARLIER_VALUE}|{zh('before_value')}|(?:{en('before_value')}|{_PLACE_OR_TIME})\b){{0,16}}?"
)
_VALUE = lazy_pattern(
    rf"{_BEFORE_VALUE}(?:(?P<value>(?>{MEASUREMENT}))(?![下上]?[降升]至)|(?P<quality>{QUALITY}))"
)
MEASUREMENT_ALONE = lazy_pattern(MEASUREMENT)
_AFTER_COMMA = lazy_pattern(r"(?: \([^()]{1,12}\))?, ")
_SEPARATOR = lazy_pattern(r",? and |, ?|[、和及]")
_SLASHED = lazy_pattern(rf"[ :=]*({DIGITS}(?: ?/ ?{DIGITS}){{1,7}})(?![\d/])")
_RESPECTIVELY = lazy_pattern("分别|respectively")
_QUALITY_BEFORE = lazy_pattern(
    rf"\b({QUALITY})(?: {en('after_quality')})?(?: {en('specimens')})? $"
)
# What may stand between a test and a value that the model found, on either side.
_TO_HINT = lazy_pattern(rf"(?:(?!{FULL_STOP}|, and )[ -~]){{0,48}}|(?:(?!{FULL_STOP}).){{0,16}}")
_FROM_HINT = lazy_pattern(r" (?:[a-z]+ )?")
_CHANGE = lazy_pattern(rf"(?:{zh('changes_by')}|\bby |\b{en('changes_by')} )约?$")
_GOAL = lazy_pattern(rf"[ :(,]*(?:{either('goals')}(?:[ :为在于值]|of|is)*)")
_NAMES_RANGE = lazy_pattern(
    rf"(?:参考|正常值|正常范围|reference|range|{either('goals')})[^,;()]{{0,8}}$"
)
_KEPT = lazy_pattern(rf"{either('goals')}|维持|控制")
_GOAL_BEFORE = lazy_pattern(rf"{either('goals')}(?: an?)? ?$")
_BOUND_AFTER = lazy_pattern(rf" ?{either('comparators_after')}")
_RANGE = lazy_pattern(
    rf"(?:[ ↑↓*,]|[hl]\b|\([hl↑↓]\))*(?P<bracket>[(\[] ?)?"
    rf"(?P<noun>{_RANGE_NOUN}|{either('goals')} ?)?"
)
_RANGE_BODY = lazy_pattern(rf"(?:[<>≤≥]=? ?{DIGITS}|-?{DIGITS}%?{TO}{DIGITS})(?![-./]?\d)")
_ROW_END = lazy_pattern(r"(?: [a-zμ%*×^/\d.]{1,16})?(?:\n|\Z)")
_NUMBERS = lazy_pattern(NUMBER_OR_RANGE)
_BLOOD_PRESSURE = lazy_pattern(BLOOD_PRESSURE)
_PRESSURE_TEST = lazy_pattern(either("blood_pressures"))
# These endings are units only for some tests: "HR 110s" is a plural, and "Na 129 L" is low.
_DOUBTFUL_UNITS = {
    "0s": lazy_pattern(either("tests_in_seconds")),
    " l": lazy_pattern(either("tests_in_litres")),
}
_SIGNED_TEST = lazy_pattern(rf"\b[as]?be\b|{either('signed_tests')}")
_HOW_OFTEN = lazy_pattern(r"[\d~-]{1,3} ?times|\d(?:[~-]\d)? ?次")
_SHOWS = lazy_pattern(rf" {en('showing_verbs')}")
_COUNTED_NOUN = lazy_pattern(
    rf" ?(?:(?!{en('not_counted')}\b)(?:[a-z]+ )?[a-z]{{2,}}s\b|{either('counted_nouns')})"
)


def link_value(links: Links, index: int) -> None:
    """Links a test to the number or the quality after it, or else to a quality before it."""
    text, end, limit = links.text, links.ends[index], links.next_start(index)
    if limit - end > 0 and not (_link_goal(links, index, limit) or _pair_by_slashes(links, index)):
        _link_value_after(links, index, limit)
    if index in links.by_mention:
        value = links.by_mention[index][-1]
        if value.kind == "value" and value.start >= end:
            _link_range(links, index, value.end, limit)
            _split_blood_pressure(links, index, value)
        links.claimed = max(links.claimed, links.end_of(index))
    elif links.kinds[index] is not Kind.UNKNOWN and text.endswith(" ", 0, links.starts[index]):
        _link_quality_before(links, index)


def _link_value_after(links: Links, index: int, limit: int) -> None:
    text, end = links.text, links.ends[index]
    found = _find_value(text, end, limit)
    value = None
    if found and found.lastgroup == "quality":
        value = Link(*found.span("quality"), "value")
    elif found and links.kinds[index] is not Kind.IMAGING and _is_measurement(found, limit):
        value = _fit_to_test(found, links.mentions[index])
    if found and found["range"] and (numbers := _NUMBERS.search(text, *found.span("range"))):
        links.add(index, _with_unit(text, numbers.start(), found.end("range") - 1, "range"))
    if links.hints:
        value = _reconcile(links, index, value, limit)
    if not value or _is_of_next(links, value, end):
        return
    if value.kind == "range":
        links.add(index, value)
        return
    if value.start > end + 1 and _CHANGE.search(text, end, value.start):  # 体重下降3kg is no weight
        value = value._replace(start=end + (text[end] == " "))
    if not links.is_listed(index):
        links.add(index, value)
    elif any(map(str.isdigit, text[value.start : value.end])) or "分别" in text[end : value.start]:
        _pair_with_list(links, index, value, limit)
    else:
        for each in links.unlinked_list_ending_at(index):
            links.add(each, value)


def _is_of_next(links: Links, value: Link, start: int) -> bool:
    """Whether a value is the next mention's: "resistant to X", "shows 4+ protein"."""
    text = links.text
    if not text.startswith(" ", value.end):
        return False
    if text.startswith((" to ", " for "), value.end) and not text[value.end - 1].isdigit():
        return links.kind_at(text.index(" ", value.end + 1) + 1) is Kind.TEST
    is_plus = (
        text[value.start - 1 : value.end] == " +" and text[value.end + 1 : value.end + 2].isalpha()
    )
    is_shown = _SHOWS.search(text, start, value.start) and links.kind_at(value.end + 1)
    return bool(is_shown or (is_plus and text[value.end + 1].isascii()))


def _find_value(text: str, start: int, next_mention: int) -> re.Match[str] | None:
    """Returns the value that follows `start`. In "elevated at 5.2", that is the number."""
    limit = min(next_mention, start + REACH)
    found = _VALUE.match(text, start, start + REACH)
    # The next mention may begin with a digit, or follow the unit with no space.
    touches_next = next_mention < len(text) and text[next_mention - 1].isalpha()
    if found and (found.end() > next_mention or touches_next):
        found = _VALUE.match(text, start, limit)
    if not found and (comma := _AFTER_COMMA.match(text, start)):
        listed = _VALUE.match(text, comma.end(), limit)
        is_next = listed and listed.start("value") == comma.end()
        return listed if listed and is_next and not listed[0][-1].isdigit() else None  # has a unit
    if found and found.lastgroup == "quality":
        number = _VALUE.match(text, found.end(), limit)
        return number if number and number["value"] else found
    return found


def _is_measurement(found: re.Match[str], next_mention: int) -> bool:
    """Whether a number is a result, unlike those in "CT showed 3 nodules" or "ECG 2 days later"."""
    text, value, end = found.string, found["value"], found.end()
    if _HOW_OFTEN.fullmatch(value) or _SHOWS.match(text, end):
        return False
    if not value[-1].isdigit() or "/" in value or end + 1 >= next_mention:
        return True
    return ("." in value and text.startswith(" ", end)) or not _COUNTED_NOUN.match(text, end)


def _fit_to_test(found: re.Match[str], test: Span) -> Link:
    """Returns a measurement's span, with a sign or a unit only if this test can have it."""
    text, value = found.string, found["value"]
    start, end = found.span("value")
    if text[test.end : start] == "-" and _SIGNED_TEST.search(text, test.start, test.end):
        start = test.end
    tests = _DOUBTFUL_UNITS.get(value[-2:])
    if tests and not tests.search(text, test.start, test.end):
        end -= len(value) - len(value[:-1].rstrip())
    return Link(start, end, "value")


def _reconcile(links: Links, index: int, value: Link | None, limit: int) -> Link | None:
    """Chooses between the grammar's value and the model's, which knows more forms."""
    text, end = links.text, links.ends[index]
    if not value:
        hints = links.hints_between(end, limit, _VALUE_KIND)
        is_near = hints and _TO_HINT.fullmatch(text, end, hints[0].start)
        if not is_near or _leads_to_test(links, hints[0]):
            return None
        is_range = _NAMES_RANGE.search(text, end, hints[0].start)
        return Link(hints[0].start, hints[0].end, "range" if is_range else "value")
    hint = links.hint_over(value.start, value.end)
    if not hint or hint.start < end or hint.score < SURE:
        return value
    if hint.kind in ("time", "duration") and text[value.end - 1].isdigit():
        return None
    if hint.kind == "size" and links.is_finding_at(limit):
        return None if limit - value.end < 12 and text[value.end] == " " else value
    if (
        hint.kind == "range"
        and _RANGE_BODY.match(text, value.start)
        and "(" in text[end : value.start]
    ):
        links.add(index, value._replace(kind="range"))
        hints = links.hints_between(value.end, limit, _VALUE_KIND)
        return hints[0].to_link() if hints and hints[0].start - value.end < 4 else None
    if hint.kind == "range" and _KEPT.search(text, max(links.starts[index] - 12, 0), value.start):
        return value._replace(kind="range")
    is_bare = text[value.end - 1].isdigit() or not any(
        map(str.isdigit, text[value.start : value.end])
    )
    is_longer = hint.start <= value.start and text[value.end : hint.end] not in (
        "",
        "s",
        " l",
        " h",
    )
    is_one = not _SEPARATOR.search(text, value.end, hint.end)
    is_signed = hint.start == value.start - 1 and text[hint.start] == "-"
    if hint.kind == "value" and (is_signed or (is_bare and is_longer and is_one)):
        return hint.to_link()
    return value


def _leads_to_test(links: Links, hint: Hint) -> bool:
    """Whether a value belongs to the test after it: "CBC and a positive ANA"."""
    return links.text[hint.end : hint.end + 1] == " " and (
        links.kind_at(hint.end + 1) is Kind.TEST
        and links.text[hint.start].isalpha()
        and links.text[hint.start].isascii()
        and not links.is_end_of_mention(hint.start - 1)
    )


def _pair_with_list(links: Links, index: int, first: Link, limit: int) -> None:
    """Pairs several values with as many tests, as in "AST and ALT were 40 and 52 U/L".

    If they are said to be paired and their numbers differ, none is linked.
    """
    text, values = links.text, [first]
    while len(values) < LONGEST_LIST and (separator := _SEPARATOR.match(text, values[-1].end)):
        more = _VALUE.match(text, separator.end(), limit)
        if not more or more.start(more.lastgroup or 0) != separator.end():
            break
        values.append(Link(*more.span(), "value"))
    is_said = _RESPECTIVELY.search(text, links.ends[index], values[-1].end + 16) is not None
    tests = links.unlinked_list_ending_at(index, over_commas=is_said)[: len(values)]
    if len(tests) == len(values) and (len(tests) > 1 or not is_said):
        for test, value in zip(reversed(tests), values, strict=True):
            links.add(test, value)
    elif not is_said:
        links.add(index, first)


def _pair_by_slashes(links: Links, index: int) -> bool:
    """Pairs a panel in shorthand with its values: "Na/K/Cl 135/4.1/101"."""
    text, start = links.text, links.starts[index]
    if text[start - 1 : start] != "/" or not (found := _SLASHED.match(text, links.ends[index])):
        return False
    values = [each.span() for each in re.compile(DIGITS).finditer(text, *found.span(1))]
    tests = links.unlinked_list_ending_at(index)[: len(values)]
    if len(tests) == len(values) and all(links.gap_before(each) == "/" for each in tests[:-1]):
        for test, (first, last) in zip(reversed(tests), values, strict=True):
            links.add(test, Link(first, last, "value"))
    return len(tests) > 1


def _link_goal(links: Links, index: int, limit: int) -> bool:
    """Links a target as the range, since it was not measured: "INR goal 2-3"."""
    text, start, end = links.text, links.starts[index], links.ends[index]
    goal = _GOAL.match(text, end, limit)
    position = goal.end() if goal else end
    if not goal and not _GOAL_BEFORE.search(text, max(start - 16, 0), start):
        return False
    found = _VALUE.match(text, position, min(limit, position + REACH))
    if not found or not found["value"]:
        return goal is not None
    bound = _BOUND_AFTER.match(text, found.end())
    links.add(index, Link(found.start("value"), bound.end() if bound else found.end(), "range"))
    return True


def _link_range(links: Links, index: int, position: int, limit: int) -> None:
    """Links the reference range after a value: in brackets, named, or in a table's next column."""
    text = links.text
    opening = _RANGE.match(text, position, limit)
    assert opening
    start = opening.end()
    if start == position or limit - start < len("<5"):
        return
    body = _RANGE_BODY.match(text, start, limit)
    hint = links.hint_over(start, start + 1)
    is_other = hint and hint.kind not in ("range", "value") and hint.score >= SURE
    if body and (opening["noun"] or not is_other):
        link = _with_unit(text, start, limit, "range")
        if opening["bracket"]:
            is_closed = text[link.end : link.end + 1] in ")]"
        else:
            is_closed = "," not in opening[0] and _ROW_END.match(text, link.end) is not None
        if opening["noun"] or is_closed or (hint and hint.kind == "range"):
            links.add(index, link)
        return
    for hint in links.hints_between(position, min(limit, start + 20), ("range",))[:1]:
        if _TO_HINT.fullmatch(text, position, hint.start):
            links.add(index, hint.to_link())


def _with_unit(text: str, start: int, limit: int, kind: str) -> Link:
    """Returns the numbers at `start`, with their unit if they have one."""
    found = MEASUREMENT_ALONE.match(text, start, limit) or _RANGE_BODY.match(text, start, limit)
    return Link(start, found.end() if found else limit, kind)


def _split_blood_pressure(links: Links, index: int, value: Link) -> None:
    """Adds the two numbers of a blood pressure. Its value stays too."""
    text = links.text
    found = _BLOOD_PRESSURE.match(text, value.start, value.end)
    if found and _PRESSURE_TEST.search(text, links.starts[index], links.ends[index]):
        links.add(index, Link(*found.span(1), "systolic"))
        links.add(index, Link(*found.span(2), "diastolic"))


def _link_quality_before(links: Links, index: int) -> None:
    text, start = links.text, links.starts[index]
    floor = links.free_start(index, _REACH_BEFORE)
    hints = links.hints_between(floor, start, _VALUE_KIND)
    if found := _QUALITY_BEFORE.search(text, floor, start):
        links.by_mention[index] = [Link(*found.span(1), "value")]
    elif (
        hints
        and _FROM_HINT.fullmatch(text, hints[-1].end, start)
        and _leads_to_test(links, hints[-1])
    ):
        links.by_mention[index] = [hints[-1].to_link()]
    else:
        links.inherit(index)
