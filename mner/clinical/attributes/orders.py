"""Links a drug to its order: the dose, strength, ceiling, frequency, route and duration."""

from mner.clinical.attributes.doses import CEILING, assign_roles
from mner.clinical.attributes.links import REACH, Links
from mner.clinical.attributes.parts import find_parts
from mner.clinical.attributes.patterns import FULL_STOP, ROUTE
from mner.clinical.attributes.sharing import pair_with_list, share_route, share_with_list
from mner.clinical.characters import HAN
from mner.clinical.rules import FINDINGS
from mner.clinical.word_patterns import either, en, words_of, zh
from mner.doc import Link
from mner.patterns import lazy_pattern
from mner.records import Kind

_MOST_PARTS = 16
_REACH_BEFORE = 36
_DAILY = ("/日", "/天")

# Between a drug and a part, or two parts, stand a few words that start no other statement.
# Each repeat is possessive and bounded, so that a long list costs no more than its length.
_THEN = r"(?:,? and(?: then)?|,? followed by) $"
_NEXT_LINE = rf"\n(?:{either('directions')}|.{{0,2}}\d\d?[剂付])"
_NEXT_CELL = r" ?\|[ |/—–-]{0,12}+"
_FEW_WORDS = (
    rf"(?:(?!{zh('order_enders')}){HAN}){{1,5}}+(?!{HAN})|(?!{en('order_enders')}\b)[a-z]++\b"
)
_AFTER_COMMA = (
    rf"{either('meals')}|{either('order_continuers')}|{either('ceilings')}|[ :]"
    rf"|(?:[\d一二两三四半]{{1,2}}个?[天日周月]后|随?后|再)?{either('actions', 'change')}"
)
_BETWEEN_PARTS = lazy_pattern(
    rf"(?: ?\([^()]{{1,24}}\))?{_NEXT_CELL}|"
    rf"(?: ?\([^()]{{1,24}}\))?(?:{_THEN}|[ \"():*×/®-]|d[\d,d-]{{1,7}}|→|>|{either('meals')}"
    rf"|{_NEXT_LINE}|{zh('dose_changes')}|{_FEW_WORDS}){{0,14}}+(?:[,、] ?(?:{_AFTER_COMMA})*+)?"
)
# Before a part that the model found too, more may stand.
_BEFORE_HINT = lazy_pattern(rf"(?:(?!{FULL_STOP})[ -~]){{0,40}}|(?:(?!{FULL_STOP}).){{0,16}}")
_NEXT_STEP = lazy_pattern(rf"{either('next_steps')}|{either('ceilings')}")
_PAUSE = lazy_pattern(r"[,、|]| and | with ")
# In 隔日换药, the frequency is not the drug's.
_OTHER_ROUTINE = lazy_pattern(
    rf"[日天周月时](?!{zh('after_frequency')}|{ROUTE}|{zh('ceilings')}){HAN}"
)
# What a drug is dissolved in is not its dose.
_SOLVENT = lazy_pattern(
    rf" ?(?:\+|{either('dissolved_in')}) ?(?:[\d.]{{1,4}}%)? ?"
    rf"{either('solvents')}{zh('solutions')}? ?\d{{1,4}} ?(?:ml|毫升)中?"
)
_PACK = lazy_pattern(rf" ?[*×x] ?(?:[7-9]|\d{{2,3}}) ?{either('pack_units')}")
_BEFORE_POINT_IN_TIME = lazy_pattern(
    rf"(?:\b(?:{en('not_before_duration')}|of)|{zh('not_before_duration')}) ?$"
)
_BEFORE_LENGTH = lazy_pattern(rf"{en('duration_nouns')} of ?$")
_BEFORE_DRUG = lazy_pattern(
    rf"[ \"(:]*(?:{en('order_nouns')} )?(?:of |with |的|药物|[服吃]|服?用)?[ \"]*"
)
# A quick test of whether the text before a drug can be the end of a part.
_MAY_END_PART = lazy_pattern(r"[\d服吃注滴推点入用化射涂敷饲肛]|[a-z%] $")
_NO_PART = tuple(f" {word} " for word in words_of("never_end_part"))


def link_order(links: Links, index: int) -> None:
    """Links a drug to the parts of its order, on both sides of it."""
    if pair_with_list(links, index):
        return
    parts = _parts_before(links, index) + _parts_after(links, index)
    if parts := assign_roles(links.text, links.ends[index], parts):
        links.by_mention[index] = parts + _period_of_dose(links.text, parts)
        links.claimed = max(links.claimed, parts[-1].end)
        share_with_list(links, index)
    share_route(links, index)


def _period_of_dose(text: str, parts: list[Link]) -> list[Link]:
    """Returns the /日 of 50ug/日 as the frequency, if the order has no other."""
    doses = [part for part in parts if part.kind in ("dose", "frequency")]
    if len(doses) == 1 and doses[0].kind == "dose" and text.endswith(_DAILY, 0, doses[0].end):
        return [Link(text.rindex("/", 0, doses[0].end), doses[0].end, "frequency")]
    return []


