"""Says whether a drug is still taken, or a habit goes on, which a history alone does not settle."""

from mner.clinical.actions import ACTIONS, Action
from mner.clinical.attributes.actions import REPLACED, is_advice
from mner.clinical.attributes.patterns import FULL_STOP
from mner.clinical.word_patterns import either, en, zh
from mner.doc import SECTIONS, Doc, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

# In characters, how far from its drug a word may stand.
_REACH = 48

_IN_CLAUSE = rf"(?:(?!{FULL_STOP})[^,])*"
# In 曾服X，现服Y至今, only the second drug goes on.
_IN_STATEMENT = rf"(?:(?!{FULL_STOP}|{either('later_uses')}).)*?"
_STILL_BEFORE = lazy_pattern(rf"(?:{zh('ongoing_before')}|\b{en('ongoing_before')}\b){_IN_CLAUSE}$")
_STILL_AFTER = lazy_pattern(rf"{_IN_STATEMENT}(?:{zh('ongoing_after')}|\b{en('ongoing_after')}\b)")
_TAKES = lazy_pattern(rf"{zh('regular_verbs')}{_IN_CLAUSE}$")
_ONCE = lazy_pattern(rf"(?:{zh('ended_before')}|\b{en('ended_before')}\b){_IN_CLAUSE}$")
_TOLD_AS_HISTORY = lazy_pattern(r"(?:既往有?|(?<!year )(?:history of|h/o) (?:[a-z]+ )?)$")
# "Was on X" may be the list on admission, unless an end follows.
_WAS_ON = lazy_pattern(r"(was (?:on|taking))(?: [a-z]+){0,2} $")
_UNTIL = lazy_pattern(rf"{_IN_CLAUSE}? (?:until|before|but)\b")
_GIVEN_UP = lazy_pattern(rf"(?<![未不没])(?<!has )(?<!have )(?<!ever ){either('former_habits')}")
_WORDS = r"[^,、。;.\n]"
_HABIT_END = lazy_pattern(rf"{_WORDS}*?(?:,{_WORDS}{{0,6}}?)?({either('habit_ends')})(?![a-z])")
# "In the past month" is no time of life.
_TIME_OF_LIFE = lazy_pattern(
    rf"(?: [a-z]+)? ({en('times_of_life')})\b(?! (?:[a-z]+ )?(?:day|week|month|year|\d))"
)
_HABIT_START = lazy_pattern(rf"\b{en('habit_starts')}{_IN_CLAUSE}$")


def is_in_orders(doc: Doc, mention: Mention) -> bool:
    """Whether a mention stands in a plan or a list of medications."""
    heading = doc.last_before(SECTIONS, mention.start)
    return heading is not None and heading.label in ("plan", "medications")


def find_end(text: str, mention: Mention, is_ordered: bool) -> Span | None:
    """Returns the words which show that a drug was stopped or a habit given up, if any do.

    In orders, 5天后停药 and 戒烟 are still to come.
    """
    if actions := [link for link in mention.facts.links if link.kind in ("action", REPLACED)]:
        start, end, kind = actions[-1]
        is_to_come = is_ordered and start > mention.end and text[start - 1] == "后"
        is_to_come |= is_ordered and mention.kind is Kind.HABIT and text[start] == "戒"
        if (kind == REPLACED or ACTIONS[text[start:end]] is Action.STOP) and not is_to_come:
            return Span(start, end)
    if mention.kind is Kind.HABIT:
        return None if is_ordered else _find_giving_up(text, mention)
    was_taken = _WAS_ON.search(text, max(mention.start - _REACH, 0), mention.start)
    if was_taken and _UNTIL.match(text, mention.end, mention.end + _REACH):
        return Span(*was_taken.span(1))
    return None


def _find_giving_up(text: str, habit: Mention) -> Span | None:
    """Returns the word in or just before a habit's name that ends it: 戒烟, "ex-smoker"."""
    found = _GIVEN_UP.search(text, max(habit.start - 9, 0), habit.end)
    if not found or found.end() < habit.start - 1 or is_advice(text, found.start()):
        return _find_later_end(text, habit)
    return Span(*found.span())


def _find_later_end(text: str, habit: Mention) -> Span | None:
    """Returns the words after a habit that leave it in the past: "in his twenties", 未再饮."""
    if found := _HABIT_END.match(text, habit.end, habit.end + _REACH):
        return Span(*found.span(1))
    found = _TIME_OF_LIFE.match(text, habit.end)
    if not found or _HABIT_START.search(text, max(habit.start - _REACH, 0), habit.start):
        return None
    return None if is_said_to_go_on(text, habit) else Span(*found.span(1))


def is_ongoing(text: str, mention: Mention) -> bool:
    """Whether a drug or a habit that is told as history goes on: 高血压10年，口服X 5mg qd."""
    floor = max(mention.start - _REACH, 0)
    if _STILL_AFTER.match(text, mention.end, mention.end + _REACH):
        return True
    if _ONCE.search(text, floor, mention.start):
        return False
    if mention.kind is Kind.HABIT:
        return not _TOLD_AS_HISTORY.search(text, floor, mention.start)
    if _STILL_BEFORE.search(text, floor, mention.start):
        return True
    kinds = {link.kind for link in mention.facts.links}
    if "duration" in kinds:
        return False
    return (
        "action" in kinds
        or _TAKES.search(text, floor, mention.start) is not None
        or ("frequency" in kinds and "time" not in kinds)
    )


def is_said_to_go_on(text: str, mention: Mention, since: int = 0) -> bool:
    """Whether words such as 长期 or "still" stand with a drug, from the offset `since` on."""
    before = _STILL_BEFORE.search(text, max(mention.start - _REACH, since), mention.start)
    return bool(before or _STILL_AFTER.match(text, mention.end, mention.end + _REACH))
