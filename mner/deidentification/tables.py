"""Finds the identifiers in a table within a record, by the headings of their columns."""

from collections.abc import Callable, Iterator

from mner.deidentification.fields import NO_VALUES, fold_key, label_heading
from mner.deidentification.guesses import WORD_LABELS
from mner.deidentification.passage import Passage
from mner.deidentification.words import listed
from mner.deidentification.zh.places import is_unnamed
from mner.patterns import lazy_pattern
from mner.spans import Span

_LONGEST_HEADING, _LONGEST_CELL = 20, 60
# "Name" also heads a list of drugs or tests, which has none of these beside it.
_PERSONAL_HEADINGS = listed("en", "personal_headings")
_ID_HEADINGS = listed("zh", "id_headings", "bed_headings") | listed(
    "en", "id_headings", "bed_headings"
)

_LINE = lazy_pattern(r"[^\r\n]+")
_CELL = lazy_pattern(r"(?:^|[\t|｜]) *(?P<value>[^\t|｜]*)")
_NO_HEADER = lazy_pattern(r"[\d:：]")


def find_cells(passage: Passage, is_free: Callable[[Span], bool]) -> Iterator[Span]:
    """Yields the cells under headings such as 姓名. A tab or a bar separates the cells.

    `is_free` says that a span holds no identifier. A row that holds one is a form's, and no header.
    """
    if "\t" not in passage.source and "|" not in passage.text:
        return
    labels: list[str | None] = []
    for line in _LINE.finditer(passage.source):
        cells = list(_CELL.finditer(line[0]))
        values = [cell["value"].rstrip() for cell in cells]
        may_be_header = len(cells) > 1 and not _NO_HEADER.search(line[0])
        header = _label_columns(values) if may_be_header else []
        if any(header) and is_free(_to_text(passage, *line.span(), "")):
            labels = header
            continue
        if len(cells) != len(labels):
            labels = []
        for cell, value, label in zip(cells, values, labels, strict=False):
            if label and _may_identify(fold_key(value), label):
                start = line.start() + cell.start("value")
                yield _to_text(passage, start, start + len(value), label)


def _label_columns(headings: list[str]) -> list[str | None]:
    if max(map(len, headings)) > _LONGEST_HEADING:
        return []
    folded = list(map(fold_key, headings))
    is_personal = not _PERSONAL_HEADINGS.isdisjoint(folded)
    return [_label_column(each) if is_personal or not each.isascii() else None for each in folded]


def _label_column(heading: str) -> str | None:
    if heading in _ID_HEADINGS:
        return "id"
    label = label_heading(heading)
    return label if label in WORD_LABELS else None


def _may_identify(value: str, label: str) -> bool:
    has_content = any(map(str.isdecimal if label == "id" else str.isalpha, value))
    is_named = value not in NO_VALUES and not is_unnamed(value)
    return has_content and len(value) <= _LONGEST_CELL and is_named


def _to_text(passage: Passage, start: int, end: int, label: str) -> Span:
    return Span(passage.offsets.to_text(start), passage.offsets.to_text(end), label)
