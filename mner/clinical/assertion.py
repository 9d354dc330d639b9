"""Says of each mention whether it holds, of whom and when, from the cues around it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mner.clinical.phrases import Phrases
from mner.clinical.prose import Prose
from mner.clinical.scopes import MAX_GAP, Scopes
from mner.clinical.sections import Heading
from mner.clinical.vocabulary import DIFFERENTIAL, DISEASE, UNKNOWN, Meaning, Rule, Stop, Verdict
from mner.records import Assertion, Certainty, Cue, Experiencer, Temporality

# A verdict on one aspect of a mention, and the spans of the cues that gave it.
_Claim = tuple[Verdict, tuple[tuple[int, int], ...]]

_PLAIN = Assertion()
_DEFAULTS: dict[type, Any] = {
    Certainty: _PLAIN.certainty,
    Experiencer: _PLAIN.experiencer,
    Temporality: _PLAIN.temporality,
}
_SECTION_VERDICTS: dict[str, Verdict] = {
    "family_history": Experiencer.OTHER,
    "past_history": Temporality.PAST,
    DIFFERENTIAL: Certainty.POSSIBLE,
}
# Where scopes overlap, as in "if no fever" or "no sign suggesting pneumonia", the higher wins.
_RANKS: dict[Verdict, int] = {Certainty.POSSIBLE: 1, Certainty.ABSENT: 2, Certainty.HYPOTHETICAL: 3}
# Lines that hold only a mention, under one that ends in a colon, are a list like any other.
_ITEMS = re.compile(r"(?<=:)(?:(?:\n(?:[-*•·]|\d\d?[.)、])? ?[A-Z]++(?=\n|$))+|\n(?=[A-Z]))")
_NOT_ITEM = re.compile("[^A-Z]")
# A dash is a minus, not a bullet, on a line that has a plus too: "+cough, -fever".
_PLUS = re.compile(r"(?<![\w)+])\+[FSU]")
_MINUS = re.compile(r"(?<![\w)-])-(?=[FSU])")
_OPENING = 28
_NEW_CLAUSE = re.compile(r"[,、史]| and ")


class Reading:
    """The cues of one record, applied to its mentions, whose kinds are the letters of `kinds`."""

    def __init__(
        self, prose: Prose, kinds: str, headings: Sequence[Heading], cues: Phrases[Meaning]
    ) -> None:
        self._prose, self._kinds = prose, kinds
        self._text = _masked(prose, kinds, headings)
        self._hits = cues.find(self._text)
        self._scopes = Scopes(prose, self._text, kinds)
        self._claims: defaultdict[int, dict[type, _Claim]] = defaultdict(dict)
        # "Now" and "the patient" only end other scopes, unless there is a heading to overrule.
        overruled = {type(_SECTION_VERDICTS.get(heading.topic)) for heading in headings} - {
            Certainty
        }
        idle = {verdict for aspect, verdict in _DEFAULTS.items() if aspect not in overruled}
        for number, (_, _, meaning) in enumerate(self._hits):
            for rule in meaning.rules:
                if not rule.forward:
                    self._look_behind(rule, number)
                elif rule.verdict not in idle:
                    self._look_ahead(rule, number)

    def assertions(self, under: Sequence[Heading | None]) -> list[Assertion]:
        """`under` holds the heading that each mention stands under."""
        for index, heading in enumerate(under):
            if not heading or not (verdict := _SECTION_VERDICTS.get(heading.topic)):
                continue
            if heading.topic != DIFFERENTIAL or self._kinds[index] in DISEASE + UNKNOWN:
                self._claims[index].setdefault(type(verdict), (verdict, (heading[:2],)))
        found = [_PLAIN] * len(under)
        shared: dict[tuple[_Claim, ...], Assertion] = {}  # as by the items of a list
        for index, aspects in self._claims.items():
            claims = tuple(aspects.values())
            found[index] = shared.get(claims) or shared.setdefault(claims, self._assertion(claims))
        return found

    def _assertion(self, claims: Sequence[_Claim]) -> Assertion:
        verdicts = _DEFAULTS.copy()
        spans: set[tuple[int, int]] = set()
        for verdict, cues in claims:
            if verdict is not verdicts[type(verdict)]:
                verdicts[type(verdict)] = verdict
                spans.update(cues)
        certainty, experiencer, temporality = verdicts.values()
        places = [Cue(*self._prose.source_span(*span)) for span in sorted(spans)]
        return Assertion(certainty, experiencer, temporality, tuple(places))

    def _look_ahead(self, rule: Rule, number: int) -> None:
        start, end, meaning = self._hits[number]
        starts = self._prose.starts
        first = bisect_left(starts, end)
        if first == len(starts) or starts[first] - end > MAX_GAP:
            return
        # A sign between two mentions, as in 肺结核？肺癌, belongs to the first.
        before = self._text[max(start - 2, 0) : start]
        follows_mention = (before if starts[first] == end else before.rstrip(" "))[-1:].isupper()
        if rule.adjacent and follows_mention and not all(each.forward for each in meaning.rules):
            return
        limit = self._limit(rule, number, starts[first])
        if limit <= starts[first]:
            return
        verdict, aspect = rule.verdict, type(rule.verdict)
        claim = (verdict, ((start, end),))
        for index in self._scopes.ahead(rule, end, limit):
            if verdict is Certainty.POSSIBLE and self._is_aftercare(index):
                continue
            if self._kinds[index] in rule.kinds:
                claims = self._claims[index]
                if aspect not in claims or _outranks(claim, claims[aspect]):
                    claims[aspect] = claim

    def _is_aftercare(self, index: int) -> bool:
        """拟“胃癌术后”收入院 doubts neither the cancer nor the operation."""
        end = self._prose.ends[index]
        return self._prose.text.endswith(("术后", "疗后"), 0, end)

    def _limit(self, rule: Rule, number: int, first_mention: int) -> int:
        """Where a later cue takes over. The next of its own sort does, which keeps this linear."""
        hits, aspect = self._hits, type(rule.verdict)
        clause = _NEW_CLAUSE.search(self._text, hits[number][1], first_mention)
        # Up to here, a verb or a doubt is part of the same statement: "denies having", 未见可疑.
        opening = min(clause.start() if clause else first_mention, hits[number][1] + _OPENING)
        for later in range(number + 1, len(hits)):
            start, _, meaning = hits[later]
            if meaning.stop is Stop.END or (meaning.stop and aspect is Certainty):
                return start
            for other in meaning.rules:
                if other is rule or (other.forward and start >= opening and _yields(rule, other)):
                    return start
                if other.forward and aspect is Temporality and other.table == "current":
                    return start
        return len(self._text)

    def _look_behind(self, rule: Rule, number: int) -> None:
        start, end, _ = self._hits[number]
        nearest = bisect_left(self._prose.starts, start) - 1
        if nearest < 0 or start - self._prose.ends[nearest] > MAX_GAP:
            return
        # A list runs back as far as the last cue before its last item.
        earlier_hits = bisect_left(self._hits, (self._prose.starts[nearest],), hi=number)
        limit = self._hits[earlier_hits - 1][1] if earlier_hits else 0
        verdict, aspect = rule.verdict, type(rule.verdict)
        for index in self._scopes.behind(rule, start, end, nearest, limit):
            if self._kinds[index] in rule.kinds:
                claims = self._claims[index]
                earlier, cues = claims.get(aspect, (verdict, ()))
                if earlier is verdict:
                    claims[aspect] = (verdict, (*cues[:1], (start, end)))
                elif self._overrules(verdict, earlier, cues[-1][1], self._prose.starts[index]):
                    claims[aspect] = (verdict, ((start, end),))

    def _overrules(self, verdict: Verdict, earlier: Verdict, cue_end: int, mention: int) -> bool:
        """Yes in "no fever, flu suspected"; not in "no flu suspected" or "if fever resolves"."""
        if earlier is Certainty.HYPOTHETICAL:
            return False
        if earlier is Certainty.ABSENT and verdict is Certainty.POSSIBLE and cue_end <= mention:
            return "," in self._text[max(cue_end, mention - MAX_GAP) : mention]
        return True


def _outranks(claim: _Claim, earlier: _Claim) -> bool:
    """Of one cue's senses the first wins: under an unknown label, 考虑X is a doubt, not a plan."""
    return claim[1] != earlier[1] and _RANKS.get(claim[0], 0) >= _RANKS.get(earlier[0], 0)


