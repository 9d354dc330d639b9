"""Links each drug to its dosing, each test to its value and each finding to its duration."""

import re

from mner.clinical import gaps, quantities
from mner.clinical.prose import Prose
from mner.clinical.quantities import DURATION, NUMERIC, QUALITY, START, quantity_of
from mner.clinical.units import WORD_END
from mner.clinical.vocabulary import ANATOMY, DRUG, FINDING, IMAGING, TEST, UNKNOWN
from mner.records import Attribute

# A kind of attribute, and its span in the prose.
_Link = tuple[str, int, int]

_REACH = 120
_LONGEST_DURATION = 24
_MAX_ORDERS = 8
_MAX_LIST = 12

_ABBREVIATED = rf"{WORD_END}(?:(?<=\.[a-z])\.)?"
_ORDER = re.compile(
    rf"{START}(?:(?P<dose>{quantities.DOSE})(?! ?/ ?(?:[dmuμ]?l|mm|毫?升))"
    rf"|(?P<frequency>{quantities.FREQUENCY}){_ABBREVIATED}"
    rf"|(?P<route>{quantities.ROUTE}){_ABBREVIATED}|(?P<duration>{DURATION}))"
    rf"|(?<=[a-z]x)(?P<glued>{DURATION})|(?<=\bx)(?P<times>{DURATION})"
)
_ORDER_GAP = re.compile(gaps.BEFORE_ORDER)
_NO_DURATION = re.compile(
    r"(?:\b(?:in|at|on|(?<!total )(?<!course )(?<!period )(?<!duration )of|every|last|past)"
    r"|[第近每]) ?$"
)
_ASIDE = re.compile(gaps.SOLVENT_OR_PACK)
_LEADS = re.compile(r"[ \"(:]*(?:(?:doses?|course|bolus) )?(?:of |with |的|药物)?[ \"]*")
_LEAD_HINT = re.compile(r"[\d服注滴推点入用化]|[a-z] $")
_CHANGED = re.compile(r" to |[加减增改调][量整]?[至为到]")
_PARTED = re.compile(r"[,、]")
_DRUG_LIST = re.compile(r"[\" )]*(?:[、及和+]|联合)[\" ]*")

_NUMERIC = re.compile(rf"{gaps.BEFORE_VALUE}(?P<value>{NUMERIC})")
_VALUE = re.compile(rf"{gaps.BEFORE_VALUE}(?:(?P<value>{NUMERIC})|(?P<quality>{QUALITY}))")
_AFTER_COMMA = re.compile(rf"(?: \([^()]{{1,12}}\))?, (?P<value>{NUMERIC})")
# Only for such tests are these endings units: "HR 110s" is a plural, and "Na 129 L" is low.
_DOUBTFUL_UNITS = {
    "0s": re.compile(r"pt|tt|time|refill|act|时间|试验"),
    " l": re.compile(r"fev|vc|tlc|capacity|volume|output|量|容"),
}
_SIGNED_TEST = re.compile(r"\b[as]?be\b|碱|base|score|[tz]值")
_NEXT_VALUE = re.compile(rf"(?:,? and |, ?|[、和及])(?P<value>{NUMERIC})")
_QUALITY_BEFORE = re.compile(rf"\b({QUALITY})(?: for| to| in)?(?: serum| plasma| blood)? $")
_HOW_OFTEN = re.compile(r"[\d~-]{1,3} ?times|\d(?:[~-]\d)? ?次")
_COUNTED = re.compile(
    r" ?(?:(?!(?:and|with|but|from|this|was|is|on|in|at)\b)(?:[a-z]+ )?[a-z]{2,}s\b|hour|day|week"
    r"|month|year"
    r"|[年月日号天周次个枚处例型级期])"
)

_LASTED = re.compile(rf"{gaps.BEFORE_DURATION}(?P<duration>{DURATION})")
_HISTORY_OF = re.compile(
    rf"{START}(?P<duration>{DURATION})(?:'s?)?(?: history| h/o| hx)?(?: of)?"
    r"(?<![\d ])(?: (?!(?:with|and|he|she|the|for|in|on|after|no|without)\b)[a-z-]+,?){0,3} $"
)
_LISTED = re.compile(r"(?: ?[、及和与伴/+] ?|伴有|,? (?:and|or) (?:[a-z]+ )?|, ?| with | ?)")


