"""Links a drug or a habit to the words that start, stop or change it."""

import re

from mner.clinical.actions import ACTIONS, Action
from mner.clinical.attributes.links import LONGEST_LIST, Links
from mner.clinical.attributes.numbers import COMPARATORS
from mner.clinical.characters import HAN
from mner.clinical.rules import FINDINGS
from mner.clinical.word_patterns import any_of, either, en, words_of, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind

_REACH_BEFORE = 48
_REACH_AFTER = 70
# The kind of a link from a drug to the switch that ends it. It is not reported.
REPLACED = "replaced"
_HINTS = ("start", "stop", "change")
# What may be named between a drug and its stop: 曾服X，因牙龈出血停用.
_REASONS = frozenset(Kind) - {Kind.DRUG, Kind.HABIT, Kind.ALLERGEN, Kind.UNKNOWN}
_BECAUSE = lazy_pattern(rf"{zh('causes')}|\b{en('causes')}\b")

_EDGE = r"(?<![a-z](?=[a-z]))"
_ACTION = lazy_pattern(rf"{_EDGE}{any_of(ACTIONS)}{_EDGE}")
# These words have many other senses, so they count only beside their drug or if the model agrees.
_WEAK = lazy_pattern(either("weak_actions"))
_TO_DRUG = lazy_pattern(rf"(?:[ :\"(]|{zh('after_action')}|{en('after_action')}\b)*+")
_FROM_DRUG = lazy_pattern(rf"(?:[ :\"()-]|{zh('before_action')}|{en('before_action')}\b)*+")
# Further from its drug, an action must have no object of its own: "…, but she stopped it."
_NO_OBJECT = lazy_pattern(
    rf"(?:{zh('after_lone_action')}| {en('after_lone_action')}\b| ?[\d,。;.)\n]|$)"
    r"|(?<=[药服戒了烟酒])"
)
_FEW_WORDS = lazy_pattern(rf"{HAN}{{1,5}}|(?: (?!{en('order_enders')}\b)[a-z-]+){{1,2}} ")
# From a stop past a class of drugs to its first member: "hold nephrotoxins including X".
_TO_EXAMPLE = lazy_pattern(
    rf"{HAN}{{1,8}}(?:(?<=[药物素剂])\(|,?\(?(?:如|包括))"
    rf"|(?: [a-z-]+){{1,3}}(?:(?<=s) \(|,? \(?{en('example_openers')} )"
)
_DRUG_STOP = lazy_pattern(either("drug_stops"))
# Here "d/c" is a discharge, and the drug goes on.
_DISCHARGED = lazy_pattern(r"d/?c['a-z]{0,4} (?:(?:home|pt|patient) ){0,2}(?:on|with) ")
# 服4周停2周 is a schedule.
_CYCLE = lazy_pattern(r"[天日周]停药?[\d一二两]")
_SWITCH = lazy_pattern(either("switches"))
_SUBSTANCE = lazy_pattern(either("substances"))
_KEPT = lazy_pattern(either("keeping"))
_TO_SWITCH = lazy_pattern(
    rf"{HAN}{{0,6}}|[^。;\n]{{0,30}}(?:后|无效|不佳|欠佳|,|因[^,。;]{{1,12}}){zh('before_switch')}{{0,2}}"
    rf"|(?:[^.;\n]{{0,40}} {en('before_switch')}|,)?(?: {en('before_action')})* "
)
_TO_NEW_DRUG = lazy_pattern(" (?:to|for|with) ")
_IF = lazy_pattern(rf"{zh('deferrals')}|\bif\b")
_OTHER_SUBJECT = lazy_pattern(either("other_subjects"))
_NEGATED = lazy_pattern(
    rf"(?:{zh('action_negators')}[^ ,。;、]{{0,3}}"
    rf"|(?:\b{en('action_negators')}|n't)(?: [a-z]+){{0,3}} )$"
)
# An order to stop later, or only if something happens, leaves the drug taken.
_DEFERRED = lazy_pattern(
    rf"(?:{zh('deferrals')}[^,。;]{{0,10}}|\b{en('deferrals')},? (?:[^.;,]{{0,30}},? )?)$"
)
# So does a limit, or a condition in the clause before: 心率低于60次/分停药; 如有皮疹，立即停药.
_AT_LIMIT = lazy_pattern(
    rf"(?:^|[,。;(\n])(?:(?!{zh('past_markers')})[^,。;\n])*?(?:{any_of(COMPARATORS)}) ?\d"
    rf"(?:(?!{zh('past_markers')})[^,。;\n]){{0,14}}(?:,[则应需须请即])?$"
    rf"|(?P<condition>{zh('conditions')}[^,。;\n]{{0,24}},"
    rf"|(?:出现|发生)[^,。;\n]{{1,16}}时,?)[则应需须请即]?$"
)
_CONDITION_AFTER = lazy_pattern(rf"(?:(?! and )[^.;,\n])*? {en('conditions')}\b")
_ADVICE = lazy_pattern(rf"{zh('advice')}[^。;\n]{{0,8}}$|\b{en('advice')}\b[^.;\n]*$")
_ORDERS = frozenset(words_of("stop_orders"))
_LISTED = lazy_pattern(
    rf"[\" ).]*(?:[、+/&]|plus|,? {en('example_openers')}|,? or|{zh('drug_conjunctions')}|与"
    r"|,? and(?: (?:the|his|her|home|morning|evening)){0,2}|(?P<comma>,))[\" ]*"
    rf"(?:{either('routes')}的)?"
)
# After a comma, a name with nothing said of it is the next to be stopped: "Holding X, Y for AKI".
_BARE_NAME_END = lazy_pattern(rf"[,、。;.\n等]|$| ?\(| {en('after_stopped_list')}\b")
# In "stop X and Y was started", the second drug is not in the list.
_OWN_PREDICATE = lazy_pattern(rf"{zh('drug_predicates')}| {en('drug_predicates')}\b")


