"""Reads a choice of answers, as in 哮喘 □有 ☑无, and finds the question that it answers."""

import re
from collections.abc import Iterator, Sequence

from mner.clinical.context import Context
from mner.clinical.forms.signs import (
    ANSWER,
    BOX,
    BOXES,
    CERTAINTIES,
    ITEM_END,
    LONGEST_ITEM,
)
from mner.clinical.rules import TESTS
from mner.clinical.word_patterns import either, en, zh
from mner.doc import FormAnswer, Mention
from mner.patterns import find_last_end, lazy_pattern
from mner.records import Certainty
from mner.spans import Span

# In characters, how far above its boxes a column's header may be.
_LONGEST_TABLE = 2000

_BETWEEN = r"(?: ?\([^()\n]{0,24}\))?[ ,/|]*"
_BOXES_AFTER = rf"(?:{ANSWER} ?{BOX}{_BETWEEN})+{ANSWER} ?{BOX}"
_BOXES_BEFORE = rf"(?:{BOX} ?{ANSWER}{_BETWEEN})+{BOX} ?{ANSWER}"
# In ☑无发热, 无 is no answer but the start of an option.
_ONE_ANSWER = rf"{BOX} ?{ANSWER}(?! ?[a-z]|\w)"
_COLUMNS = rf"(?P<opens_row>(?<=\n))?{BOX}[ |]*{BOX}(?(opens_row)|(?=[ |]*(?:\n|\Z)))"
CHOICE = lazy_pattern(rf"{_BOXES_AFTER}|{_BOXES_BEFORE}|{_ONE_ANSWER}|(?P<columns>{_COLUMNS})")
_ANSWERS = lazy_pattern(ANSWER)
_COLUMN_HEADER = lazy_pattern(rf"({ANSWER})[ |/]+({ANSWER})[ |]*\n")

# Other words after the last name would make another question of it: 高血压是否控制.
_AFTER_NAMES = lazy_pattern(
    rf"(?:{zh('question_endings')}| {en('question_endings')}\b[^:?\n]{{0,40}}?|\([^()]*\))?"
    rf"[ :?|.…_-]*+(?:{BOX}[^\n:]*)?"
)
_LISTED = lazy_pattern(rf"(?:病?史)?[ ,]*(?:[、/]|{either('conjunctions')})? ?")
# A yes to "Free of pain?" is a denial.
_REVERSED = lazy_pattern(rf"(?<!有){zh('reversing_words')}|\b{en('reversing_words')}\b")
_FIELD_START = lazy_pattern(rf"{ITEM_END.pattern}|[:,]")


def read_choices(
    context: Context, choices: Sequence[re.Match[str]]
) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields the mentions of each choice's question, with the answer that is ticked."""
    position = 0
    for choice in choices:
        floor = max(position, choice.start() - LONGEST_ITEM)
        position = choice.end()
        if certainty := _find_ticked_answer(context.text, choice):
            answer = FormAnswer(certainty, Span(*choice.span()))
            for mention in _find_question(context, floor, choice):
                if certainty is not Certainty.PRESENT or mention.kind not in TESTS:
                    yield mention, answer


def _find_ticked_answer(text: str, choice: re.Match[str]) -> Certainty | None:
    """Returns what a choice says. With no tick, or ticks that disagree, it stays in doubt."""
    words: Sequence[str] = _ANSWERS.findall(BOXES.sub(" ", choice[0]))
    if choice["columns"]:
        floor = max(choice.start() - _LONGEST_TABLE, 0)
        words = next(reversed(_COLUMN_HEADER.findall(text, floor, choice.start())), ())
    ticks = [box["ticked"] for box in BOXES.finditer(text, *choice.span())]
    if len(words) != len(ticks) or ticks == [None]:
        return None
    said = {CERTAINTIES[word] for word, tick in zip(words, ticks, strict=True) if tick}
    return said.pop() if len(said) == 1 else Certainty.POSSIBLE


def _find_question(context: Context, floor: int, choice: re.Match[str]) -> Sequence[Mention]:
    """Returns the list of names that a choice is about, if its question is plainly of them."""
    text = context.text
    if choice["opens_row"] is not None:
        limit = choice.end() + LONGEST_ITEM
        row_end = ITEM_END.search(text, choice.end(), limit)
        return context.mentions_in(choice.end(), row_end.start() if row_end else limit)
    floor = find_last_end(ITEM_END, text, floor, choice.start())
    earliest, end = context.first_from(floor), context.first_from(choice.start())
    if earliest == end or not _AFTER_NAMES.fullmatch(text, context.ends[end - 1], choice.start()):
        return []
    first = end - 1
    while first > earliest and _is_listed(context.gap_before(first), text[context.starts[first]]):
        first -= 1
    start = find_last_end(_FIELD_START, text, floor, context.starts[first])
    is_option = BOXES.search(text, floor + 1, context.starts[end - 1])
    is_reversed = _REVERSED.search(text, start, context.starts[first])
    return [] if is_option or is_reversed or text[start] == "戒" else context.mentions[first:end]


def _is_listed(gap: str, following: str) -> bool:
    """Whether two names are of one list. In Chinese, a space or a comma separates two fields."""
    return bool(_LISTED.fullmatch(gap)) and (following.isascii() or gap not in (" ", ","))
