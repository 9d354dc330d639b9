"""Finds the times in a record, and links each to its facts."""

from collections.abc import Iterator

from mner.clinical.attributes.dates import TIME_PATTERN
from mner.clinical.attributes.links import Links
from mner.clinical.attributes.patterns import FULL_STOP
from mner.clinical.rules import TESTS
from mner.clinical.word_patterns import en, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind

# In characters, how far a time in the middle of an English clause may stand from its fact.
_NEAR = 24
_LONGEST_RUN = 60

_ONE_TIME = lazy_pattern(r" ?| at | ?(?:[-~至到]|to) ?")
_FULL_STOP = lazy_pattern(FULL_STOP)
# From a fact to the time after it: "appendectomy in 2015", 血常规(3月5日), 头孢已于昨日停用.
_TO_TIME = lazy_pattern(
    rf" ?\(|,?{zh('before_time')}|:? ?-? ?"
    rf"|(?:,(?= {en('dating_verbs')}))?(?: (?!{en('time_enders')}\b)[a-z/'-]+){{1,6}} "
)
_NOT_WHEN = lazy_pattern(rf"(?:\b{en('not_before_time')} |{zh('not_before_time')})[ :]*$")
# From a time to the first fact after it, and from one fact to the next.
_TO_FIRST = lazy_pattern(r"[^,]{0,60}|[^,]{0,24},[^,]{0,40}")
_DENIED_LATER = lazy_pattern(rf",.*?(?:{zh('negators')}(?!明显[诱原]|诱因)|\bno\b)")
_OPENS_CLAUSE = lazy_pattern(
    r"(?:^|[\n.,;:] ?| and | but | until )(?:(?:on|in|at|by|about|the) )*$"
)
_CLOSES = lazy_pattern(r"[^\d()]{0,12}\)")
_OTHER_TIME = lazy_pattern(rf"{zh('time_turns')}|\b{en('time_turns')}\b")
_DENIAL = lazy_pattern(rf"{zh('negators')}|\b(?:no|not|without|{en('denial_verbs')})\b")
_GOES_ON = lazy_pattern(rf"[^,]*,{zh('time_continuers')}[^,]*|, (?:and )?")
_TO_NEXT_TEST = lazy_pattern(r"(?:(?!\. )[^。\n]){0,24}")
_LATIN_LIST = lazy_pattern(
    r"[,:]? (?:(?:and|or|with|for|of|showed|shows|revealed) )?(?:[a-z-]+ ){0,2}|/"
)


def link_times(links: Links) -> None:
    """Links each time to the facts before it in its phrase, or else to those after it."""
    times = _find_times(links)
    limits = [*(time.start for time in times[1:]), len(links.text)]
    for time, limit in zip(times, limits, strict=False):
        if _NOT_WHEN.search(links.text, max(time.start - 20, 0), time.start):
            continue
        for index in _facts_of(links, time, limit):
            links.add(index, time)


def _find_times(links: Links) -> list[Link]:
    """Returns the patterns' times and the model's others. A date and its hour are one time."""
    text = links.text
    times: list[Link] = []
    for time, _ in links.find(TIME_PATTERN.finditer(text), "time"):
        if links.is_in_mention(time.start, time.end) or _is_taken(links, time):
            continue
        if times and _ONE_TIME.fullmatch(text, times[-1].end, time.start):
            times[-1] = times[-1]._replace(end=time.end)
        else:
            times.append(time)
    return times


def _is_taken(links: Links, time: Link) -> bool:
    """Whether the words are already a value, a dose or a duration of a mention beside them."""
    later = links.first_from(time.end)
    return any(
        link.start < time.end and time.start < link.end
        for index in (links.previous_index(time.start), later)
        for link in links.by_mention.get(-1 if index is None else index, ())
    )


