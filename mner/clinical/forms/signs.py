"""The patterns of a form's boxes and answers."""

from mner.clinical.word_patterns import either, meanings
from mner.patterns import lazy_pattern
from mner.records import Certainty

# In characters, how long a question or an option may be.
LONGEST_ITEM = 80

CHECK_MARKS = "√✓✔"
_FULL_BOXES, _EMPTY_BOXES = "☑☒⊠■●", "□☐○"
_OPEN, _CLOSE = r"[\[(〔【]", r"[\])〕】]"

TICKED = rf"(?:{_OPEN} ?[x{CHECK_MARKS}有是] ?{_CLOSE}|\[y\]|[{_FULL_BOXES}{CHECK_MARKS}])"
_EMPTY = rf"(?:\[n?\]|{_OPEN}[ 无否]{_CLOSE}|[{_EMPTY_BOXES}])"
BOX = rf"(?:{TICKED}|{_EMPTY})"
BOXES = lazy_pattern(rf"(?P<ticked>{TICKED})|{_EMPTY}|(?P<cross>[×✗✘](?! ?[\w.]*\d|[两三半]))")
# A quick test of whether a text may have a box.
ANY_BOX = lazy_pattern(
    rf"[{_FULL_BOXES}{_EMPTY_BOXES}{CHECK_MARKS}]|{_OPEN} ?[xyn有是无否]? ?{_CLOSE}"
)

CERTAINTIES = {word: Certainty(meaning) for word, meaning in meanings("answers").items()}
ANSWER = rf"(?<![a-z有是])(?!有无|是否){either('answers')}(?![a-z])"
ITEM_END = lazy_pattern(r"[\n。;]|\. ")
