"""Links a drug to its order: the dose, strength, ceiling, frequency, route and duration."""

import re
from collections.abc import Iterator
from itertools import takewhile

from mner.clinical.attributes.links import LONGEST_LIST, REACH, Hint, Links
from mner.clinical.attributes.numbers import COMPARATORS, SMALL_COUNT, START
from mner.clinical.attributes.patterns import (
    CONCENTRATION,
    DOSE,
    DURATION,
    FREQUENCY,
    FULL_STOP,
    ROUTE,
)
from mner.clinical.attributes.units import WORD_END
from mner.clinical.characters import HAN
from mner.clinical.rules import FINDINGS
from mner.clinical.word_patterns import either, en, words_of, zh
from mner.doc import Link
from mner.records import Kind

_MOST_PARTS = 16
_MOST_HERBS = 40
_REACH_BEFORE = 36
_KINDS = ("dose", "strength", "max_dose", "frequency", "route", "duration")
# The model overrules a pattern about a part's kind if it is this sure.
_SURE = 0.6
_DIRECTIONS = ("frequency", "route", "duration")

# What else than ASCII a part can begin with. One look at it saves trying each form in turn.
_FIRST_HAN = "≤≥≦≧½¼¾⅓零一二两三四五六七八九十半每日周分" + "".join(
    sorted(
        {
            word[0]
            for word in (*words_of("routes", "frequencies", "vague_counts"), *COMPARATORS)
            if word[0] > "~"
        }
    )
)
_ABBREVIATION_END = rf"{WORD_END}(?:(?<=\.[a-z])\.)?"
# One part of an order. A duration may follow an x with no space: "bidx5 days".
ORDER_PART = re.compile(
    rf"(?=[ -~{_FIRST_HAN}])(?:{START}(?:(?P<max_dose>{zh('days')}{zh('ceilings')}{SMALL_COUNT}次)"
    rf"|(?P<strength>{CONCENTRATION})|(?P<dose>{DOSE})"
    rf"|(?P<frequency>{FREQUENCY}){_ABBREVIATION_END}"
    rf"|(?P<route>{ROUTE}){_ABBREVIATION_END}|(?P<duration>{DURATION}))"
    r"|(?:(?<=[a-z]x)|(?<=\bx))\d{1,3} ?(?:days?|d|w(?:ee)?ks?|w|天|周|/7|/52)(?![a-z\d]))"
)
_THEN = rf"(?:,? and(?: then)?|,? followed by) (?=(?:{either('ceilings')})?$)"
# Between a drug and a part, or two parts, stand a few words that start no other statement.
# Each repeat is possessive and bounded, so that a long list costs no more than its length.
_BETWEEN_PARTS = re.compile(
    rf"(?: ?\([^()]{{1,24}}\))?(?:{_THEN}|[ \"():*×/®-]|d[\d,d-]{{1,7}}|{either('meals')}"
    rf"|\n(?:{either('directions')}|.{{0,2}}\d\d?[剂付])|{zh('dose_changes')}|(?:(?!{zh('order_enders')}){HAN}){{1,5}}+(?!{HAN})"
    rf"|(?!{en('order_enders')}\b)[a-z]++\b){{0,14}}+"
    rf"(?:[,、] ?(?:{either('meals')}|{either('order_continuers')}|{either('ceilings')}"
    rf"|{either('actions', 'change')}|[ :])*+)?"
)
# Before a part that the model found too, more may stand.
_BEFORE_HINT = re.compile(rf"(?:(?!{FULL_STOP})[ -~]){{0,40}}|(?:(?!{FULL_STOP}).){{0,16}}")
_NEXT_STEP = re.compile(rf"{either('next_steps')}|{either('ceilings')}")
# In 隔日换药, the frequency is not the drug's.
_OTHER_ROUTINE = re.compile(
    rf"[日天周月时](?![服用各分给予睡餐饭早晚清共连一两半]|{ROUTE}|{zh('ceilings')}){HAN}"
)
_STEP = re.compile(r"(?:递[增减]|[增减加]量?|\bby )$")
_ALL_OF_THEM = re.compile(r",?(?:均|都| both| each| all)(?:[服予]| )?")
_NUMERAL = re.compile(r"[\d一二两三四五六七八九十半]")
# What a drug is dissolved in is not its dose.
_SOLVENT = re.compile(
    rf" ?(?:\+|{either('dissolved_in')}) ?(?:[\d.]{{1,4}}%)? ?"
    rf"{either('solvents')}{zh('solutions')}? ?\d{{1,4}} ?(?:ml|毫升)中?"
)
_PACK = re.compile(rf" ?[*×x] ?(?:[7-9]|\d{{2,3}}) ?{either('pack_units')}")
_PER_FORM = re.compile(rf"/{zh('forms')}$")
_COUNTED_FORM = re.compile(rf"(?:{zh('forms')}半?|{en('forms')})(?:/次)?$")
_STRENGTH_NOUN = re.compile(rf"{either('strength_nouns')}[ :]*$")
_CEILING = re.compile(
    rf"(?<![a-z]){either('ceilings')}(?: of|[ :]|{zh('days')}|{zh('dose_prefixes')})*$"
)
_CEILING_START = re.compile(zh("ceilings"))
_DAY_AND_CEILING = re.compile(rf"{zh('days')}{zh('ceilings')}?")
_PER_DAY = re.compile(rf" {en('days')}\b")
_PURPOSE = re.compile(r"(?: ?| (?:for|prn) )")
_BEFORE_POINT_IN_TIME = re.compile(
    rf"(?:\b(?:{en('not_before_duration')}|of)|{zh('not_before_duration')}) ?$"
)
_BEFORE_LENGTH = re.compile(rf"{en('duration_nouns')} of ?$")
_BEFORE_DRUG = re.compile(rf"[ \"(:]*(?:{en('order_nouns')} )?(?:of |with |的|药物)?[ \"]*")
# A quick test of whether the text before a drug can be the end of a part.
_MAY_END_PART = re.compile(r"[\d服注滴推点入用化射涂敷]|[a-z%] $")
_FROM = re.compile(rf"(?:(?<![a-z]){en('old_dose_openers')} |{zh('old_dose_openers')})$")
_DOSE_CHANGE = re.compile(
    rf" (?:{either('actions', 'change')} )?to | ?(?:->|→) ?|{zh('dose_changes')}"
)
_TO = re.compile(" to |[至到]")
_COMMA = re.compile(r"[,、]")
_BETWEEN_DRUGS = re.compile(rf"[\" )]*(?:[、+]|{zh('drug_conjunctions')})[\" ]*")
_RESPECTIVELY = re.compile(rf",?[^,。;\n]{{0,4}}分别|(?:(?!{FULL_STOP}).){{0,90}}respectively")
_EACH = re.compile(r"各|(?:(?![,.;]).){1,16} each\b(?! [a-z])")
_DECOCTION = re.compile(zh("decoctions"))
_BETWEEN_HERBS = re.compile(rf"(?:[ ,、;()\n]|{zh('herb_preparations')})*")