class Linker:
    """`kinds` has a letter for each of the prose's mentions."""

    def __init__(self, prose: Prose, kinds: str) -> None:
        self._prose, self._kinds = prose, kinds
        self._text, self._starts, self._ends = prose.text, prose.starts, prose.ends
        self._links: dict[int, list[_Link]] = {}
        self._claimed = 0  # the text up to here belongs to earlier mentions

    def attributes(self) -> list[tuple[Attribute, ...]]:
        for index, kind in enumerate(self._kinds):
            if kind in FINDING:
                self._link_duration(index)
            elif kind in (TEST, IMAGING):
                self._link_value(index)
            elif kind == DRUG:
                self._link_orders(index)
            elif kind == UNKNOWN:
                self._link_any(index)
            if index in self._links and self._is_alias(index):
                earlier = self._links.get(index - 1, [])
                self._links[index - 1] = list(dict.fromkeys(earlier + self._links[index]))
        found: list[tuple[Attribute, ...]] = [()] * len(self._kinds)
        for index, links in self._links.items():
            found[index] = tuple(map(self._attribute, links))
        return found

    def _attribute(self, link: _Link) -> Attribute:
        kind, start, end = link
        first, last = self._prose.source_span(start, end)
        quantity = quantity_of(kind, self._text[start:end])
        return Attribute(kind, first, last, self._prose.source[first:last], *quantity)

    def _link_any(self, index: int) -> None:
        """Under a label that we do not know, what stands beside the mention decides."""
        claimed = self._claimed
        self._link_orders(index)
        if all(kind == "duration" for kind, _, _ in self._links.get(index, ())):
            self._links.pop(index, None)
            self._claimed = claimed
            self._link_duration(index)
            if index not in self._links:
                self._link_value(index)

    def _link_orders(self, index: int) -> None:
        links = self._orders_before(index) + self._orders_after(index)
        if links:
            self._links[index] = links
            self._claimed = max(self._claimed, links[-1][2])
        self._share_route(index)

    def _orders_before(self, index: int) -> list[_Link]:
        """As in 口服X, "IV X" and "a 7-day course of X"."""
        text, position = self._text, self._starts[index]
        floor = max(position - 36, self._claimed, self._ends[index - 1] if index else 0)
        links: list[_Link] = []
        if floor < position and _LEAD_HINT.search(text, max(floor, position - 4), position):
            for order in reversed(list(_ORDER.finditer(text, floor, position))):
                link = _link(order, 0)
                gap = text[order.end() : position]
                if not _LEADS.fullmatch(gap) or (link[0] == "duration" and "of" not in gap):
                    break
                links.insert(0, link)
                position = order.start()
        return links

    def _orders_after(self, index: int) -> list[_Link]:
        text, position = self._text, self._ends[index]
        following = self._next(index)
        limit = min(following, position + _REACH)
        links: list[_Link] = []
        parted = None
        while len(links) < _MAX_ORDERS:
            if links and (aside := _ASIDE.match(text, position)):
                position = aside.end()
                if following < position:  # the solvent is a mention too
                    following = self._next(index, position)
                    limit = min(following, position + _REACH)
            # Cut, so that an order may start in the middle of a word, as in 60mgpobid.
            order = _ORDER.search(text[position:limit])
            if not order or not _ORDER_GAP.fullmatch(gap := order.string[: order.start()]):
                break
            link = _link(order, position)
            if link[0] == "duration" and _NO_DURATION.search(gap):
                break
            parted = len(links) if _PARTED.search(gap) else parted
            if links and links[-1][0] == link[0] == "dose" and _CHANGED.fullmatch(gap):
                links.pop()
            links.append(link)
            position = link[2]
        # In "aspirin, IV heparin", what comes after the comma leads the next drug.
        if parted is not None and following == limit < len(text):
            leads = all(kind != "duration" for kind, _, _ in links[parted:])
            if leads and _LEADS.fullmatch(text, position, following):
                del links[parted:]
        return links

    def _share_route(self, index: int) -> None:
        """Chinese names the route once for a list: 口服X、Y, or X+Y静滴."""
        own = self._route(index)
        for earlier in range(index - 1, max(index - _MAX_LIST, -1), -1):
            links = self._links.get(earlier, [])
            end = max(self._ends[earlier], links[-1][2] if links else 0)
            if not _DRUG_LIST.fullmatch(self._text, end, self._starts[earlier + 1]):
                return
            theirs = self._route(earlier)
            if theirs and not own and theirs[1] < self._starts[earlier]:
                self._links[index] = [theirs, *self._links.get(index, [])]
            if theirs or not own or self._kinds[earlier] != self._kinds[index]:
                return
            self._links[earlier] = [*links, own]

    def _route(self, index: int) -> _Link | None:
        return next((link for link in self._links.get(index, ()) if link[0] == "route"), None)

    def _link_value(self, index: int) -> None:
        text, start, end = self._text, self._starts[index], self._ends[index]
        limit = self._next(index)
        found = _VALUE.match(text, end, end + _REACH)
        # The next mention may begin with a digit, or follow the unit with no space.
        if found and (found.end() > limit or (limit < len(text) and text[limit - 1].isalpha())):
            found = _VALUE.match(text, end, min(limit, end + _REACH))
        if not found and (listed := _AFTER_COMMA.match(text, end, limit)):
            found = None if listed["value"][-1].isdigit() else listed  # only a unit makes it sure
        if found and found.lastgroup == "quality":
            found = _NUMERIC.match(text, found.end(), min(limit, end + _REACH)) or found
        if found and found.lastgroup == "quality":
            for each in self._list_ending_at(index):
                self._links[each] = [("value", *found.span("quality"))]
        elif found and self._kinds[index] != IMAGING and self._is_measurement(found, limit):
            span = found.span("value")
            if span[0] == end + 1 and text[end] == "-" and _SIGNED_TEST.search(text, start, end):
                span = end, span[1]
            tests = _DOUBTFUL_UNITS.get(found["value"][-2:])
            if tests and not tests.search(text, start, end):
                span = span[0], span[0] + len(found["value"][:-1].rstrip())
            self._link_numbers(index, span, limit)
        elif text[start - 1 : start] == " " and self._kinds[index] != UNKNOWN:
            self._link_quality_before(index)
        if index in self._links:
            self._claimed = max(self._claimed, self._links[index][-1][2])

    def _is_measurement(self, found: re.Match[str], limit: int) -> bool:
        """A bare number before a noun counts it: "CT showed 3 nodules", "ECG 2 days later"."""
        text, end = self._text, found.end()
        if _HOW_OFTEN.fullmatch(found["value"]) or text.startswith((" show", " reveal"), end):
            return False  # how often, or when
        if not text[end - 1].isdigit() or "/" in found["value"] or end + 1 >= limit:
            return True
        return ("." in found["value"] and text[end : end + 1] == " ") or not _COUNTED.match(
            text, end
        )

    def _link_numbers(self, index: int, span: tuple[int, int], limit: int) -> None:
        """Several values go to as many tests, as in "AST and ALT were 40 and 52 U/L"."""
        spans = [span]
        while len(spans) < _MAX_LIST and (
            more := _NEXT_VALUE.match(self._text, spans[-1][1], limit)
        ):
            spans.append(more.span("value"))
        tests = self._list_ending_at(index)[: len(spans)]
        if len(tests) < len(spans):
            tests = [index]
        for each, place in zip(reversed(tests), spans, strict=False):
            self._links[each] = [("value", *place)]

    def _link_quality_before(self, index: int) -> None:
        """As in "elevated AST and ALT"."""
        start = self._starts[index]
        floor = max(start - 32, self._claimed, self._ends[index - 1] if index else 0)
        if found := _QUALITY_BEFORE.search(self._text, floor, start):
            self._links[index] = [("value", *found.span(1))]
        else:
            self._inherit(index)

    def _link_duration(self, index: int) -> None:
        text, start, end = self._text, self._starts[index], self._ends[index]
        limit = self._next(index)
        found = _LASTED.match(text, end, min(limit + _LONGEST_DURATION, end + _REACH))
        if found and found.start("duration") < limit:
            for each in self._list_ending_at(index):
                self._links[each] = [("duration", *found.span("duration"))]
            self._claimed = found.end()
        elif text[start - 1 : start] == " ":
            floor = max(start - 60, self._claimed)
            before = text[floor:start]
            has_hint = " of " in before or " h/o " in before
            if has_hint and (found := _HISTORY_OF.search(text, floor, start)):
                self._links[index] = [("duration", *found.span("duration"))]
            else:
                self._inherit(index)

    def _inherit(self, index: int) -> None:
        """What stands before the first item of a list holds for the next."""
        links = self._links.get(index - 1)
        if links and links[0][2] <= self._starts[index - 1] and self._is_listed(index):
            self._links[index] = links

    def _list_ending_at(self, index: int) -> list[int]:
        """The mention, and those with no attribute that are listed before it, nearest first."""
        members = [index]
        has_conjunction = False
        while len(members) < _MAX_LIST and index - 1 not in self._links and self._is_listed(index):
            gap = self._text[self._ends[index - 1] : self._starts[index]]
            if gap in (",", ", ") and not has_conjunction:
                break
            has_conjunction |= "and" in gap
            index -= 1
            members.append(index)
        return members

    def _is_alias(self, index: int) -> bool:
        """As Cr in "creatinine (Cr) 2.1", whose value is both mentions'."""
        text, end = self._text, self._ends[index]
        if not index or text[end : end + 1] != ")" or not self._are_alike(index - 1, index):
            return False
        return text[self._ends[index - 1] : self._starts[index]] in ("(", " (")

    def _is_listed(self, index: int) -> bool:
        if not index or not self._are_alike(index - 1, index):
            return False
        return bool(_LISTED.fullmatch(self._text, self._ends[index - 1], self._starts[index]))

    def _are_alike(self, one: int, other: int) -> bool:
        first, second = self._kinds[one], self._kinds[other]
        return first == second or (first in FINDING and second in FINDING)

    def _next(self, index: int, position: int = 0) -> int:
        """Where the next mention starts. Body parts, such as the 静脉 of 静脉滴注, do not count."""
        starts, position = self._starts, max(position, self._ends[index])
        for later in range(index + 1, min(index + _MAX_LIST, len(starts))):
            if starts[later] >= position and self._kinds[later] != ANATOMY:
                return starts[later]
        return len(self._text)


def _link(order: re.Match[str], offset: int) -> _Link:
    kind = order.lastgroup if order.lastgroup in ("dose", "frequency", "route") else "duration"
    return kind, offset + order.start(), offset + order.end()
