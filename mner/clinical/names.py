"""Finds the name within each mention, without the cues and headings that a model took in."""

import re
from bisect import bisect_right

from mner.clinical.prose import Prose
from mner.clinical.sections import find_listed_headings
from mner.clinical.vocabulary import Vocabulary

_LEADING_MARKS = re.compile(r"[ \n:,;.、。-]*")


def find_names(prose: Prose, kinds: str, vocabulary: Vocabulary) -> list[tuple[int, int] | None]:
    """Returns the span of each mention's name, or `None` if it is only a cue or a heading."""
    text = prose.text
    hits = vocabulary.cues.find(text)
    cue_ends = {start: end for start, end, meaning in hits if meaning.rules or meaning.stop}
    looks_back = {end for _, end, meaning in hits if any(not r.forward for r in meaning.rules)}
    headings = find_listed_headings(prose, kinds, vocabulary)
    heading_starts = [heading.start for heading in headings]

    def name(start: int, end: int) -> tuple[int, int] | None:
        if text[start:end] in vocabulary.names:
            return start, end
        first, last = start, end
        while first < last and (index := bisect_right(heading_starts, first)):
            if headings[index - 1].end <= first:
                break
            first = _skip_marks(text, headings[index - 1].end)
        for left, right, key in vocabulary.not_in_names.find(text[start:end]):
            if start + right == end and left and end in looks_back and key == "never_hold":
                last = start + len(text[start : start + left].rstrip(" :-("))
            elif key == "never_hold" or (not left and text.startswith(" ", start + right)):
                first = max(first, _skip_marks(text, start + right))
        return None if first >= last or cue_ends.get(first, 0) >= last else (first, last)

    return list(map(name, prose.starts, prose.ends))


def _skip_marks(text: str, position: int) -> int:
    marks = _LEADING_MARKS.match(text, position)
    return marks.end() if marks else position