def _facts_of(links: Links, time: Link, limit: int) -> list[int]:
    """Returns the mentions that a time is about. `limit` is where the next time starts."""
    text = links.text
    ahead = list(_facts_after(links, time, limit))
    earlier = links.previous_index(time.start)
    if earlier is None:
        return ahead
    own = [each for each in links.by_mention.get(earlier, ()) if each.kind not in ("time", "site")]
    if any(each.start >= time.end for each in own):  # X于昨日停用
        return [earlier]
    gap = text[max([links.ends[earlier], *(each.end for each in own)]) : time.start]
    is_panel = links.kinds[earlier] in TESTS and not own
    panel = [each for each in ahead if is_panel and links.kinds[each] in TESTS]
    if gap.rfind("(") > gap.rfind(")"):
        if gap.strip() == "(" and _CLOSES.match(text, time.end):
            return [earlier, *panel]
        # In "Cr 5.6 (1.1 in March)" and "2.4 (yesterday 2.9)", it is the time of another result.
        return [each for each in ahead if ")" not in text[time.end : links.starts[each]]]
    if not _TO_TIME.fullmatch(gap):
        return ahead
    # English puts a time after its fact, and Chinese before it.
    if text[max(time.start - 2, 0) : time.end + 2].isascii():
        return [
            *_facts_before(links, earlier),
            *(panel if text.startswith(":", time.end) else ()),
        ]
    opens_clause = ahead and "," not in text[time.end : links.starts[ahead[0]]]
    is_unconnected = gap.strip() in ("", ":") and text[time.end : time.end + 1].isalpha()
    return ahead if opens_clause or is_unconnected else [earlier]


def _facts_before(links: Links, last: int) -> list[int]:
    """Returns "fever and cough". Of a longer list, only the last item surely has the time."""
    if last and links.kinds[last - 1] is Kind.PROCEDURE and links.gap_before(last) == " for ":
        return [last - 1]  # a hysterectomy for fibroids in 2015
    members = links.list_ending_at(last)
    has_commas = "," in links.text[links.starts[members[-1]] : links.starts[last]]
    return [last] if has_commas or links.kinds[last] is Kind.PROCEDURE else members


def _facts_after(links: Links, time: Link, limit: int) -> Iterator[int]:
    """Yields the mentions of a time's clause, and past a comma those of a list or a panel."""
    text, position, previous = links.text, time.end, None
    first = links.first_from(position)
    for index in range(first, min(links.first_from(limit), first + _LONGEST_RUN)):
        kind, start = links.kinds[index], links.starts[index]
        if kind is Kind.ANATOMY:
            continue
        gap = text[min(position, start) : start]
        if previous is None:
            goes_on = _is_first_fact(text, time, gap)
        elif previous in TESTS and kind in TESTS and index in links.by_mention:
            goes_on = _TO_NEXT_TEST.fullmatch(gap) is not None
        else:
            is_symptom_list = gap == "," and previous is kind is Kind.SYMPTOM
            goes_on = is_symptom_list or _is_next_fact(gap, (gap + text[start]).isascii())
        # In 2022年曾行X, 曾 belongs to the time.
        if not goes_on or _OTHER_TIME.search(gap.removeprefix("曾") if previous is None else gap):
            return
        yield index
        position, previous = links.end_of(index), kind


def _is_first_fact(text: str, time: Link, gap: str) -> bool:
    """Whether the words after a time lead to its fact."""
    if _FULL_STOP.search(gap) or not _TO_FIRST.fullmatch(gap) or _DENIED_LATER.search(gap, 1):
        return False
    is_far = gap.isascii() and len(gap) > _NEAR
    return not is_far or _OPENS_CLAUSE.search(text, max(time.start - 12, 0), time.start) is not None


def _is_next_fact(gap: str, is_latin: bool) -> bool:
    """Whether the words between two mentions leave the second at the time of the first."""
    if _DENIAL.search(gap) or _FULL_STOP.search(gap):
        return False
    if is_latin and " " in gap:
        return _LATIN_LIST.fullmatch(gap) is not None
    return ("," not in gap and " " not in gap) or _GOES_ON.fullmatch(gap) is not None
