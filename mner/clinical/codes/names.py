"""Parses a name into units, and decides whether a mention is surely a case of a name."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mner.clinical.codes.lexicon import DENIED, LACKING, Role, standard_lexicon
from mner.clinical.codes.spelling import fold_text, spelling
from mner.clinical.codes.systems import FINDINGS
from mner.patterns import lazy_pattern
from mner.records import Kind

# Either of two names for one thing may lack these.
SLIGHT = frozenset({Role.LINK, Role.DEFAULT, Role.SUFFIX})
_OF_FINDINGS = frozenset({Role.SIDE, Role.ACUITY, Role.STAGE, Role.DETAIL})
_OF_OPERATIONS = _OF_FINDINGS | {Role.APPROACH, Role.MEANS}
# What a mention may say beyond a name, and still be a case of it.
DETAILS = _OF_OPERATIONS | {Role.FORM}
_DETAILS_BY_KIND = {
    Kind.DISEASE: _OF_FINDINGS,
    Kind.SYMPTOM: _OF_FINDINGS,
    Kind.PROCEDURE: _OF_OPERATIONS,
    Kind.DRUG: frozenset({Role.FORM}),
    Kind.ALLERGEN: frozenset({Role.FORM}),
    Kind.UNKNOWN: _OF_FINDINGS | {Role.FORM},
}
_LEFT_AND_RIGHT = {("左", "右"): "双侧", ("left", "right"): "bilateral"}
_ONE_SIDE = frozenset({"单侧", "unilateral"})
_OPEN = frozenset({"开放", "经腹", "open"})
_SPECIAL = frozenset({Role.NEGATION, Role.FILLER, Role.UNSPECIFIED, Role.WITHOUT})
_DIRECTIONS = frozenset({"向", "to"})
_AND_OR = frozenset({"和", "或", "and", "or"})
_COMBINING = frozenset({"伴", "引起", "with", "due to"})
# 糖尿 is not 糖尿病, but 骨质疏松 is 骨质疏松症.
_SHORTEST_WITHOUT_SUFFIX = 3

_ASIDE = lazy_pattern(r"\([^()]*\)|\[[^\[\]]*\]|【[^【】]*】")
_OPENING_BRACKET = lazy_pattern(r"[(（\[［【]")
_RESTATED_STAGE = lazy_pattern(r"stage \d\w? \([a-z]+\)")
_HEADS = frozenset({Role.LESION, Role.HISTOLOGY, Role.SUFFIX, Role.ACTION})
# An aside with one of these tells two codes apart, and is no other wording.
_DISTINCTIONS = frozenset({Role.NUMBER, Role.SIDE, Role.STAGE})


class Name(NamedTuple):
    """A mention, or a name in a table.

    Attributes:
        units: In their order, and each only once.
        is_unspecified: Whether it says so, as 未特指的肾衰竭 does.
    """

    units: tuple[str, ...]
    is_unspecified: bool = False


def parse_name(text: str) -> Name:
    """Returns the units of a text. Fillers are dropped, and a denial is joined to its unit."""
    lexicon = standard_lexicon()
    find_role = lexicon.role
    units: dict[str, None] = {}
    is_unspecified, mark = False, ""
    for unit in lexicon.cut(fold_text(text)):
        role = find_role(unit)
        if role not in _SPECIAL and not mark:
            units[unit] = None
        elif role is Role.WITHOUT:
            mark = LACKING
        elif role >= Role.FILLER:
            is_unspecified |= role is Role.UNSPECIFIED
        elif role is Role.NEGATION:
            mark = mark or DENIED
        elif role is Role.LINK and unit not in _AND_OR:
            units[unit], mark = None, ""
        else:
            units[mark + unit] = None
            mark = "" if mark == DENIED else mark
    for part in units.keys() & lexicon.containers.keys():
        for container in lexicon.containers[part]:
            if container in units and not _is_listed(container, list(units)):
                del units[container]
    for (left, right), both in _LEFT_AND_RIGHT.items():
        if left in units and right in units and _DIRECTIONS.isdisjoint(units):
            units = {both if unit in (left, right) else unit: None for unit in units}
    return Name(tuple(map(sys.intern, units)), is_unspecified)


def _is_listed(unit: str, units: list[str]) -> bool:
    """Whether "and" or "or" stands beside the unit, as in 眼和眼睑."""
    place = units.index(unit)
    return not _AND_OR.isdisjoint(units[max(0, place - 1) : place + 2])


def remove_asides(text: str) -> str:
    """Returns the folded text without what stands in brackets of any shape."""
    return _ASIDE.sub(" ", fold_text(text))


def find_aliases(name: str) -> Iterator[str]:
    """Yields the shorter wordings of a name, such as 烟酸缺乏 and 糙皮病 for 烟酸缺乏[糙皮病].

    In ICD, square brackets hold another wording, and round ones hold words that may be left out.
    """
    if not _OPENING_BRACKET.search(name):
        return
    role, folded = standard_lexicon().role, fold_text(name)
    asides = _ASIDE.findall(folded)
    inside = [parse_name(aside) for aside in asides]
    # ICD-10-CM repeats a stage in words, as in "stage 4 (severe)".
    distinctions = _DISTINCTIONS - {Role.STAGE} if _RESTATED_STAGE.search(folded) else _DISTINCTIONS
    if not asides or any(role(unit) in distinctions for each in inside for unit in each.units):
        return
    yield (bare := remove_asides(folded))
    if len(asides) == 1 and folded.endswith(asides[0]) and _is_other_name(asides[0], bare):
        yield asides[0][1:-1]


def _is_other_name(aside: str, bare: str) -> bool:
    """Whether a last aside stands for the whole name. In 接触人类免疫缺陷病毒[HIV], it does not."""
    other = aside[1:-1]
    if bare.isascii():
        return len(other) > 2 and other == "".join(word[0] for word in spelling(bare).split())
    units = parse_name(bare if other.isascii() else other).units
    ends_in_head = bool(units) and standard_lexicon().role(units[-1]) in _HEADS
    return aside[0] != "(" and len(other) > 1 and ends_in_head


def is_operation(name: Name) -> bool:
    """Whether the name has an action in it."""
    return Role.ACTION in map(standard_lexicon().role, name.units)


def is_rewording(one: Name, other: Name) -> bool:
    """Whether two names differ only in slight units, if at all."""
    return list_units(one) == list_units(other)


def list_units(name: Name) -> set[str]:
    """Returns the units that are not slight."""
    role = standard_lexicon().role
    return {unit for unit in name.units if role(unit) not in SLIGHT}


def list_content(name: Name) -> set[str]:
    """Returns the units that are neither slight nor details."""
    role = standard_lexicon().role
    return {unit for unit in name.units if role(unit) not in DETAILS and role(unit) not in SLIGHT}


def list_covered(mention: Name, name: Name) -> set[str]:
    """Returns the mention's units that the name has, itself or as what they imply."""
    lexicon, in_operation = standard_lexicon(), is_operation(mention)
    return {
        unit
        for unit in mention.units
        if unit in name.units
        or any(each.unit in name.units for each in lexicon.implications(unit, in_operation))
    }


