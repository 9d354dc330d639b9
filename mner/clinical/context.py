"""Finds what stands before, between and after the mentions of a text."""

from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence

from mner.clinical.rules import FINDINGS
from mner.doc import Mention
from mner.records import Kind
from mner.spans import Span

# After more characters than this with no mention, the sentence has moved on.
MAX_GAP = 90

# The index of each mention in turn, with the text that leads to it.
Gaps = Iterator[tuple[int, str]]


class Context:
    """A text and its mentions, which are in order and do not overlap. Methods take their indexes.

    `list_marks` are the line breaks and bullets that separate the items of a vertical list.
    """

    def __init__(
        self, text: str, mentions: Sequence[Mention], list_marks: Sequence[Span] = ()
    ) -> None:
        self.text = text
        self.mentions = mentions
        self.starts = [mention.start for mention in mentions]
        self.ends = [mention.end for mention in mentions]
        self.kinds = [mention.kind for mention in mentions]
        self._list_marks = {mark.end: mark.start for mark in list_marks}

    def first_from(self, offset: int) -> int:
        """Returns the index of the first mention that starts at `offset` or later."""
        return bisect_left(self.starts, offset)

    def mentions_in(self, start: int, end: int) -> Sequence[Mention]:
        """Returns the mentions that start in a range."""
        return self.mentions[self.first_from(start) : self.first_from(end)]

    def kind_at(self, offset: int) -> Kind | None:
        """Returns the kind of the mention that starts at `offset`, if one does."""
        index = self.first_from(offset)
        return self.kinds[index] if self.starts[index : index + 1] == [offset] else None

    def is_finding_at(self, offset: int) -> bool:
        return self.kind_at(offset) in FINDINGS

    def is_end_of_mention(self, offset: int) -> bool:
        index = self.first_from(offset) - 1
        return index >= 0 and self.ends[index] == offset

    def gap_before(self, index: int, start: int | None = None) -> str:
        """Returns the text since `start` or the previous mention. A list mark reads as 、."""
        start, end = self.ends[index - 1] if start is None else start, self.starts[index]
        if end in self._list_marks:
            return self.text[start : self._list_marks[end]] + "、"
        return self.text[start:end]

    def gaps(self, start: int, limit: int) -> Gaps:
        """Yields the mentions from `start` to `limit`, until a long gap or a bracket ends them."""
        first = self.first_from(start)
        for index in range(first, bisect_left(self.starts, limit, first)):
            if self.starts[index] - start > MAX_GAP:
                return
            gap = self.gap_before(index, start)
            if index == first and gap.count(")") > gap.count("("):
                return
            yield index, gap
            start = self.ends[index]

    def skip_mentions(self, offset: int, separators: Container[str], most: int) -> int | None:
        """Returns the end of a run of mentions and separators, unless it is longer than `most`."""
        index, limit = self.first_from(offset), offset + most
        while offset <= limit:
            if index < len(self.starts) and self.starts[index] == offset:
                offset = self.ends[index]
                index += 1
            elif offset < len(self.text) and self.text[offset] in separators:
                offset += 1
            else:
                return offset
        return None
