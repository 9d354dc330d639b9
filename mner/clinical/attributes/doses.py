"""Tells a drug's dose from its strength, its ceiling, and a dose that was replaced."""

from mner.clinical.word_patterns import either, en, zh
from mner.doc import Link
from mner.patterns import lazy_pattern

CEILING = lazy_pattern(
    rf"(?<![a-z]){either('ceilings')}(?: of|[ :]|{zh('days')}|{zh('dose_prefixes')})*$"
)
_CEILING_START = lazy_pattern(rf"{zh('ceilings')}|(?P<bound>up to)")
_DAY_AND_CEILING = lazy_pattern(rf"{zh('days')}{zh('ceilings')}?")
_PER_DAY = lazy_pattern(rf" {en('days')}\b")
_PER_FORM = lazy_pattern(rf"/{zh('forms')}$")
_COUNTED_FORM = lazy_pattern(rf"(?:{zh('forms')}半?|{en('forms')})(?:/次)?$")
_FORM = lazy_pattern(en("forms"))
# Between a strength and the dose: "5 mg tablet - 10 mg".
_FORM_AND_DOSE = lazy_pattern(rf" (?:oral )?{en('forms')}[ ,:;(-]+(?:(?:take|give|dose|sig)[ :]+)*")
_STRENGTH_NOUN = lazy_pattern(rf"{either('strength_nouns')}[ :]*$")
# After these, a number is the size of a step: 每周递减5mg.
_STEP = lazy_pattern(r"(?:递[增减]|[增减加]量?|\bby )$")
_FROM = lazy_pattern(rf"(?:(?<![a-z]){en('old_dose_openers')} |{zh('old_dose_openers')})$")
_CHANGE = lazy_pattern(
    rf" (?:{either('actions', 'change')} )?to | ?(?:->|→) ?|{zh('dose_changes')}"
)
_TO = lazy_pattern(" to |[至到]")
# In characters, how far before a part that precedes its drug its own words may start.
_REACH = 8


def assign_roles(text: str, drug_end: int, parts: list[Link]) -> list[Link]:
    """Returns a drug's parts with their true kinds, and without an order that was replaced."""
    kept: list[Link] = []
    # Where in `kept` the order after 由 or "from" begins.
    old = None
    for part in parts:
        floor = drug_end if part.start >= drug_end else max(part.start - _REACH, 0)
        if (kept and part.start < kept[-1].end) or _FORM.fullmatch(text, part.start, part.end):
            continue
        gap = text[max(floor, kept[-1].end if kept else 0) : part.start]
        if part.kind in ("dose", "max_dose"):
            if gap and _STEP.search(gap):
                is_pace = kept and kept[-1].kind == "frequency" and len(gap) < len("递减") + 1
                return kept[:-1] if is_pace else kept
            part = _refine(text, part, gap, kept)
        alike = [number for number, each in enumerate(kept) if each.kind == part.kind]
        if gap and part.kind in ("dose", "frequency") and _FROM.search(gap):
            if alike:  # to 50 mg from 25 mg
                return kept
            old = len(kept)
            if to := _TO.search(text, part.start, part.end):  # from 20 to 26 units
                part, old = part._replace(start=to.end()), None
        elif alike and old is not None:
            kept, old = kept[:old], None
        elif alike and kept[-1].kind != "duration" and _CHANGE.fullmatch(gap):
            del kept[alike[-1] :]
        elif alike and _is_strength_of(text, kept[alike[-1]], part):
            kept[alike[-1]] = kept[alike[-1]]._replace(kind="strength")
        elif alike and kept[-1].end < drug_end and _is_count_of(text, kept[-1], part):
            part = part._replace(kind="strength")  # two tablets of X 500 mg
        if kept and part.start < kept[-1].end:
            kept.pop()
        kept.append(part)
    return kept


def _refine(text: str, dose: Link, gap: str, earlier: list[Link]) -> Link:
    """Returns a dose as the strength or the ceiling that the words around it make it."""
    if _PER_FORM.search(text, dose.start, dose.end) or (gap and _STRENGTH_NOUN.search(gap)):
        return dose._replace(kind="strength")
    opening = _CEILING_START.match(text, dose.start)
    if dose.kind == "dose" and not opening and not (gap and CEILING.search(gap)):
        return dose
    per_day = _PER_DAY.match(text, dose.end)
    if opening and opening["bound"] and not (per_day or earlier):
        return dose
    # The 每日 of 每日最多8片 is part of the ceiling.
    is_daily = earlier and _DAY_AND_CEILING.fullmatch(text, earlier[-1].start, dose.start)
    start = earlier[-1].start if is_daily else dose.start
    return Link(start, per_day.end() if per_day else dose.end, "max_dose")


def _is_strength_of(text: str, first: Link, dose: Link) -> bool:
    """Whether the first of two doses is that of one tablet."""
    is_of_form = dose.kind == "dose" and _FORM_AND_DOSE.fullmatch(text, first.end, dose.start)
    return bool(is_of_form) or _is_count_of(text, dose, first)


def _is_count_of(text: str, count: Link, dose: Link) -> bool:
    """Whether one dose counts tablets of the other's strength: "10 mg, take 2 tablets"."""
    if not count.kind == dose.kind == "dose" or text[count.start - 1] == "(":
        return False
    is_counted = _COUNTED_FORM.search(text, count.start, count.end) is not None
    return is_counted and not _COUNTED_FORM.search(text, dose.start, dose.end)