def is_case_of(mention: Name, name: Name, kind: Kind) -> bool:
    """Whether the mention says all that the name says, and beyond that only details.

    Names that look alike are often different things, as 甲状腺 and 甲状旁腺 are. So no score makes
    a code sure without this.
    """
    lexicon = standard_lexicon()
    in_operation = is_operation(mention)
    wanted = set(name.units)
    unsaid = wanted.difference(mention.units)
    beyond = set()
    for unit in mention.units:
        implied = [each.unit for each in lexicon.implications(unit, in_operation) if each.is_sure]
        unsaid.difference_update(implied)
        if unit not in wanted and wanted.isdisjoint(implied):
            beyond.add(lexicon.role(unit))
    missing = set(map(lexicon.role, unsaid))
    if not (missing <= SLIGHT and beyond - SLIGHT <= _DETAILS_BY_KIND.get(kind, {Role.SIDE})):
        return False
    if Role.SUFFIX in missing | beyond and not _may_lack_suffix(mention, name, kind):
        return False
    if Role.DEFAULT in missing and _contradicts_default(unsaid, beyond, in_operation):
        return False
    if any(LACKING + unit in unsaid for unit in mention.units if unit not in wanted):
        return False
    if Role.SIDE in beyond and not lexicon.asymmetric.isdisjoint(mention.units):
        return False
    if name.is_unspecified and Role.ACUITY in beyond:
        return False
    return bool(list_units(name)) and _keeps_order(mention, name)


def is_subdivided(mention: Name, name: Name, others: Iterable[Name]) -> bool:
    """Whether another name has all that this one has of the mention, and a further detail of it.

    That detail then changes the code. If the table has 重度蛋白质-能量营养不良, then 重度营养不良
    is not just 营养不良. A name for a combination of findings does not count.
    """
    role = standard_lexicon().role
    covered = list_covered(mention, name)
    dropped = {unit for unit in mention.units if role(unit) in _OF_FINDINGS} - covered
    if not dropped:
        return False
    shared = covered & list_units(mention)
    for other in others:
        # Without its slight units, since 单侧 does not tell left from right.
        its = list_covered(mention, Name(tuple(list_units(other))))
        if its >= shared and its & dropped and _COMBINING.isdisjoint(other.units):
            return True
    return False


def _may_lack_suffix(mention: Name, name: Name, kind: Kind) -> bool:
    """Whether the name is a disease without 病 or "disease". 甲状腺 and 血红蛋白 are not."""
    role = standard_lexicon().role
    core = [unit for unit in name.units if role(unit) not in SLIGHT | DETAILS]
    if not core or core[-1].endswith("瘤"):  # 纤维瘤病 is not 纤维瘤
        return False
    if any(role(unit) in (Role.LESION, Role.ACTION) for unit in core):
        return True
    is_long = len("".join(core)) >= _SHORTEST_WITHOUT_SUFFIX
    is_chinese = not "".join(mention.units).isascii()
    return kind in FINDINGS and is_long and is_chinese and role(core[-1]) is not Role.SITE


def _contradicts_default(unsaid: set[str], beyond: set[Role], in_operation: bool) -> bool:
    """Whether the name has the usual side or approach, where the mention cannot have it.

    An operation is open unless it says otherwise, but a fracture is not.
    """
    if Role.SIDE in beyond and unsaid & _ONE_SIDE:
        return True
    return bool(unsaid & _OPEN) and (Role.APPROACH in beyond or not in_operation)


def _keeps_order(mention: Name, name: Name) -> bool:
    """Whether numbers and sides come in one order: left to right is not right to left."""
    role = standard_lexicon().role

    def list_marks(one: Name, other: Name) -> list[str]:
        shared = (unit for unit in one.units if unit in other.units)
        return [unit for unit in shared if role(unit) in (Role.NUMBER, Role.SIDE)]

    return list_marks(mention, name) == list_marks(name, mention)
