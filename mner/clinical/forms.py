"""The stage that reads a form's answers: tick boxes, and a written yes or no.

A box may stand before its words or after them. The words are either an answer, as in
哮喘 □有 ☑无, or an option, as in `[x] gout [ ] asthma`.
"""

import re
from collections.abc import Iterator, Sequence

from mner.clinical.context import Context
from mner.clinical.rules import TESTS
from mner.clinical.word_patterns import either, meanings
from mner.doc import ANSWERS, Doc, FormAnswer, Mention
from mner.patterns import lazy_pattern
from mner.records import Certainty, Kind
from mner.spans import Span

# In characters, how long a question or an option may be, and how far up its column's header.
_LONGEST_ITEM = 80
_LONGEST_TABLE = 2000

_CERTAINTIES = {word: Certainty(meaning) for word, meaning in meanings("answers").items()}
_TICKED = r"(?:[\[(〔【] ?[x√✓✔有是] ?[\])〕】]|\[y\]|[☑☒⊠■●√✓✔])"
_EMPTY = r"(?:\[n?\]|[\[(〔【][ 无否][\])〕】]|[□☐○])"
_BOX = rf"(?:{_TICKED}|{_EMPTY})"
_WORD = rf"(?<![a-z有是])(?!有无|是否){either('answers')}(?![a-z])"
_BETWEEN = r"(?: ?\([^()\n]{0,24}\))?[ ,/|]*"

_ANY_BOX = lazy_pattern(r"[☑☒⊠■●√✓✔□☐○]|[\[(〔【] ?[xyn有是无否]? ?[\])〕】]")
_BOXES = lazy_pattern(rf"(?P<ticked>{_TICKED})|{_EMPTY}|(?P<cross>[×✗✘](?! ?[\w.]*\d|[两三半]))")
_CHECK_MARK = lazy_pattern("[√✓✔]")
_WORDS = lazy_pattern(_WORD)
# In ☑无发热, 无 is no answer but the start of an option.
_CHOICE = lazy_pattern(
    rf"(?:{_WORD} ?{_BOX}{_BETWEEN})+{_WORD} ?{_BOX}"
    rf"|(?:{_BOX} ?{_WORD}{_BETWEEN})+{_BOX} ?{_WORD}"
    rf"|{_BOX} ?{_WORD}(?! ?[a-z]|\w)"
    rf"|(?P<columns>(?P<opens_row>(?<=\n))?{_BOX}[ |]*{_BOX})(?(opens_row)|(?=[ |]*(?:\n|\Z)))"
)
_COLUMN_HEADER = lazy_pattern(rf"({_WORD})[ |/]+({_WORD})[ |]*\n")
_ITEM_END = lazy_pattern(r"[\n。;]|\. ")
_OPTION_END = lazy_pattern(rf"{_ITEM_END.pattern}|[|:(,]|(?<![ -~]) ")
# An empty box also marks a task that is still to do: "[ ] if fever, send cultures".
_CONDITION = lazy_pattern(r"\b(?:if|watch|monitor)\b|[如若]")
_NUMBER = lazy_pattern(r"[ :]*-?\d")
_ENDS_ROW = lazy_pattern(r"[ |]*(?:[\n。;]|\Z)")
# An answer fills a field or ends a row. In "yes (no)", the brackets are a ring around the other.
_FIELD_END = rf" ?(?:[\n。.,;|]|\((?!{_WORD})|\Z)| [^\s:,]{{1,24}}:"
_WRITTEN_ANSWER = lazy_pattern(
    rf"(?: ?[:=] ?| - |\? (?:[-—] )?| (?=\w+(?: \(|\n|\Z)))(?P<word>{_WORD})(?={_FIELD_END})"
)


def read_answers(doc: Doc) -> None:
    """Gives each mention that a form asks about its answer, and adds the layer of the answers."""
    context = Context(doc.text, doc.mentions)
    answers = dict(_read_written_answers(context))
    choices: list[re.Match[str]] = []
    if _ANY_BOX.search(doc.text):
        choices = list(_CHOICE.finditer(doc.text))
        answers.update(_read_choices(context, choices))
        answers.update(_read_options(context, choices))
    for mention, answer in answers.items():
        for each in (mention, *mention.nested):
            if each.kind is not Kind.ANATOMY:
                each.facts.answer = answer
    places = {choice.span() for choice in choices}
    places.update((each.words.start, each.words.end) for each in answers.values())
    doc.layers[ANSWERS] = [Span(*place) for place in sorted(places)]


def _read_written_answers(context: Context) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields each mention whose field or row ends in an answer. A test's answer is its value."""
    for found in _WRITTEN_ANSWER.finditer(context.text):
        if context.is_end_of_mention(found.start()):
            mention = context.mentions[context.first_from(found.start()) - 1]
            if mention.kind not in TESTS:
                yield mention, FormAnswer(_CERTAINTIES[found["word"]], Span(*found.span()))