def link_order(links: Links, index: int) -> None:
    """Links a drug to the parts of its order, on both sides of it."""
    if links.is_listed(index) and _pair_with_list(links, index):
        return
    if parts := _assign_roles(
        links, index, _parts_before(links, index) + _parts_after(links, index)
    ):
        links.by_mention[index] = parts
        links.claimed = max(links.claimed, parts[-1].end)
        if _EACH.match(links.text, links.ends[index]):  # 黄芪、党参各15g
            links.by_mention.update(dict.fromkeys(links.unlinked_list_ending_at(index), parts))
        if _DECOCTION.search(links.text, links.ends[index], parts[-1].end):
            _share_decoction(links, index)
        _share_what_all_have(links, index)
    _share_route(links, index)


def _find_parts(links: Links, position: int, limit: int) -> Iterator[tuple[Link, bool]]:
    """Yields the parts in a range, each with whether the model found it."""
    while position < limit:
        # In a slice, a part can start in the middle of a word, as in 60mgpobid.
        found = ORDER_PART.search(links.text[position:limit])
        start, end = (position + found.start(), position + found.end()) if found else (limit, limit)
        for hint in links.hints_between(position, start, _KINDS):
            if hint.end <= start:
                yield hint.to_link(), True
                position = hint.end
        if not found:
            return
        part = Link(start, end, found.lastgroup or "duration")
        hint_over = links.hint_over(start, end)
        if hint_over and hint_over.start >= position:
            part = _reconcile(links.text, part, hint_over)
        if part.kind in _KINDS:
            yield part, hint_over is not None and hint_over.kind == part.kind
        position = max(part.end, position + 1)


