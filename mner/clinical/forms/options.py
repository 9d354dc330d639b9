"""Reads a list of options, as in ☑鼻塞 □耳鸣, where what is not ticked is absent."""

import re
from collections.abc import Iterator, Sequence

from mner.clinical.context import Context
from mner.clinical.forms.signs import (
    BOXES,
    CHECK_MARKS,
    ITEM_END,
    LONGEST_ITEM,
    TICKED,
)
from mner.clinical.rules import TESTS
from mner.clinical.word_patterns import en, zh
from mner.doc import FormAnswer, Mention
from mner.patterns import find_last_end, lazy_pattern
from mner.records import Certainty
from mner.spans import Span

# In characters, how near a tick must be to show that a lone empty box is no bullet.
_REACH = 160

_TICKED = lazy_pattern(TICKED)
_CHECK_MARK = lazy_pattern(f"[{CHECK_MARKS}]")
_OPTION_END = lazy_pattern(rf"{ITEM_END.pattern}|[|:(,]|(?<![ -~]) ")
# An empty box also marks a task that is still to do: "[ ] if fever, send cultures".
_TASK = lazy_pattern(rf"\b{en('task_words')}\b|{zh('task_words')}")
_NUMBER = lazy_pattern(r"[ :]*-?\d")
_ENDS_ROW = lazy_pattern(r"[ |]*(?:[\n。;]|\Z)")

# The boxes of one line or sentence.
_Row = Sequence[re.Match[str]]


def read_options(
    context: Context, choices: Sequence[re.Match[str]]
) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields the mentions of each option that is not ticked, as absent."""
    text = context.text
    for row in _find_rows(text, choices):
        if not _has_options(text, row):
            continue
        for box, start, end in _find_options(context, row):
            if box["ticked"] or _TASK.search(text, start, end):
                continue
            for mention in context.mentions_in(start, end):
                if mention.kind not in TESTS or not _NUMBER.match(text, mention.end):
                    yield mention, FormAnswer(Certainty.ABSENT, Span(*box.span()))


def _find_rows(text: str, choices: Sequence[re.Match[str]]) -> Iterator[_Row]:
    """Yields the boxes of each line that belong to no choice."""
    in_choices = {offset for choice in choices for offset in range(*choice.span())}
    row: list[re.Match[str]] = []
    for box in BOXES.finditer(text):
        if box.start() in in_choices:
            continue
        if row and ITEM_END.search(text, row[-1].end(), box.start()):
            yield row
            row = []
        row.append(box)
    if row:
        yield row


def _has_options(text: str, row: _Row) -> bool:
    """Whether the signs of a row are a form's boxes, and not bullets or signs for "times"."""
    floor, limit = max(row[0].start() - _REACH, 0), row[-1].end() + _REACH
    if any(box["ticked"] for box in row):
        has_check_mark = any(_CHECK_MARK.search(box[0]) for box in row)
        return has_check_mark or not any(box["cross"] for box in row)
    if any(box["cross"] for box in row):
        is_alone = not any(text[box.end() : box.end() + 1].isalnum() for box in row)
        return is_alone and _CHECK_MARK.search(text, floor, limit) is not None
    if row[0][0] == "○":  # with no ● beside it, a ring may even be a yes
        return False
    says_no = any(map(str.isalpha, row[0][0]))  # as (无) does
    return len(row) > 1 or says_no or _TICKED.search(text, floor, limit) is not None


def _find_options(context: Context, row: _Row) -> Iterator[tuple[re.Match[str], int, int]]:
    """Yields each box with the range of its words."""
    text, boxes_follow = context.text, _boxes_follow_words(context, row)
    floors = [0, *(box.end() for box in row[:-1])]
    limits = [*(box.start() for box in row[1:]), len(text)]
    for box, floor, limit in zip(row, floors, limits, strict=True):
        if boxes_follow:
            floor = max(floor, box.start() - LONGEST_ITEM)
            words = text[floor : box.start()].rstrip(" |:")
            yield box, find_last_end(_OPTION_END, text, floor, floor + len(words)), box.start()
        else:
            limit = min(limit, box.end() + LONGEST_ITEM)
            found = _OPTION_END.search(text, box.end() + 1, limit)
            yield box, box.end(), found.start() if found else limit


def _boxes_follow_words(context: Context, row: _Row) -> bool:
    """Whether a row ends in a box, or its first box touches the end of a mention and no start."""
    first = row[0]
    if _ENDS_ROW.match(context.text, row[-1].end()):
        return True
    return context.is_end_of_mention(first.start()) and not context.kind_at(first.end())