def _read_choices(
    context: Context, choices: Sequence[re.Match[str]]
) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields the mentions of the question before each choice of answers."""
    text, position = context.text, 0
    for choice in choices:
        floor = max(position, choice.start() - _LONGEST_ITEM)
        position = choice.end()
        if certainty := _find_ticked_answer(text, choice):
            answer = FormAnswer(certainty, Span(*choice.span()))
            for mention in _find_question(context, floor, choice):
                if certainty is not Certainty.PRESENT or mention.kind not in TESTS:
                    yield mention, answer


def _find_question(context: Context, floor: int, choice: re.Match[str]) -> Sequence[Mention]:
    """Returns the mentions in a choice's row. They are none if the row lists options."""
    if choice["opens_row"] is not None:
        limit = choice.end() + _LONGEST_ITEM
        row_end = _ITEM_END.search(context.text, choice.end(), limit)
        return _mentions_in(context, choice.end(), row_end.start() if row_end else limit)
    limit = choice.start()
    start = _last_end(context.text, floor, limit, _ITEM_END)
    mentions = _mentions_in(context, start, limit)
    has_options = mentions and _BOXES.search(context.text, start + 1, mentions[-1].start)
    return [] if has_options else mentions


def _find_ticked_answer(text: str, choice: re.Match[str]) -> Certainty | None:
    """Returns what a choice says. With no tick, or ticks that disagree, it stays in doubt."""
    words: Sequence[str] = _WORDS.findall(_BOXES.sub(" ", choice[0]))
    if choice["columns"]:
        floor = max(choice.start() - _LONGEST_TABLE, 0)
        words = next(reversed(_COLUMN_HEADER.findall(text, floor, choice.start())), ())
    ticks = [box["ticked"] for box in _BOXES.finditer(text, *choice.span())]
    if len(words) != len(ticks) or ticks == [None]:
        return None
    said = {_CERTAINTIES[word] for word, tick in zip(words, ticks, strict=True) if tick}
    return said.pop() if len(said) == 1 else Certainty.POSSIBLE


def _read_options(
    context: Context, choices: Sequence[re.Match[str]]
) -> Iterator[tuple[Mention, FormAnswer]]:
    """Yields the mentions of each option that is not ticked, as absent."""
    text = context.text
    for row in _rows_of_boxes(text, choices):
        if all(box[0] == "○" for box in row):
            continue  # with no ● beside it, a ring is a bullet, or even a yes
        boxes_follow = _boxes_follow_words(context, row)
        starts = [box.start() for box in row[1:]]
        ends = [box.end() for box in row[:-1]]
        for box, floor, limit in zip(row, [0, *ends], [*starts, len(text)], strict=True):
            if box["ticked"]:
                continue
            if boxes_follow:
                floor, end = max(floor, box.start() - _LONGEST_ITEM), box.start()
                words = text[floor:end].rstrip(" |:")
                start = _last_end(text, floor, floor + len(words), _OPTION_END)
            else:
                start, limit = box.end(), min(limit, box.end() + _LONGEST_ITEM)
                found = _OPTION_END.search(text, start + 1, limit)
                end = found.start() if found else limit
            if _CONDITION.search(text, start, end):
                continue
            answer = FormAnswer(Certainty.ABSENT, Span(*box.span()))
            for mention in _mentions_in(context, start, end):
                if mention.kind not in TESTS or not _NUMBER.match(text, mention.end):
                    yield mention, answer


def _rows_of_boxes(text: str, choices: Sequence[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """Yields the boxes of each line that belong to no choice. A cross needs a tick in the text."""
    has_check_marks = _CHECK_MARK.search(text) is not None
    in_choices = {offset for choice in choices for offset in range(*choice.span())}
    row: list[re.Match[str]] = []
    for box in _BOXES.finditer(text):
        if box.start() in in_choices or (box["cross"] and not has_check_marks):
            continue
        if row and _ITEM_END.search(text, row[-1].end(), box.start()):
            yield row
            row = []
        row.append(box)
    if row:
        yield row


def _boxes_follow_words(context: Context, row: Sequence[re.Match[str]]) -> bool:
    """Whether a row ends in a box, or its first box touches the end of a mention and no start."""
    first = row[0]
    if _ENDS_ROW.match(context.text, row[-1].end()):
        return True
    return context.is_end_of_mention(first.start()) and not context.kind_at(first.end())


def _last_end(text: str, floor: int, limit: int, pattern: re.Pattern[str]) -> int:
    """Returns where the last match in a range ends, or else the range's start."""
    return max((found.end() for found in pattern.finditer(text, floor, limit)), default=floor)


def _mentions_in(context: Context, start: int, end: int) -> Sequence[Mention]:
    return context.mentions[context.first_from(start) : context.first_from(end)]
