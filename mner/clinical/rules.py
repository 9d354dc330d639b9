"""What a cue can say, of which kinds of mention, and in which direction."""

import enum
import functools
from dataclasses import dataclass

from mner.records import Certainty, Experiencer, Kind, Temporality

Verdict = Certainty | Experiencer | Temporality

FINDINGS = frozenset({Kind.DISEASE, Kind.SYMPTOM})
TESTS = frozenset({Kind.TEST, Kind.IMAGING})
USES = frozenset({Kind.DRUG, Kind.HABIT})
_TREATMENTS = frozenset({Kind.DRUG, Kind.PROCEDURE})
# What can be denied or doubted as a finding can.
_CONDITIONS = FINDINGS | {Kind.ALLERGEN, Kind.HABIT, Kind.ORGANISM}
_CARE = _TREATMENTS | TESTS
_ALL = frozenset(Kind)

# What each table of cues says, and of which kinds. A mention of unknown kind gets every cue.
# A negative test was still done, and the leg in "no leg pain" is still there.
TABLES: dict[str, tuple[Verdict, frozenset[Kind]]] = {
    "present": (Certainty.PRESENT, _ALL),
    "absent": (Certainty.ABSENT, _CONDITIONS | _TREATMENTS),
    "gone": (Certainty.ABSENT, _CONDITIONS),
    "withheld": (Certainty.ABSENT, _CARE),
    "possible": (Certainty.POSSIBLE, _CONDITIONS),
    "unexplained": (Certainty.POSSIBLE, frozenset({Kind.DISEASE})),
    "condition": (Certainty.HYPOTHETICAL, _CONDITIONS | _CARE),
    "risk": (Certainty.HYPOTHETICAL, _CONDITIONS),
    "planned": (Certainty.HYPOTHETICAL, _CARE),
    "patient": (Experiencer.PATIENT, _ALL),
    "other": (Experiencer.OTHER, _ALL),
    "current": (Temporality.CURRENT, _ALL),
    "past": (Temporality.PAST, _ALL),
    "stopped": (Temporality.PAST, _TREATMENTS | {Kind.HABIT}),
}
# Where a cue stands, seen from its mention.
POSITIONS = ("before", "just_before", "after", "just_after")


class Boundary(enum.IntEnum):
    """What a phrase ends. Certainty holds within a clause, and the other aspects in a sentence."""

    NONE = 0
    CLAUSE = 1
    SENTENCE = 2


_BOUNDARIES = {"ignore": Boundary.NONE, "turn": Boundary.CLAUSE, "end": Boundary.SENTENCE}
SCOPE_LISTS = tuple(_BOUNDARIES)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """One sense of a cue."""

    table: str
    verdict: Verdict
    kinds: frozenset[Kind]
    looks_ahead: bool
    # It must touch its mention, and does not reach over a clause.
    is_adjacent: bool
    # The language whose grammar decides how far it reaches.
    language: str


@dataclass(frozen=True, slots=True)
class Meaning:
    """All that a phrase does. A phrase with neither rules nor a boundary only looks like a cue."""

    rules: tuple[Rule, ...] = ()
    boundary: Boundary = Boundary.NONE

    def __or__(self, other: "Meaning") -> "Meaning":
        rules = tuple(dict.fromkeys(self.rules + other.rules))
        return Meaning(rules, max(self.boundary, other.boundary))

    @property
    def is_cue(self) -> bool:
        return bool(self.rules or self.boundary)

    @property
    def looks_behind(self) -> bool:
        return not all(rule.looks_ahead for rule in self.rules)


@functools.cache  # so that all the phrases of a list share one rule
def meaning_of(table: str, key: str, language: str) -> Meaning:
    """Returns the meaning of the phrases in one list of a cue file."""
    if table == "scope":
        return Meaning(boundary=_BOUNDARIES[key])
    verdict, kinds = TABLES[table]
    rule = Rule(
        table=table,
        verdict=verdict,
        kinds=kinds | {Kind.UNKNOWN},
        looks_ahead=key.endswith("before"),
        is_adjacent=key.startswith("just"),
        language=language,
    )
    return Meaning(rules=(rule,))
