"""The attributes linked to mentions so far, and how the items of a list share them."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from mner.clinical.attributes.patterns import FULL_STOP
from mner.clinical.context import Context
from mner.clinical.rules import FINDINGS
from mner.doc import Link, Mention
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

# In characters, how far after its mention an attribute may end.
REACH = 120
LONGEST_LIST = 12
# A span that the model is less sure of is ignored, and one that reaches `SURE` overrules a pattern.
_LEAST_SCORE = 0.3
SURE = 0.6

_FULL_STOP = lazy_pattern(FULL_STOP)
# The model takes 半年后 and "6/day" for durations.
_NO_DURATION = lazy_pattern(r"[前后]$|/\D")
_LISTED = lazy_pattern(
    r"(?:\"? ?[、及和与伴/+&] ?\"?|伴有|以及|,? (?:and|or) (?:[a-z]+ )?|, ?| with | ?)"
)


class Hint(NamedTuple):
    """A span that the model's `attributes` head found. The grammars decide whose it is."""

    start: int
    end: int
    kind: str
    score: float

    def to_link(self) -> Link:
        return Link(self.start, self.end, self.kind)


class Links(Context):
    """A context whose mentions are linked one by one, in order."""

    def __init__(self, text: str, mentions: Sequence[Mention], hints: Iterable[Span] = ()) -> None:
        super().__init__(text, mentions)
        self.by_mention: dict[int, list[Link]] = {}
        # The text up to here belongs to earlier mentions.
        self.claimed = 0
        self.hints = list(self._outside_mentions(hints))
        self._next_starts = [len(text)] * len(mentions)
        for index in reversed(range(len(mentions) - 1)):
            is_site = self.kinds[index + 1] is Kind.ANATOMY
            self._next_starts[index] = (self._next_starts if is_site else self.starts)[index + 1]
        self._by_kind: defaultdict[Kind, list[int]] = defaultdict(list)
        for index, kind in enumerate(self.kinds):
            self._by_kind[kind].append(index)
        self._hint_starts = [hint.start for hint in self.hints]

    def add(self, index: int, link: Link) -> None:
        self.by_mention[index] = [*self.by_mention.get(index, ()), link]

    def end_of(self, index: int) -> int:
        """Returns where a mention and the attributes after it end."""
        links = self.by_mention.get(index)
        return max(self.ends[index], max(links).end) if links else self.ends[index]

    def hints_between(self, start: int, end: int, kinds: Container[str]) -> list[Hint]:
        """Returns the hints of some kinds that start in a range."""
        first = bisect_left(self._hint_starts, start)
        last = bisect_left(self._hint_starts, end, first)
        return (
            [each for each in self.hints[first:last] if each.kind in kinds] if first < last else []
        )

    def hint_over(self, start: int, end: int) -> Hint | None:
        """Returns the last hint that overlaps a range."""
        index = bisect_left(self._hint_starts, end) - 1
        return self.hints[index] if index >= 0 and self.hints[index].end > start else None

    def find(self, matches: Iterable[re.Match[str]], kind: str) -> list[tuple[Link, bool]]:
        """Returns a pattern's matches and the model's other spans of a kind, in order.

        With each comes whether the model found it. A match that it took for a value is left out.
        """
        hints = {hint for hint in self.hints if hint.kind == kind}
        found = []
        for match in matches:
            near = self.hints_between(match.start() - REACH, match.end(), (kind, "value"))
            over = [hint for hint in near if hint.end > match.start()]
            hints.difference_update(over)
            if not over or any(hint.kind == kind for hint in over):
                found.append((Link(*match.span(), kind), bool(over)))
        return sorted(found + [(hint.to_link(), True) for hint in hints])

    def indexes_of(self, *kinds: Kind) -> list[int]:
        return sorted(index for kind in kinds for index in self._by_kind[kind])

    def is_in_mention(self, start: int, end: int) -> bool:
        """Whether a range overlaps any mention."""
        index = bisect_right(self.ends, start)
        return index < len(self.starts) and self.starts[index] < end

    def sentence_end(self, start: int, limit: int) -> int:
        """Returns where the sentence ends after `start`, within `limit` and `REACH`."""
        limit = min(limit, start + REACH)
        stop = _FULL_STOP.search(self.text, start, limit + 1)
        return min(stop.start(), limit) if stop else limit

    def free_start(self, index: int, reach: int) -> int:
        """Returns where the unclaimed text before a mention starts, at most `reach` before it."""
        return max(self.starts[index] - reach, self.claimed, self.ends[index - 1] if index else 0)

    def next_index(self, index: int) -> int | None:
        """Returns the first mention from `index` on. A body part (静脉滴注) does not count."""
        for later in range(index, min(index + LONGEST_LIST, len(self.starts))):
            if self.kinds[later] is not Kind.ANATOMY:
                return later
        return None

    def next_start(self, index: int) -> int:
        """Returns where the next mention after this one starts, body parts aside."""
        return self._next_starts[index]

    def previous_index(self, offset: int) -> int | None:
        """Returns the last mention that ends by `offset` and within reach, body parts aside."""
        last = bisect_right(self.ends, offset) - 1
        for earlier in range(last, max(last - LONGEST_LIST, -1), -1):
            if self.kinds[earlier] is not Kind.ANATOMY:
                return earlier if offset - self.ends[earlier] <= 2 * REACH else None
        return None

    def list_ending_at(self, index: int, over_commas: bool = False) -> list[int]:
        """Returns a mention and those listed before it, the nearest first.

        A comma alone ends the list, unless a conjunction follows it or `over_commas` is set.
        """
        members = [index]
        while len(members) < LONGEST_LIST and self.is_listed(index):
            gap = self.gap_before(index)
            if gap in (",", ", ") and not over_commas:
                break
            over_commas |= "and" in gap
            index -= 1
            members.append(index)
        return members

    def unlinked_list_ending_at(self, index: int, over_commas: bool = False) -> list[int]:
        """Returns the same list, as far back as its items have no attribute."""
        members = self.list_ending_at(index, over_commas)
        linked = (count for count, each in enumerate(members) if count and each in self.by_mention)
        return members[: next(linked, None)]

    def inherit(self, index: int) -> None:
        """Gives an item what stands before the first of its list: "elevated AST and ALT"."""
        links = self.by_mention.get(index - 1)
        if links and links[0].end <= self.starts[index - 1] and self.is_listed(index):
            self.by_mention[index] = links

    def share_with_full_name(self, index: int) -> None:
        """Gives the links of a name in brackets to the name before it: "creatinine (Cr) 2.1"."""
        if self._follows_alike(index) and self.gap_before(index) in ("(", " ("):
            both = self.by_mention.get(index - 1, []) + self.by_mention[index]
            self.by_mention[index - 1] = list(dict.fromkeys(both))

    def is_listed(self, index: int) -> bool:
        """Whether a mention follows another of its kind as the next item of a list."""
        return self._follows_alike(index) and _LISTED.fullmatch(self.gap_before(index)) is not None

    def _follows_alike(self, index: int) -> bool:
        return index > 0 and are_alike(self.kinds[index - 1], self.kinds[index])

    def _outside_mentions(self, spans: Iterable[Span]) -> Iterable[Hint]:
        """Yields each span without the end of a name that it begins in, as in IL-6|1620."""
        for span in spans:
            start, end = span.start, span.end
            index = bisect_right(self.ends, start)
            while index < len(self.starts) and self.starts[index] < end:
                if self.kinds[index] is Kind.ANATOMY:
                    pass
                elif self.starts[index] <= start:
                    start = self.ends[index]
                else:
                    end = self.starts[index]
                index += 1
            if start != span.start or end != span.end:
                words = self.text[start:end]
                start, end = end - len(words.lstrip(" :-(")), start + len(words.rstrip())
            if start < end and span.score >= _LEAST_SCORE:
                is_false = span.label == "duration" and _NO_DURATION.search(self.text, start, end)
                yield Hint(start, end, "other" if is_false else span.label, span.score)


def are_alike(one: Kind, other: Kind) -> bool:
    """Whether mentions of these kinds can share attributes."""
    return one is other or (one in FINDINGS and other in FINDINGS)