def _yields(rule: Rule, later: Rule) -> bool:
    if rule.table == "condition":
        return False
    if (
        isinstance(rule.verdict, Temporality)
        and rule.latin
        and later.table in ("absent", "present")
    ):
        return True
    return type(later.verdict) is type(rule.verdict)


def _masked(prose: Prose, kinds: str, headings: Sequence[Heading]) -> str:
    """Hides what only looks like a cue: the 无 of 无力, or "history" in a heading."""
    text, starts, ends = prose.text, prose.starts, prose.ends
    pieces: list[str] = []
    position = 0
    for start, end, kind, following in zip(
        starts, ends, kinds, [*starts[1:], len(text)], strict=True
    ):
        # A span with another inside may be a whole phrase, cue and all.
        if end > position and following >= end:
            start = max(start, position)
            pieces += text[position:start], kind * (end - start)
            position = end
    text = "".join(pieces) + text[position:]
    if ":\n" in text:
        text = _ITEMS.sub(lambda items: _NOT_ITEM.sub("、", items[0]), text)
    if "+" in text and _PLUS.search(text):
        lines = text.split("\n")
        text = "\n".join(_MINUS.sub("⊖", line) if _PLUS.search(line) else line for line in lines)
    pieces, position = [], 0
    for start, end, _ in headings:
        pieces += text[position:start], "。" + "_" * (end - start - 1)
        position = end
    return "".join(pieces) + text[position:]
