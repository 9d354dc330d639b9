"""How far a cue reaches, by the grammar of lists and clauses in Chinese and in English.

The text here is masked: each mention is a run of the capital letter for its kind.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

from mner.clinical.prose import Prose
from mner.clinical.vocabulary import ANATOMY, FINDING, IMAGING, TEST, UNKNOWN, Rule
from mner.records import Certainty, Experiencer

# More than this with no mention, and the sentence has moved on.
MAX_GAP = 90

_ADJACENT = re.compile(r"[ \"'(:-]*(?:(?:an?|any|the|his|her) )?(?:A+ ?)?")
_ALTERNATIVE = re.compile(r" ?(?:[、/+及和或与]|n?or|and) ?")

_EN_JOINT = re.compile(r".*(,|/|\b(?:n?or|and)\b)")
_EN_PREPOSITION = re.compile(
    r"\b(?:in|on|at|to|for|from|by|with|after|before|during|following|since|under|until|upon"
    r"|when|while|(?<!such )as(?! well)|into|within|over|around|near|using|post)\b(?!-)"
)
# These only look like asides: "no signs concerning for sepsis" denies the sepsis.
_EN_EVIDENCE = re.compile(
    r"\b(?:(?:consistent|compatible|problems?|issues?|difficulty|trouble) with"
    r"|(?:evidence|concerning"
    r"|suspicious|worrisome|criteria|support) for|to (?:suggest|indicate|support))\b"
)
_EN_ANNOUNCED = re.compile(r"(?:[a-z ]*(?:features|symptoms|signs|flags|following))? ?:")
_EN_STATED = re.compile(
    r" ?(?:(?:the|his|her|an?|that|with) |multiple|mild|moderate|slight|minimal|trace|some|small"
    r"|large|stable"
    r"|ongoing|continued|occasional|intermittent|marked|diffuse|known|[\d+]"
    r"|(?:old|baseline|residual|presence|scattered|bibasilar|faint|shotty|good|normal|intact"
    r"|improv\w+"
    r"|says|said|mentions|appears|seems|looks|woke|found"
    r"|(?:presented|associated|accompanied|complicated|admitted) (?:with|by|for))\b)"
)
_EN_PREDICATE = re.compile(
    r"[A-Z ]{0,30}?(?:(?:is|are|was|were|has|have|had) (?!(?:been |also )?(?:not|seen|found|detect"
    r"|observ|identif|report|evident|appreciat|heard|elicit|visuali|demonstrat))|remain|persist"
    r"|improv|worse|better|contin|unchanged|stable|controlled|present\b|started|began"
    r"|for \d|x ?\d|\d|on D|s/p|(?:well|poorly|adequately|now|much|slightly)\b|normal|intact"
    r"|ongoing"
    r"|resolving|managed|at baseline|positive|likely|up to|as (?:above|before))"
)
# An entry that is no finding shows that the commas part statements: "no pain, eating well, cough".
_EN_OTHER_ENTRY = re.compile(
    r",[^,]*?\b(?:tolerating|ambulating|eating|sleeping|slept|voiding|passing|afebrile|alert|soft"
    r"|warm|normal|intact|clear|stable|well|good|regular|supple|comfortable)\b[^,]*,"
)
_EN_SINCE = re.compile(r"[A-Z ]{0,30}?since\b")
_EN_LASTING = re.compile(r" ?(?:chronic|persistent)")
_EN_LIST_VERB = re.compile(
    r" (?:is |are |was |were )?(?:noted|seen|identified|present|appreciated|heard),"
)
_EN_SITED = re.compile(
    r"[A-Z ]{0,30}?(?:in|at|on|over|to) (?:the )?"
    r"(?:left|right|both|bases|[lr][ul][leq])\b[^,.;\n]*+(?!,)"
)
_EN_DENIALS = ("deny", "denies", "denied", "denying", " for")
_EN_NOT_ANY = re.compile(r"n[o']t(?: (?!(?:and|but|or|by|for|to|on)\b)[a-z]{2,14}){1,4} any\b")
_EN_OR_AHEAD = re.compile(r"[^.;\n]{0,100}?\bn?or\b")
_EN_VISITOR = re.compile(
    r"\b(?:updated|worried|concerned|aware|informed|notified|regarding|about|ask(?:s|ed)|agree[sd]"
    r"|consent\w*|bedside|present|visit\w+|prefers|wishes|wants|believes|feels)\b"
)
_EN_STILL_RELATIVE = re.compile(r",? (?:who|had|has|died|age|with)|, \d")

# A space parts clauses as a comma does, unless it only pads a conjunction.
_ZH_COMMA = re.compile(r",|(?<![、及和或与a-z])(?<!明显) (?![、及和或与等a-z])")
_ZH_NEXT_ITEM = re.compile(r"[^, 等]{0,4}(?<!史)(?:, ?| )(?:[及和或]者?|以及)?\"?")
_ZH_BARE_ITEMS = re.compile(
    r"(?:[A-Z]{1,4}(?![A-Z])[、及和或与, ]{0,2}){1,12}+"
    r"(?:(?P<denial>(?<=[, ])[无未不否])|[。;.\n]|$)"
)
_ZH_STATE = re.compile(r"[差干黄少多佳可弱苦]")
_ZH_EXPLAINED = re.compile(r"[为系是由]|与[^,。;]{1,24}[有相]关")
_ZH_LIST_MARK = re.compile(r"、[^。\n]*\Z")
_ZH_CLOSED_LIST = re.compile(
    r"[A-Z、,及和或与\"]{1,60}+(?:等|病?史(?![\d一二两三四五六七八九十数多]))"
)
_ZH_STILL_RELATIVE = re.compile(
    r"(?![^,]*(?:体健|健康))[^,]*, ?(?:\d+岁,?)?(?:死于|因|均?患(?![者儿])|均?有|生前|曾)"
)

_EN_BEHIND = re.compile(
    r"(?: ?\([^()]{0,24}\)|\))?(?:,? which|,(?= $))?"
    r"(?: (?!(?:and|or|but|with|that|the|he|she|it|started|began|since)\b)[a-z\d']+){0,3}[ :(-]*"
)
_EN_LISTED = re.compile(
    r"(?: [a-z]+|\)| \([a-z]+\))?(?P<joint>,? (?:and|n?or)|,| ?/)"
    r"(?: (?!(?:the|his|her|was|were|with|had|has|of|to|in|for|on)\b)[a-z-]+){0,2} ?| \(?"
)
_EN_SITE = re.compile(r" (?:of|in|on|at|over) (?:[a-z]+ ){0,2}")
_EN_SINGULAR = re.compile(r"\b(?:is|was|has)\b")
_ZH_BEHIND = re.compile(r"[^,。;.\n、]{0,6}")
_ZH_LISTED = re.compile(r"[\" ]*(?:等?[、及和或与/+]|以及|、[^,。;、 ]{2,4}[、及和或])?[\" ]*")


class Scopes:
    """Each method yields the indices of the mentions that a cue governs."""

    def __init__(self, prose: Prose, masked: str, kinds: str) -> None:
        self._unmasked, self._text, self._kinds = prose.text, masked, kinds
        self._starts, self._ends = prose.starts, prose.ends

    def ahead(self, rule: Rule, end: int, limit: int) -> Iterator[int]:
        # Whatever the verb, "not ... any" denies what follows.
        if rule.verdict is Certainty.ABSENT and (verb := _EN_NOT_ANY.match(self._text, end - 3)):
            return self._english(self._gaps(verb.end(), limit), rule, is_denial=True)
        gaps = self._gaps(end, limit)
        if rule.adjacent:
            return self._adjacent(gaps)
        if rule.verdict is Experiencer.OTHER:
            return self._of_relative(gaps, rule.latin)
        if not rule.latin:
            return self._chinese(gaps, rule, end)
        return self._english(gaps, rule, self._text.endswith(_EN_DENIALS, 0, end))

    def behind(self, rule: Rule, start: int, end: int, index: int, limit: int) -> Iterator[int]:
        """The nearest mention, `index`, and as far back as `limit` those listed with it."""
        text, starts, ends = self._text, self._starts, self._ends
        gap = text[ends[index] : start]
        near = _ADJACENT if rule.adjacent else _EN_BEHIND if rule.latin else _ZH_BEHIND
        if not near.fullmatch(gap):
            return
        yield index
        is_list = not (rule.latin and _EN_SINGULAR.search(text, ends[index], end))
        has_conjunction = False
        while index and starts[index - 1] >= limit:
            gap = text[ends[index - 1] : starts[index]]
            if gap and rule.adjacent and not (gap == "、" and rule.verdict is Certainty.ABSENT):
                return
            if gap and not rule.latin and not _ZH_LISTED.fullmatch(gap):
                return
            is_site = self._kinds[index] == ANATOMY and _EN_SITE.fullmatch(gap)
            if gap and rule.latin and not is_site and not rule.adjacent:
                if not (link := _EN_LISTED.fullmatch(gap)):
                    return
                joint = link["joint"] or ""
                if (joint == "," and not has_conjunction) or ("and" in joint and not is_list):
                    return
                has_conjunction |= joint[-1:].isalpha()
            index -= 1
            yield index

    def _gaps(self, position: int, limit: int) -> Iterator[tuple[int, str]]:
        """The mentions from `position` on, each with the text since the one before."""
        text, starts, ends = self._text, self._starts, self._ends
        first = bisect_left(starts, position)
        for index in range(first, bisect_left(starts, limit, first)):
            if starts[index] - position > MAX_GAP:
                return
            gap = text[position : starts[index]]
            if gap.count(")") > gap.count("(") and index == first:
                return
            yield index, gap
            position = max(position, ends[index])

    def _adjacent(self, gaps: Iterator[tuple[int, str]]) -> Iterator[int]:
        link = _ADJACENT
        for index, gap in gaps:
            if gap and not link.fullmatch(gap):
                return
            if self._kinds[index] != ANATOMY:
                link = _ALTERNATIVE
            yield index

    def _of_relative(self, gaps: Iterator[tuple[int, str]], latin: bool) -> Iterator[int]:
        """The rest of the sentence, if the relative's own clause leads to a mention."""
        goes_on = _EN_STILL_RELATIVE.search if latin else _ZH_STILL_RELATIVE.match
        for count, (index, gap) in enumerate(gaps):
            if not count and (("," in gap and not goes_on(gap)) or _EN_VISITOR.search(gap)):
                return
            yield index

    def _english(
        self, gaps: Iterator[tuple[int, str]], rule: Rule, is_denial: bool
    ) -> Iterator[int]:
        """A list, less what hangs on a preposition: `no pain after surgery, fever or cough`."""
        kinds = self._kinds
        is_strict = isinstance(rule.verdict, Certainty) and rule.table != "condition"
        is_aside = is_closed = False
        for count, (index, gap) in enumerate(gaps):
            if not count and (announced := _EN_ANNOUNCED.match(gap)):
                gap = gap[announced.end() :]
            if ":" in gap or (is_strict and not count and gap[:1] == ","):
                return
            if is_strict and count and gap == " " and self._is_run_on(index):
                return
            if joint := _EN_JOINT.match(gap):
                if is_strict and self._leaves_list(joint, index, count, is_closed, is_denial):
                    return
                gap = gap[joint.end() :]
                is_closed = joint[1] in ("or", "nor")
                is_finding = kinds[index] in FINDING + UNKNOWN
                if joint[1] == "," or (
                    is_finding and (is_closed or kinds[index - 1] not in FINDING)
                ):
                    is_aside = False
            if rule.table != "condition" and len(gap) > 2 and _has_preposition(gap):
                is_aside = True
            elif gap == " of " and index and kinds[index - 1] in (TEST, IMAGING):
                is_aside = False  # no evidence on CT of ...
            if not is_aside:
                yield index

    def _is_run_on(self, index: int) -> bool:
        """As in "no fever cough improving", where only spaces stood between the two."""
        is_finding = self._kinds[index - 1] in FINDING and self._kinds[index] in FINDING
        return is_finding and bool(_EN_PREDICATE.match(self._text, self._ends[index]))

    def _leaves_list(
        self, joint: re.Match[str], index: int, count: int, is_closed: bool, is_denial: bool
    ) -> bool:
        """Whether a comma or "and" starts a statement of its own, and not the list's next item."""
        text, gap, end = self._text, joint.string, self._ends[index]
        if joint[1] not in (",", "and") or _EN_OR_AHEAD.match(text, end):
            return False
        if _EN_STATED.match(gap, joint.end()) or _EN_PREDICATE.match(text, end):
            return True
        if _EN_OTHER_ENTRY.search(gap):
            return True
        if count <= 1 and _EN_SINCE.match(text, end):
            return True
        if is_denial:  # which runs on in looser lists than "no" does
            return False
        if _EN_LASTING.match(gap, joint.end()) or _EN_LIST_VERB.match(gap):
            return True
        if "," not in gap:
            return _has_preposition(gap[: joint.start(1)])
        if is_closed:
            return text[end : end + 1] != ","
        return count <= 1 and gap.count(",") == 1 and bool(_EN_SITED.match(text, end))

    def _chinese(self, gaps: Iterator[tuple[int, str]], rule: Rule, cue_end: int) -> Iterator[int]:
        """A clause, and past its comma only a bare list: 无发热，咳嗽等, not 无发热，咳嗽3天."""
        text = self._text
        is_strict = isinstance(rule.verdict, Certainty)
        for count, (index, gap) in enumerate(gaps):
            if not count:
                gap = gap.lstrip(": ")
            if is_strict and ":" in gap:
                return
            if is_strict and _ZH_COMMA.search(gap):
                if not _ZH_NEXT_ITEM.fullmatch(gap) or (not count and rule.table != "absent"):
                    return
                start = self._starts[index]
                is_bare = count and not gap.strip(", ") and self._is_bare_list(start, cue_end)
                if not (is_bare or rule.table == "condition" or _ZH_CLOSED_LIST.match(text, start)):
                    return
            # 考虑发热与感染有关 doubts the cause.
            if rule.table != "possible" or not _ZH_EXPLAINED.match(text, self._ends[index]):
                yield index

    def _is_bare_list(self, start: int, cue_end: int) -> bool:
        """One who parts lists with 、 means more by a comma, unless it is a slip among denials."""
        if not (items := _ZH_BARE_ITEMS.match(self._text, start)):
            return False
        if self._text[cue_end - 1] in "见及" or _ZH_STATE.search(
            self._unmasked, start, items.end()
        ):
            return False  # a report names next what it did see, and 纳差 is a sentence
        floor = max(start - MAX_GAP, cue_end if items["denial"] else 0)
        return not _ZH_LIST_MARK.search(self._text, floor, start)


def _has_preposition(words: str) -> bool:
    return bool(
        _EN_PREPOSITION.search(words) and _EN_PREPOSITION.search(_EN_EVIDENCE.sub("", words))
    )