def _parts_before(links: Links, index: int) -> list[Link]:
    """Returns the parts in 口服X, "IV X" and "a 7-day course of X"."""
    text, position = links.text, links.starts[index]
    floor = links.free_start(index, _REACH_BEFORE)
    parts: list[Link] = []
    may_end_part = _MAY_END_PART.search(text, max(floor, position - 4), position)
    if floor < position and may_end_part and not text.endswith(_NO_PART, 0, position):
        for part, _ in reversed(list(find_parts(links, floor, position))):
            gap = text[part.end : position]
            if not _BEFORE_DRUG.fullmatch(gap) or (part.kind == "duration" and "of" not in gap):
                break
            parts.insert(0, part)
            position = part.start
    return parts


def _parts_after(links: Links, index: int) -> list[Link]:
    """Returns the parts that follow a drug, and those past its solvent or its purpose."""
    text, end = links.text, links.ends[index]
    parts = _read_run(links, end, links.next_start(index), trusts_model=True)
    position = parts[-1].end if parts else end
    if parts and (solvent := _SOLVENT.match(text, position)):
        position = solvent.end()
    elif (purpose := _find_purpose(links, index, position)) is not None:
        position = links.ends[purpose]
    else:
        return parts
    later = links.next_index(links.first_from(position))
    run = _read_run(links, position, len(text) if later is None else links.starts[later])
    doses = (part.start for part in run if part.kind == "dose")
    return parts + run if all(CEILING.search(text, position, each) for each in doses) else parts


def _read_run(links: Links, position: int, limit: int, trusts_model: bool = False) -> list[Link]:
    """Returns the run of parts from `position` on. `limit` is where the next mention starts."""
    text = links.text
    parts: list[Link] = []
    first_after_pause = None
    for part, is_hinted in find_parts(links, position, min(limit, position + REACH)):
        if part.start < position:
            continue
        gap = text[position : part.start]
        if gap.strip(" "):
            is_trusted = is_hinted and trusts_model and _may_lead_to(part, gap, parts)
            if not (is_trusted or _BETWEEN_PARTS.fullmatch(gap)):
                break
            if parts and _SOLVENT.match(text, position):
                break
            if _PAUSE.search(gap):
                first_after_pause = len(parts)
        if len(parts) == _MOST_PARTS or not (fitted := _fit(text, part, gap, is_hinted)):
            break
        parts.append(fitted)
        position = fitted.end
    # In "aspirin, IV heparin", what comes after the comma belongs to the next drug.
    if first_after_pause is not None and links.kind_at(limit) not in (None, Kind.PROCEDURE):
        has_duration = any(part.kind == "duration" for part in parts[first_after_pause:])
        if not has_duration and _BEFORE_DRUG.fullmatch(text, position, limit):
            del parts[first_after_pause:]
    return parts


def _may_lead_to(part: Link, gap: str, earlier: list[Link]) -> bool:
    """Whether any words may stand before a part. Before a second dose, they must name a step."""
    is_second_dose = part.kind == "dose" and any(each.kind == "dose" for each in earlier)
    return bool(_BEFORE_HINT.fullmatch(gap) and (not is_second_dose or _NEXT_STEP.search(gap)))


def _fit(text: str, part: Link, gap: str, is_hinted: bool) -> Link | None:
    """Returns a part as the words beside it make it, or `None` if they show it is not a drug's."""
    if part.kind == "frequency":
        return None if not is_hinted and _OTHER_ROUTINE.match(text, part.end - 1) else part
    if part.kind in ("dose", "strength") and (pack := _PACK.match(text, part.end)):
        return Link(part.start, pack.end(), "strength")
    if part.kind != "duration":
        return part
    # "In 2 weeks" says when, and "5 days of cough" is another's.
    is_when = _BEFORE_POINT_IN_TIME.search(gap) and not _BEFORE_LENGTH.search(gap)
    if is_when or (text.startswith(" of ", part.end) and "for" not in gap):
        return None
    is_infusion = text.startswith("over ", part.start) and "for" not in gap
    return part._replace(start=part.start + len("over ")) if is_infusion else part


def _find_purpose(links: Links, index: int, position: int) -> int | None:
    """Returns a mention that says what a drug is for: X抗感染5天, "X 1 g for pain, max 4 g"."""
    later = links.next_index(index + 1)
    if later is None:
        return None
    gap = links.text[position : links.starts[later]]
    if links.kinds[later] in FINDINGS:
        return later if position > links.ends[index] and gap in (" for ", " prn ") else None
    is_aim = links.kinds[later] is Kind.PROCEDURE and gap in ("", " ")
    return later if is_aim and not links.text[links.starts[later]].isascii() else None
