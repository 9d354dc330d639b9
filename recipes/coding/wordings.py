"""Rewrites a standard name as a doctor might, at random.

A doctor names the lesion and the exact site, adds the side, the tools and stray words, and leaves
out what goes without saying. The reranker learns from these what a name and a mention may lack.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mner.clinical.codes import categories
from mner.clinical.codes.lexicon import Role, standard_lexicon
from mner.clinical.codes.names import find_aliases
from mner.clinical.codes.spelling import fold_text

_POSITIONS = list("上下前后内外区旁底顶根尖缘体段叶周间")
_SIDES = {False: ["左", "右", "左", "右", "双侧"], True: ["left", "right", "bilateral"]}
_COMMON_APPROACHES = ["显微镜", "内镜", "腹腔镜", "经皮", "开颅", "微创", "后入路", "导航", "经腹"]
# How often a doctor leaves out a unit of each role. Others go with `_USUAL_LOSS`.
_LOSSES = {
    Role.FILLER: 1.0,
    Role.UNSPECIFIED: 0.97,
    Role.OTHER: 0.95,
    Role.DEFAULT: 0.75,
    Role.LINK: 0.5,
    Role.SUFFIX: 0.35,
    Role.APPROACH: 0.2,
    Role.MEANS: 0.1,
    Role.DETAIL: 0.06,
    Role.PLAIN: 0.04,
    Role.LATIN: 0.05,
    Role.ACTION: 0.015,
}
_USUAL_LOSS = 0.015


class Doctor:
    """Writes wordings, with its own source of chance."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._lexicon = lexicon = standard_lexicon()
        self._narrower = _invert(lexicon.broader)
        self._narrower_in_operations = _invert(lexicon.broader_in_operations)
        self._suggesting = _invert(lexicon.related)
        self._by_role: defaultdict[tuple[Role, bool], list[str]] = defaultdict(list)
        for word, units in lexicon.wordings.items():
            if units == (word,):
                self._by_role[lexicon.role(word), word.isascii()].append(word)

    def reword(self, name: str, neighbours: Sequence[str], *, is_operation: bool) -> str:
        """Returns a wording of the name. Stray words come from `neighbours`, the names near it."""
        shorter = [*find_aliases(name), *([] if is_operation else categories.members(name))]
        text = self._rng.choice(shorter) if shorter and self._happens(0.75) else fold_text(name)
        if "," in text and self._happens(0.3):
            head, *tail = text.split(",")
            text = head if self._happens(0.3) else " ".join([*tail, head])
        units = self._lexicon.cut(text)
        if (roles := list(map(self._lexicon.role, units))).count(Role.WITHOUT) and self._happens(
            0.8
        ):
            units = units[: roles.index(Role.WITHOUT)]
        units = [self._replace(unit, is_operation) for unit in units if not self._is_lost(unit)]
        if units:
            self._add_details(units, is_operation, name.isascii())
            self._add_strays(units, neighbours, is_operation, name.isascii())
        if len(units) > 2 and self._happens(0.3):
            start, middle, end = sorted(self._rng.sample(range(len(units) + 1), 3))
            units[start:end] = units[middle:end] + units[start:middle]
        return "".join(f" {unit} " if unit.isascii() else unit for unit in units).strip()

    def _happens(self, chance: float) -> bool:
        return self._rng.random() < chance

    def _is_lost(self, unit: str) -> bool:
        return self._happens(_LOSSES.get(self._lexicon.role(unit), _USUAL_LOSS))

    def _replace(self, unit: str, is_operation: bool) -> str:
        """Returns the unit, a narrower one, one that suggests it, or a misspelling of it."""
        further = self._narrower_in_operations.get(unit, []) if is_operation else []
        narrower = [*self._narrower.get(unit, []), *further]
        if narrower and self._happens(0.85 if unit == "病损" else 0.4):
            return self._replace(self._rng.choice(narrower), is_operation)
        if unit in self._suggesting and self._happens(0.1):
            return self._rng.choice(self._suggesting[unit])
        if self._lexicon.role(unit) is Role.ACTION and self._happens(0.007):
            return self._choose(Role.ACTION, unit.isascii())
        if unit.isascii() and len(unit) > 6 and self._happens(0.08):
            return unit[:-2] + self._rng.choice(["al", "ic", "ed", "y", "ion"])
        if not unit.isascii() and len(unit) > 1 and self._happens(0.04):
            lost = self._rng.randrange(len(unit))
            return unit[:lost] + unit[lost + 1 :]
        return unit

    def _choose(self, role: Role, is_english: bool) -> str:
        return self._rng.choice(self._by_role[role, is_english])

    def _add_details(self, units: list[str], is_operation: bool, is_english: bool) -> None:
        """Adds what changes no code, unless the table has a name for it."""
        roles = set(map(self._lexicon.role, units))
        chances = {Role.STAGE: 0.1, Role.DETAIL: 0.15, Role.ACUITY: 0.06, Role.FORM: 0.01}
        if is_operation:
            chances = {Role.MEANS: 0.25, Role.APPROACH: 0.1, Role.DETAIL: 0.06}
            if Role.APPROACH not in roles and self._happens(0.12):
                units.insert(0, self._rng.choice(_COMMON_APPROACHES))
        for role, chance in chances.items():
            if role not in roles and self._happens(chance):
                place = 0 if self._happens(0.5) else self._rng.randrange(len(units))
                units.insert(place, self._choose(role, is_english))
        if Role.SIDE not in roles and self._happens(0.4 if Role.SITE in roles else 0.08):
            units.insert(0, self._rng.choice(_SIDES[is_english]))

    def _add_strays(
        self, units: list[str], neighbours: Sequence[str], is_operation: bool, is_english: bool
    ) -> None:
        """Adds words that no rule can excuse, and that still leave this name the best."""
        roles = list(map(self._lexicon.role, units))
        after_site = roles.index(Role.SITE) + 1 if Role.SITE in roles else 0
        if is_operation and Role.LESION not in roles and self._happens(0.12):
            units.insert(after_site, self._choose(Role.LESION, is_english))
        if not is_english and after_site and self._happens(0.15):
            units.insert(after_site, self._rng.choice(_POSITIONS))
        if self._happens(0.3) and (
            other := self._lexicon.cut(fold_text(self._rng.choice(neighbours)))
        ):
            start = self._rng.randrange(len(other))
            place = self._rng.randrange(len(units) + 1) if self._happens(0.5) else after_site
            units[place:place] = other[start : start + self._rng.randint(1, 3)]
        if not is_english and self._happens(0.15):
            stray = fold_text(self._rng.choice(neighbours))
            start = self._rng.randrange(len(stray))
            units.insert(self._rng.randrange(len(units)), stray[start : start + 2])
        if self._happens(0.08):
            letters = "".join(self._rng.choices("abcdeiklmnoprstv", k=self._rng.randint(3, 6)))
            units.append(f"({letters})" if self._happens(0.6) else letters)


def _invert(relation: Mapping[str, list[str]]) -> dict[str, list[str]]:
    inverse = defaultdict(list)
    for word, others in relation.items():
        for other in others:
            inverse[other].append(word)
    return dict(inverse)