def link_actions(links: Links, index: int) -> None:
    """Links the action before a drug or its list, and those after it."""
    before = _action_before(links, index) or _action_of_list(links, index)
    if before and not (links.kinds[index] is Kind.HABIT and is_advice(links.text, before.start)):
        _link_action_before(links, index, before)
    for action in _actions_after(links, index):
        if links.kinds[index] is Kind.HABIT and is_advice(links.text, action.start):
            continue
        gap = links.text[links.ends[index] : action.start]
        is_shared = _FROM_DRUG.fullmatch(gap) or not gap.isascii()
        is_singular = " was " in gap or " is " in gap
        is_in_brackets = gap.startswith(")")
        drugs = (
            links.list_ending_at(index, is_in_brackets)
            if is_shared and not is_singular
            else [index]
        )
        for each in drugs:
            if each != index and _actions_of(links, each):
                break
            links.add(each, action)


def _link_action_before(links: Links, index: int, action: Link) -> None:
    """Links an action to the drug after it. A switch also ends the drug that it replaces."""
    text, words = links.text, links.text[action.start : action.end]
    if _SWITCH.match(words):
        to = _TO_NEW_DRUG.match(text, links.end_of(index))
        if to and links.kind_at(to.end()) is Kind.DRUG:
            links.add(index, action._replace(kind=REPLACED))  # switch X to Y
            return
        if (old := _find_replaced(links, action)) is not None:
            links.add(old, action._replace(kind=REPLACED))
    elif ACTIONS[words] is Action.STOP and links.kinds[index] is Kind.DRUG:
        # In 停用X3周, the weeks are those without it.
        parts = links.by_mention.get(index, [])
        end = links.ends[index]
        links.by_mention[index] = [p for p in parts if p.kind != "duration" or p.start < end]
    elif ACTIONS[words] is Action.STOP and (same := _same_habit(links, index)) is not None:
        links.add(same, action)
    links.add(index, action)


def _find_replaced(links: Links, switch: Link) -> int | None:
    """Returns the drug before a switch, past its aim or its side effect: X引起干咳，换成Y."""
    new = links.first_from(switch.start)
    earlier = range(new - 1, max(new - LONGEST_LIST, -1), -1)
    old = next((each for each in earlier if links.kinds[each] not in _REASONS), None)
    if old is None or links.kinds[old] is not Kind.DRUG:
        return None
    text, start, end = links.text, links.starts[old], min(links.end_of(old), switch.start)
    if not _TO_SWITCH.fullmatch(text, end, switch.start) or _IF.search(text, end, switch.start):
        return None
    return None if _KEPT.search(text, max(start - 10, 0), start) else old