def _reconcile(text: str, part: Link, hint: Hint) -> Link:
    """Chooses between a pattern's match and the model's span. The pattern knows its edges best."""
    if hint.kind == part.kind:
        extra = text[hint.start : part.start] + text[part.end : hint.end]
        is_cut_short = _NUMERAL.search(extra) and not ORDER_PART.search(extra)
        return hint.to_link() if is_cut_short else part
    is_narrower = part.kind == "dose" and hint.kind in ("strength", "max_dose")
    is_other = hint.kind == "max_dose" or (
        part.kind == "duration" and hint.kind in (*_KINDS, "time")
    )
    return hint.to_link() if hint.score >= _SURE and (is_narrower or is_other) else part


def _parts_before(links: Links, index: int) -> list[Link]:
    """Returns the parts in 口服X, "IV X" and "a 7-day course of X"."""
    text, position = links.text, links.starts[index]
    floor = links.free_start(index, _REACH_BEFORE)
    parts: list[Link] = []
    if floor < position and _MAY_END_PART.search(text, max(floor, position - 4), position):
        for part, _ in reversed(list(_find_parts(links, floor, position))):
            gap = text[part.end : position]
            if not _BEFORE_DRUG.fullmatch(gap) or (part.kind == "duration" and "of" not in gap):
                break
            parts.insert(0, part)
            position = part.start
    return parts


def _parts_after(links: Links, index: int) -> list[Link]:
    """Returns the parts that follow a drug, and those past its solvent or its purpose."""
    text, position = links.text, links.ends[index]
    parts: list[Link] = []
    later = links.next_index(index + 1)
    for is_past_purpose in (False, True):
        next_start = len(text) if later is None else links.starts[later]
        run, position = _read_parts(links, position, next_start, parts)
        doses = (part.start for part in run if part.kind == "dose")
        if is_past_purpose and any(not _CEILING.search(text, at - 16, at) for at in doses):
            break
        parts += run
        if parts and (solvent := _SOLVENT.match(text, position)):
            position = solvent.end()
            later = links.next_index(links.first_from(position))
        elif later is not None and _is_purpose(links, later, position, bool(parts)):
            position, later = links.ends[later], links.next_index(later + 1)
        else:
            break
    return parts


def _read_parts(
    links: Links, position: int, next_start: int, earlier: list[Link]
) -> tuple[list[Link], int]:
    """Returns the run of parts from `position` to the next mention, and where it ends."""
    text, start = links.text, position
    parts: list[Link] = []
    first_after_comma = None
    for part, is_hinted in _find_parts(links, position, min(next_start, position + REACH)):
        if part.start < position:
            continue
        gap = text[position : part.start]
        is_trusted = is_hinted and not earlier and _may_lead_to(part, gap, parts)
        if len(parts) == _MOST_PARTS or (parts and _SOLVENT.match(text, position)):
            break
        if gap.strip(" ") and not _BETWEEN_PARTS.fullmatch(gap) and not is_trusted:
            break
        if part.kind == "duration" and _is_not_of_drug(gap, text[part.end : part.end + 4]):
            break
        if part.kind == "frequency" and not is_hinted and _OTHER_ROUTINE.match(text, part.end - 1):
            break
        if _COMMA.search(gap) or " and " in gap or " with " in gap:
            first_after_comma = len(parts)
        if part.kind == "duration" and text.startswith("over ", part.start) and "for" not in gap:
            part = part._replace(start=part.start + len("over "))  # infused over 2 hours
        pack = _PACK.match(text, part.end) if part.kind in ("dose", "strength") else None
        parts.append(Link(part.start, pack.end(), "strength") if pack else part)
        position = parts[-1].end
    # In "aspirin, IV heparin", what comes after the comma belongs to the next drug.
    if first_after_comma is not None and next_start < len(text):
        has_duration = any(part.kind == "duration" for part in parts[first_after_comma:])
        leads_on = _BEFORE_DRUG.fullmatch(text, position, next_start)
        if leads_on and not has_duration and links.kind_at(next_start) is not Kind.PROCEDURE:
            del parts[first_after_comma:]
    return parts, parts[-1].end if parts else start


