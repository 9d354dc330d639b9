"""The attributes linked to mentions so far, and how the items of a list share them."""

import re
from collections.abc import Sequence

from mner.clinical.context import Context
from mner.clinical.rules import FINDINGS
from mner.doc import Mention
from mner.records import Kind
from mner.spans import Span

# In characters, how far after its mention an attribute may end.
REACH = 120
LONGEST_LIST = 12

_LISTED = re.compile(r"(?: ?[、及和与伴/+] ?|伴有|,? (?:and|or) (?:[a-z]+ )?|, ?| with | ?)")


class Links(Context):
    """A context whose mentions are linked one by one, in order. A link's label is its kind."""

    def __init__(self, text: str, mentions: Sequence[Mention]) -> None:
        super().__init__(text, mentions)
        self.by_mention: dict[int, list[Span]] = {}
        # The text up to here belongs to earlier mentions.
        self.claimed = 0

    def free_start(self, index: int, reach: int) -> int:
        """Returns where the unclaimed text before a mention starts, at most `reach` before it."""
        return max(self.starts[index] - reach, self.claimed, self.ends[index - 1] if index else 0)

    def next_start(self, index: int, position: int = 0) -> int:
        """Returns where the next mention starts. A body part, as in 静脉滴注, does not count."""
        position = max(position, self.ends[index])
        for later in range(index + 1, min(index + LONGEST_LIST, len(self.starts))):
            if self.starts[later] >= position and self.kinds[later] is not Kind.ANATOMY:
                return self.starts[later]
        return len(self.text)

    def list_ending_at(self, index: int) -> list[int]:
        """Returns a mention and those with no attribute listed before it, the nearest first."""
        members = [index]
        has_conjunction = False
        while len(members) < LONGEST_LIST and self._is_listed(index):
            gap = self.gap_before(index)
            if index - 1 in self.by_mention or (gap in (",", ", ") and not has_conjunction):
                break
            has_conjunction |= "and" in gap
            index -= 1
            members.append(index)
        return members

    def inherit(self, index: int) -> None:
        """Gives an item what stands before the first of its list: "elevated AST and ALT"."""
        links = self.by_mention.get(index - 1)
        if links and links[0].end <= self.starts[index - 1] and self._is_listed(index):
            self.by_mention[index] = links

    def share_with_full_name(self, index: int) -> None:
        """Gives the links of a name in brackets to the name before it: "creatinine (Cr) 2.1"."""
        if index not in self.by_mention or not self.text.startswith(")", self.ends[index]):
            return
        if self._follows_alike(index) and self.gap_before(index) in ("(", " ("):
            both = self.by_mention.get(index - 1, []) + self.by_mention[index]
            self.by_mention[index - 1] = list(dict.fromkeys(both))

    def _is_listed(self, index: int) -> bool:
        return self._follows_alike(index) and _LISTED.fullmatch(self.gap_before(index)) is not None

    def _follows_alike(self, index: int) -> bool:
        return index > 0 and are_alike(self.kinds[index - 1], self.kinds[index])


def are_alike(one: Kind, other: Kind) -> bool:
    """Whether mentions of these kinds can share attributes."""
    return one is other or (one in FINDINGS and other in FINDINGS)
