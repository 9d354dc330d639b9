"""Covers a record with overlapping windows, each short enough for the encoder."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Window:
    """Tokens `start:end` that a model reads at once. It tags those of `core_start:core_end`.

    The cores of a record's windows tile it exactly. The rest is context.
    """

    start: int
    core_start: int
    core_end: int
    end: int


def cover(sizes: Sequence[int], capacity: int, margin: int) -> Iterator[Window]:
    """Yields windows of at most `capacity` pieces over tokens of `sizes` pieces each.

    A core has as many whole tokens of context on each side as fit in `margin` pieces.
    """
    if max(sizes, default=0) > capacity - 2 * margin:
        raise ValueError(f"a window of {capacity} pieces has no room inside margins of {margin}")
    before = [0, *itertools.accumulate(sizes)]

    def last_within(pieces: int) -> int:
        return bisect.bisect_right(before, pieces) - 1

    core_start = 0
    while core_start < len(sizes):
        start = bisect.bisect_left(before, before[core_start] - margin)
        end = last_within(before[start] + capacity)
        core_end = end if end == len(sizes) else last_within(before[start] + capacity - margin)
        yield Window(start=start, core_start=core_start, core_end=core_end, end=end)
        core_start = core_end