def _is_purpose(links: Links, index: int, position: int, has_parts: bool) -> bool:
    """Whether a mention only says what the drug is for: X抗感染5天, "X prn for pain, max 4 g"."""
    if not (gap := _PURPOSE.fullmatch(links.text, position, links.starts[index])):
        return False
    if links.kinds[index] in FINDINGS:
        return has_parts and links.text.endswith(("for ", "prn "), 0, gap.end())
    return links.kinds[index] is Kind.PROCEDURE and not links.text[gap.end()].isascii()


def _may_lead_to(part: Link, gap: str, earlier: list[Link]) -> bool:
    """Whether any words may stand before a part. Before a second dose, they must name a step."""
    is_second_dose = part.kind == "dose" and any(each.kind == "dose" for each in earlier)
    return bool(_BEFORE_HINT.fullmatch(gap) and (not is_second_dose or _NEXT_STEP.search(gap)))


def _is_not_of_drug(gap: str, after: str) -> bool:
    """Whether a length of time says when, as in "in 2 weeks", or is "5 days of" something else."""
    if after == " of " and not gap.endswith(("for ", "complete ")):
        return True
    return bool(_BEFORE_POINT_IN_TIME.search(gap)) and not _BEFORE_LENGTH.search(gap)


def _assign_roles(links: Links, index: int, parts: list[Link]) -> list[Link]:
    """Tells strengths and ceilings from doses, and leaves out an order that was replaced."""
    text = links.text
    kept: list[Link] = []
    # Where in `kept` the order after 由 or "from" begins.
    old = None
    for part in parts:
        floor = kept[-1].end if kept else 0
        if part.start < floor:
            continue
        floor = max(floor, links.ends[index] if part.start >= links.ends[index] else part.start - 8)
        gap = text[max(floor, 0) : part.start]
        if part.kind in ("dose", "max_dose"):
            if _STEP.search(gap):  # 每周递减5mg is no dose, and 每周 no frequency
                return kept[:-1] if kept and kept[-1].kind == "frequency" and len(gap) < 3 else kept
            part = _refine_dose(text, part, gap, kept)
        alike = [number for number, each in enumerate(kept) if each.kind == part.kind]
        if gap and part.kind in ("dose", "frequency") and _FROM.search(gap):
            if alike:  # to 50 mg from 25 mg
                return kept
            old = len(kept)
            if to := _TO.search(text, part.start, part.end):  # from 20 to 26 units
                part, old = part._replace(start=to.end()), None
        elif alike and old is not None:
            kept, old = kept[:old], None
        elif alike and kept[-1].kind != "duration" and _DOSE_CHANGE.fullmatch(gap):
            del kept[alike[-1] :]
        elif alike and part.kind == "dose" and _is_count_of(text, part, kept[alike[-1]]):
            kept[alike[-1]] = kept[alike[-1]]._replace(kind="strength")
        elif alike and kept[-1].end <= links.starts[index] and _is_count_of(text, kept[-1], part):
            part = part._replace(kind="strength")  # two tablets of X 500 mg
        if kept and part.start < kept[-1].end:
            kept.pop()
        kept.append(part)
    return kept


def _refine_dose(text: str, dose: Link, gap: str, earlier: list[Link]) -> Link:
    """Returns a dose as the strength or the ceiling that the words around it make it."""
    if _PER_FORM.search(text, dose.start, dose.end) or _STRENGTH_NOUN.search(gap):
        return dose._replace(kind="strength")
    per_day = _PER_DAY.match(text, dose.end)
    is_bounded = text.startswith("up to", dose.start) and (per_day or earlier)
    is_named = _CEILING.search(gap) or _CEILING_START.match(text, dose.start)
    if dose.kind == "dose" and not (is_bounded or is_named):
        return dose
    # The 每日 of 每日最多8片 is part of the ceiling.
    is_daily = earlier and _DAY_AND_CEILING.fullmatch(text, earlier[-1].start, dose.start)
    start = earlier[-1].start if is_daily else dose.start
    return Link(start, per_day.end() if per_day else dose.end, "max_dose")


