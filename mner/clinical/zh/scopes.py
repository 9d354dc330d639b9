"""How far a cue reaches in Chinese, by the grammar of its lists and clauses."""

from collections.abc import Iterator

from mner.clinical.context import MAX_GAP, Context, Gaps
from mner.clinical.rules import Rule
from mner.clinical.word_patterns import zh
from mner.patterns import lazy_pattern
from mner.records import Certainty, Kind
from mner.spans import Span

_AND = zh("conjunctions")

# A space ends a clause as a comma does, unless it only pads a conjunction.
_COMMA = lazy_pattern(rf",|(?<![、a-z])(?<!{_AND})(?<!明显) (?![、等a-z]|{_AND})")
_NEXT_ITEM = lazy_pattern(rf"[^, 等]{{0,4}}(?<!史)(?:, ?| ){zh('last_item_openers')}?\"?")
_SEPARATOR = lazy_pattern(rf"(?:[、, ]|{_AND}){{0,2}}")
_LIST_CHARACTERS = '、,及和或与"'
_LIST_CLOSING = lazy_pattern(rf"等|病?史(?!\d|{zh('counts')})")
_NEXT_DENIAL = lazy_pattern(rf"(?<=[, ]){zh('negators')}")
_EARLIER_LIST_MARK = lazy_pattern(r"、[^。\n]*\Z")
_STATE = lazy_pattern(zh("states"))
_REPORTING_VERB = lazy_pattern(rf"{zh('reporting_verbs')}\Z")
_EXPLANATION = lazy_pattern(rf"{zh('copulas')}|与[^,。;]{{1,24}}{zh('related')}")
# A short clause with no mention, such as 已治愈, does not change the subject.
_ASIDE = rf"(?:(?:(?!{zh('patients')}|{zh('healthy')}|{zh('visitor_words')})[^,]){{1,8}},)?"
_WHEN = rf"(?:\d+岁时?|[\d一两三数多]{{1,2}}余?年前|\d{{4}}年|{zh('sequel_times')})?"
_MORE_ON_RELATIVE = lazy_pattern(
    rf"(?![^,]*{zh('healthy')})[^,]*, ?{_ASIDE}{_WHEN},?"
    rf"(?!均?患[者儿]){zh('relative_continuations')}"
)
_SEQUEL = lazy_pattern(
    rf"[^, ]*,(?:{_WHEN}|{_ASIDE}{_WHEN}(?!患[者儿]){zh('relative_sequels')}[^,]*)"
)
_CAUSE_OF_DEATH = lazy_pattern(rf"因[^,。;\n]{{1,20}}{zh('deaths')}")
# In 家人抠喉后呕吐, the relative only did something.
_EVENT = lazy_pattern(rf"(?<![岁轻年孕娠产小幼])[时后]|{zh('visitor_words')}")
_AFTER_DEATH = lazy_pattern(rf"{zh('deaths')}(?:后|而|出现)")
_TO_CUE = lazy_pattern(r"[^,。;.\n、]{0,6}")
_LISTED = lazy_pattern(rf"[\" ]*(?:等?(?:[、/+]|{_AND})|以及|、[^,。;、 ]{{2,4}}[、及和或])?[\" ]*")

_LONGEST_BARE_ITEM = 4
_MOST_BARE_ITEMS = 12
_LONGEST_CLOSED_LIST = 60


def reach_ahead(context: Context, rule: Rule, cue: Span, gaps: Gaps) -> Iterator[int]:
    """Yields the mentions of a cue's clause, and past a comma only those of a list.

    无发热，咳嗽等 denies the cough, and 无发热，咳嗽3天 does not.
    """
    for count, (index, gap) in enumerate(gaps):
        if not count:
            gap = gap.lstrip(": ")
        if isinstance(rule.verdict, Certainty):
            if ":" in gap:
                return
            if _COMMA.search(gap) and not _continues_list(context, rule, cue, index, gap, count):
                return
        if rule.table != "possible" or not _is_explained(context, index):
            yield index


def reach_behind(context: Context, cue: Span, nearest: int) -> Iterator[int]:
    """Yields the mention before a cue, and those that are listed with it."""
    index = nearest
    if not _TO_CUE.fullmatch(context.text, context.ends[index], cue.start):
        return
    yield index
    while index and (gap := context.gap_before(index)) != " " and _LISTED.fullmatch(gap):
        index -= 1
        yield index


def stays_with_relative(context: Context, index: int, gap: str, is_first: bool) -> bool:
    """Whether the words after a relative are about their health, even past a comma."""
    if _CAUSE_OF_DEATH.match(context.text, context.starts[index] - 1):
        return True
    if _AFTER_DEATH.search(gap):
        return False
    if not is_first:
        return not _COMMA.search(gap) or _SEQUEL.fullmatch(gap) is not None
    if _EVENT.search(gap):
        return False
    return not _COMMA.search(gap.lstrip()) or _MORE_ON_RELATIVE.match(gap) is not None


def _is_explained(context: Context, index: int) -> bool:
    """Whether a cause follows the mention. 考虑发热与感染有关 doubts the cause, not the fever."""
    end = context.ends[index]
    return _EXPLANATION.match(context.text, end) is not None and not context.kind_at(end)


def _continues_list(
    context: Context, rule: Rule, cue: Span, index: int, gap: str, count: int
) -> bool:
    """Whether the comma before a mention separates items. `count` mentions come before it."""
    if not _NEXT_ITEM.fullmatch(gap) or (not count and rule.table != "absent"):
        return False
    if rule.table == "condition" or _is_closed_list(context, index):
        return True
    return count > 0 and not gap.strip(", ") and _is_bare_list(context, cue, index)


def _is_closed_list(context: Context, index: int) -> bool:
    """Whether only mentions stand between this one and a closing 等 or 史."""
    end = context.skip_mentions(context.starts[index], _LIST_CHARACTERS, _LONGEST_CLOSED_LIST)
    return end is not None and _LIST_CLOSING.match(context.text, end) is not None


def _is_bare_list(context: Context, cue: Span, index: int) -> bool:
    """Whether the rest of the sentence is short mentions alone, as in 无发热，咳嗽，咳痰。

    If the writer separates other items with 、 then a comma ends the list, unless another denial
    follows.
    """
    text, start = context.text, context.starts[index]
    end = _end_of_bare_items(context, start)
    if end is None:
        return False
    meets_denial = _NEXT_DENIAL.match(text, end) is not None
    if not meets_denial and text[end : end + 1] not in "。;.\n":
        return False
    # A denial that has its own subject does not go on: 脊柱无压痛，肢端厥冷.
    subject = context.first_from(cue.start) - 1
    if context.is_end_of_mention(cue.start) and context.kinds[subject] is Kind.ANATOMY:
        return False
    # After 未见, a report goes on to what it did see. 纳差 is a whole statement.
    if _REPORTING_VERB.search(text, cue.start, cue.end) or _STATE.search(text, start, end):
        return False
    floor = max(start - MAX_GAP, cue.end if meets_denial else 0)
    return not _EARLIER_LIST_MARK.search(text, floor, start)


def _end_of_bare_items(context: Context, position: int) -> int | None:
    """Returns the end of a run of mentions and separators, if every mention in it is short."""
    for _ in range(_MOST_BARE_ITEMS):
        end = context.skip_mentions(position, separators=(), most=_LONGEST_BARE_ITEM)
        if end is None or not (separator := _SEPARATOR.match(context.text, end)):
            return None
        position = separator.end()
        if not context.kind_at(position):
            return position
    return None
