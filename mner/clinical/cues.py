"""The stage that finds the cues: the words and signs that qualify a mention or end a scope."""

from collections.abc import Iterator, Sequence

from mner.clinical.context import Context
from mner.clinical.phrases import expand
from mner.clinical.relatives import REFLEXIVES, find_pronouns, reread_reflexive
from mner.clinical.rules import FINDINGS
from mner.clinical.scopes import BABIES, MOTHERS
from mner.clinical.vocabulary import Vocabulary
from mner.clinical.word_patterns import either, en, words_of, zh
from mner.doc import ANSWERS, CUES, HEADINGS, LIST_MARKS, Doc
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.spans import Span

_LIST_OPENING = lazy_pattern(r":(?=\n)")
_LIST_MARK = lazy_pattern(r"\n(?:[-*•·]|\d\d?[.)、])? ?")
_LONGEST_ITEM = 1000
_SIGN = lazy_pattern(r"(?<![\w)+])\+|(?<![\w)-])-")
# The cue that a dash stands for where it is a minus sign.
_MINUS = "⊖"
# A spreadsheet's "no" must be its whole cell, unlike the 0 of "nodule: 0.5 cm".
_FLAGS = frozenset(expand(":{| }{0|0.0|n}"))
_CELL_END = lazy_pattern(r" ?(?:[\n。;|]|[,.](?!\d)|\Z)| [^\W\d]{2,24}:")
_SPOKEN_STOPS = frozenset(words_of("spoken_stops"))
_DICTATION = lazy_pattern(rf"\b{en('dictation_words')}\b")
_MOTHER_AS_PATIENT = lazy_pattern(either("mothers_as_patients"))
_BABY_AS_PATIENT = lazy_pattern(either("babies_as_patients"))
_BIRTH = lazy_pattern(either("births"))
_AT_BIRTH = BABIES | MOTHERS
_EXCLUSIONS = ("排除", "除外")
_AMBIGUOUS = frozenset({*_EXCLUSIONS, *REFLEXIVES, "如", "予", "给予", "予以"})
_LONGEST_OPENING = 30
_CONDITION = lazy_pattern(rf"(?:^|[,。;:\n .]){zh('conditions')}[^,。;\n]*,?[即可应需]?$")
_ORDERS_TEST = lazy_pattern(rf"{zh('ordering_verbs')}(?:(?!{zh('result_words')})[^,。;\n])*,?$")
_INSTRUCTS = lazy_pattern(rf"[^。;\n]{{1,40}}?{zh('instructions')}")
_WAS_EXCLUDED = lazy_pattern(r"了|[^,。;\n]{1,12}后(?!再)")


def find_cues(doc: Doc, vocabulary: Vocabulary) -> None:
    """Adds the layers of cues and of list marks. A cue's label is its key in the vocabulary.

    What lies in a mention, a heading or a form's answer is no cue, such as the 无 of 无力 or the
    "history" of "Family history". Nor does a line break between the items of a list end a sentence.
    """
    context = Context(doc.text, doc.mentions)
    list_marks = list(_find_list_marks(context))
    minus_signs = _find_minus_signs(context)
    already_read = [*doc.mentions, *doc.layers[HEADINGS], *doc.layers[ANSWERS]]
    hidden = _mask_of([*already_read, *list_marks, *minus_signs], doc.text)
    cues = vocabulary.cues.find(doc.text, hidden)
    cues = [_reread(context, cue) if cue.label in _AMBIGUOUS else cue for cue in cues]
    cues = [cue for cue in cues if cue.label not in _FLAGS or _CELL_END.match(doc.text, cue.end)]
    if any(cue.label in _SPOKEN_STOPS for cue in cues) and not _DICTATION.search(doc.text):
        cues = [cue for cue in cues if cue.label not in _SPOKEN_STOPS]
    if pronouns := list(find_pronouns(doc.text)):
        cues = _add_pronouns(cues, pronouns)
    if any(cue.label in _AT_BIRTH for cue in cues):
        own = _AT_BIRTH.difference(names_of_others(doc.text))
        cues = [cue for cue in cues if cue.label not in own]
    doc.layers[CUES] = sorted([*cues, *minus_signs]) if minus_signs else cues
    doc.layers[LIST_MARKS] = list_marks


def names_of_others(text: str) -> tuple[str, ...]:
    """Returns the words for the baby in a mother's note, and for the mother in a baby's."""
    if _MOTHER_AS_PATIENT.search(text) and not _BABY_AS_PATIENT.search(text):
        return tuple(BABIES)
    return tuple(MOTHERS) if _BIRTH.search(text) else ()


def _add_pronouns(cues: list[Span], pronouns: Sequence[Span]) -> list[Span]:
    """Returns the cues with the pronouns, which replace any that they overlap: "and she has"."""
    covered = {offset for each in pronouns for offset in range(each.start, each.end)}
    kept = [cue for cue in cues if covered.isdisjoint(range(cue.start, cue.end))]
    return sorted([*kept, *pronouns])


def _reread(context: Context, cue: Span) -> Span:
    """Gives a cue the sense of a plainer one, where the words before it call for that.

    In 行活检排除X, 排除 is the test's aim (以排除), and in 如发热予X, 予 is conditional (则予).
    """
    if cue.label in REFLEXIVES:
        return reread_reflexive(context, cue)
    text, floor = context.text, max(cue.start - _LONGEST_OPENING, 0)
    if cue.label == "如":
        return Span(cue.start, cue.end, "如果") if _INSTRUCTS.match(text, cue.end) else cue
    if cue.label not in _EXCLUSIONS:
        is_conditional = _CONDITION.search(text, floor, cue.start)
        return Span(cue.start, cue.end, "则予") if is_conditional else cue
    is_aim = _ORDERS_TEST.search(text, floor, cue.start) and not _WAS_EXCLUDED.match(text, cue.end)
    return Span(cue.start, cue.end, "以排除") if is_aim else cue


def _mask_of(spans: Sequence[Span], text: str) -> bytearray:
    """Returns a byte for each character of the text, which is 1 where a span covers it."""
    mask = bytearray(len(text))
    for span in spans:
        mask[span.start : span.end] = b"\1" * (span.end - span.start)
    return mask


def _find_list_marks(context: Context) -> Iterator[Span]:
    """Yields what separates the lines under a colon, for as long as each holds only mentions."""
    text = context.text
    for colon in _LIST_OPENING.finditer(text):
        position = colon.end()
        while (mark := _LIST_MARK.match(text, position)) and context.kind_at(mark.end()):
            item_end = context.skip_mentions(mark.end(), separators=(), most=_LONGEST_ITEM)
            is_whole_line = item_end and text[item_end : item_end + 1] in ("\n", "")
            if is_whole_line or (position == colon.end() and mark[0] == "\n"):
                yield Span(*mark.span())
            if not item_end or not is_whole_line:
                break
            position = item_end


def _find_minus_signs(context: Context) -> list[Span]:
    """Returns the dashes before findings on lines that have a plus too: "+cough, -fever"."""
    if "+" not in context.text:
        return []
    minus_signs = []
    line_start = 0
    for line in context.text.split("\n"):
        signs = [
            sign
            for sign in _SIGN.finditer(context.text, line_start, line_start + len(line))
            if context.kind_at(sign.end()) in FINDINGS | {Kind.UNKNOWN}
        ]
        if any(sign[0] == "+" for sign in signs):
            minus_signs += [Span(*sign.span(), _MINUS) for sign in signs if sign[0] == "-"]
        line_start += len(line) + 1
    return minus_signs