def _is_count_of(text: str, count: Link, dose: Link) -> bool:
    """Whether one dose counts tablets of the strength before it: "10 mg, take 2 tablets"."""
    if dose.kind != "dose" or _COUNTED_FORM.search(text, dose.start, dose.end):
        return False
    if text[count.start - 1] == "(":
        return False
    return _COUNTED_FORM.search(text, count.start, count.end) is not None


def _pair_with_list(links: Links, index: int) -> bool:
    """Pairs a list of drugs with their parts, if 分别 or "respectively" says so.

    If the numbers of drugs and of parts differ, none is linked.
    """
    end, limit = links.ends[index], links.next_start(index)
    if not _RESPECTIVELY.match(links.text, end, limit):
        return False
    parts = [part for part, _ in _find_parts(links, end, links.sentence_end(end, limit))]
    listed = links.list_ending_at(index, over_commas=True)
    drugs = list(takewhile(lambda drug: not _part_of(links, drug, "dose"), listed))[::-1]
    for kind in _KINDS:
        alike = [part for part in parts if part.kind == kind]
        alike *= len(drugs) if len(alike) == 1 and kind != "dose" else 1
        if len(alike) == len(drugs):
            for drug, part in zip(drugs, alike, strict=True):
                links.add(drug, part)
    return True


def _share_decoction(links: Links, last: int) -> None:
    """Gives every herb of a prescription the directions that follow the last: 日一剂，水煎服."""
    directions = [part for part in links.by_mention[last] if part.kind in _DIRECTIONS]
    for herb in range(last - 1, max(last - _MOST_HERBS, -1), -1):
        kinds = [part.kind for part in links.by_mention.get(herb, ())]
        if kinds != ["dose"]:
            return
        if not _BETWEEN_HERBS.fullmatch(links.text, links.end_of(herb), links.starts[herb + 1]):
            return
        links.by_mention[herb] = links.by_mention[herb] + directions


def _share_what_all_have(links: Links, last: int) -> None:
    """Gives each drug of a list the directions after 均 or "both": "X 5 mg and Y 1 g, both daily"."""
    parts = links.by_mention[last]
    ends = [links.ends[last], *(part.end for part in parts)]
    gaps = (links.text[end : part.start] for end, part in zip(ends, parts, strict=False))
    first = next(
        (number for number, gap in enumerate(gaps) if gap and _ALL_OF_THEM.fullmatch(gap)), None
    )
    for earlier in range(last - 1, max(last - LONGEST_LIST, -1), -1) if first is not None else ():
        gap = links.text[links.end_of(earlier) : links.starts[earlier + 1]]
        if links.kinds[earlier] is not Kind.DRUG or not (
            gap == " and " or _BETWEEN_DRUGS.fullmatch(gap)
        ):
            return
        for part in parts[first:]:
            if not _part_of(links, earlier, part.kind):
                links.add(earlier, part)


def _share_route(links: Links, index: int) -> None:
    """Shares a route that is named once for a list of drugs: 口服X、Y, or X+Y静滴."""
    own = _part_of(links, index, "route")
    for earlier in range(index - 1, max(index - LONGEST_LIST, -1), -1):
        if not _BETWEEN_DRUGS.fullmatch(
            links.text, links.end_of(earlier), links.starts[earlier + 1]
        ):
            return
        theirs = _part_of(links, earlier, "route")
        if theirs and not own and theirs.start < links.starts[earlier]:
            links.by_mention[index] = [theirs, *links.by_mention.get(index, [])]
        if theirs or not own or links.kinds[earlier] is not links.kinds[index]:
            return
        if own.start < links.starts[index]:
            return
        links.add(earlier, own)


def _part_of(links: Links, index: int, kind: str) -> Link | None:
    return next((part for part in links.by_mention.get(index, ()) if part.kind == kind), None)