def _same_habit(links: Links, index: int) -> int | None:
    """Returns the same habit, if it was just named in other words: 吸烟20年，戒烟3年."""
    substance = _SUBSTANCE.search(links.text, links.starts[index], links.ends[index])
    for earlier in range(index - 1, max(index - 3, -1), -1):
        start, end = links.starts[earlier], links.ends[earlier]
        is_near = links.kinds[earlier] is Kind.HABIT and links.starts[index] - end < _REACH_AFTER
        if substance and is_near and substance[0] in links.text[start:end]:
            return earlier
    return None


def is_advice(text: str, start: int) -> bool:
    """Whether giving up a habit, from `start` on, is only advised."""
    return _ADVICE.search(text, max(start - 32, 0), start) is not None


def _actions_of(links: Links, index: int) -> list[Link]:
    return [link for link in links.by_mention.get(index, ()) if link.kind == "action"]


def _start_of(links: Links, index: int) -> int:
    """Returns where a drug and the parts of its order before it start, as in 口服X."""
    floor = links.ends[index - 1] if index else 0
    starts = [each.start for each in links.by_mention.get(index, ()) if each.start >= floor]
    return min([links.starts[index], *starts])


def _action_before(links: Links, index: int) -> Link | None:
    text, start = links.text, links.starts[index]
    floor = max(start - _REACH_BEFORE, links.ends[index - 1] if index else 0)
    if not _ACTION.search(text, floor, start):
        return None
    start = _start_of(links, index)
    found = [*_ACTION.finditer(text, floor, start)]
    if not found:
        return None
    action, gap = found[-1], text[found[-1].end() : start]
    is_hinted = _is_hinted(links, action)
    is_example = ACTIONS[action[0]] is Action.STOP and _TO_EXAMPLE.fullmatch(gap)
    if not (_TO_DRUG.fullmatch(gap) or is_example or (is_hinted and _FEW_WORDS.fullmatch(gap))):
        return None
    if (_WEAK.fullmatch(action[0]) and not is_hinted) or _DISCHARGED.match(text, action.start()):
        return None
    # With no punctuation, as in "aspirin stopped heparin started", it closes the item before.
    if gap == " " and index and links.kinds[index - 1] is Kind.DRUG:
        before = text[links.end_of(index - 1) : action.start()]
        if not before or (before == " " and action[0].endswith(("ed", "held"))):
            return None
    return Link(*action.span(), "action") if _is_done(text, action, floor) else None


def _is_hinted(links: Links, action: re.Match[str]) -> bool:
    hint = links.hint_over(*action.span())
    return hint is not None and hint.kind in _HINTS


def _action_of_list(links: Links, index: int) -> Link | None:
    """Returns the action before the first of a list of drugs: 停用X、Y."""
    if not index or links.kinds[index - 1] is not links.kinds[index]:
        return None
    actions = [
        each for each in _actions_of(links, index - 1) if each.end <= links.starts[index - 1]
    ]
    if not actions:
        return None
    listed = _LISTED.fullmatch(links.text, links.end_of(index - 1), _start_of(links, index))
    if not listed:
        return None
    if listed["comma"] and not _is_closed_list(links, index):
        is_stop = ACTIONS[links.text[actions[0].start : actions[0].end]] is Action.STOP
        if not is_stop or not _BARE_NAME_END.match(links.text, links.ends[index]):
            return None
    has_own = _OWN_PREDICATE.match(links.text, links.end_of(index))
    return None if has_own else actions[0]


def _is_closed_list(links: Links, index: int) -> bool:
    """Whether "and" closes the list that a drug is in, after any more commas."""
    for later in range(index + 1, min(index + LONGEST_LIST, len(links.kinds))):
        gap = links.text[links.ends[later - 1] : links.starts[later]]
        if gap != ", " or links.kinds[later] is not Kind.DRUG:
            return gap in (" and ", ", and ")
    return False


def _actions_after(links: Links, index: int) -> list[Link]:
    """Returns the actions in the rest of a drug's sentence, before the next drug or habit."""
    text, end = links.text, links.ends[index]
    later = index + 1
    while later < min(len(links.kinds), index + LONGEST_LIST) and links.kinds[later] in _REASONS:
        later += 1
    last = links.end_of(index)
    limit = min(links.starts[later] if later < len(links.kinds) else len(text), last + _REACH_AFTER)
    if limit - end < 1 or not (first := _ACTION.search(text, end, limit)):
        return []
    actions = []
    for action in _ACTION.finditer(text, first.start(), links.sentence_end(last, limit)):
        following = links.first_from(action.start())
        if links.is_in_mention(*action.span()):
            continue
        if following < len(links.kinds) and _belongs_to(links, following, action):
            continue
        # Before a dose, 改为 is a change, but its words would be read as a start.
        is_switch = _SWITCH.match(action[0]) and ACTIONS[action[0]] is Action.START
        if is_switch or (_WEAK.fullmatch(action[0]) and not _is_hinted(links, action)):
            continue
        if _is_about_drug(links, index, action) and _is_done(text, action, end):
            actions.append(Link(*action.span(), "action"))
    return actions


def _belongs_to(links: Links, index: int, action: re.Match[str]) -> bool:
    """Whether an action has the mention after it as its object: 停用X, "stop the drain"."""
    if links.kinds[index] in (Kind.DRUG, Kind.HABIT):
        own = _action_before(links, index)
        return own is not None and own.start == action.start()
    return _TO_DRUG.fullmatch(links.text, action.end(), links.starts[index]) is not None


def _is_about_drug(links: Links, index: int, action: re.Match[str]) -> bool:
    """Whether an action after a drug stands beside it, or has no other subject or object."""
    text, start = links.text, action.start()
    ends = [each.end for each in links.by_mention.get(index, ()) if each.start < start]
    position = max([links.ends[index], *ends])
    if position > start or _CYCLE.match(text, start - 1):
        return False
    if _FROM_DRUG.fullmatch(text, position, start):
        return True
    if not _NO_OBJECT.match(text, action.end()):
        return False
    if links.previous_index(start) == index and not _OTHER_SUBJECT.search(text, position, start):
        return True
    if ACTIONS[action[0]] is Action.STOP and _BECAUSE.search(text, position, start):
        return True
    if _is_about_care(links, index, start):
        return False
    return _DRUG_STOP.search(text, max(start - 5, position), action.end() + 5) is not None


def _is_about_care(links: Links, drug: int, start: int) -> bool:
    """Whether an action's subject is a procedure or a test: "on X, dialysis was stopped"."""
    last = links.previous_index(start)
    if last is None or last == drug or links.kinds[last] in FINDINGS:
        return False
    is_aim = last == drug + 1 and links.starts[last] <= links.end_of(drug) + 1  # X抗凝已停
    return not is_aim and _FROM_DRUG.fullmatch(links.text, links.ends[last], start) is not None


def _is_done(text: str, action: re.Match[str], floor: int) -> bool:
    """Whether an action is neither denied nor put off, as it is in "do not stop" and 拟停用."""
    start = action.start()
    if _NEGATED.search(text, max(floor, start - 32), start) or text.endswith(" as ", 0, start):
        return False
    if ACTIONS[action[0]] is not Action.STOP or action[0] not in _ORDERS:
        return True
    is_conditional = _CONDITION_AFTER.match(text, action.end(), action.end() + _REACH_AFTER)
    is_deferred = _DEFERRED.search(text, max(start - _REACH_BEFORE, 0), start)
    return not (is_conditional or is_deferred or _waits_for_limit(text, action))


def _waits_for_limit(text: str, stop: re.Match[str]) -> bool:
    """Whether a Chinese stop is due only at a limit. 血钾>6停用X may tell what was done."""
    start = stop.start()
    if stop[0].isascii() or not (
        limit := _AT_LIMIT.search(text, max(start - _REACH_BEFORE, 0), start)
    ):
        return False
    is_instruction = limit["condition"] or text[start - 1] in "时则应需须请即"
    return bool(is_instruction or _NO_OBJECT.match(text, stop.end()))
