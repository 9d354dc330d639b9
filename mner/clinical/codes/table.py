"""Reads a term table as databases and spreadsheets save it."""

import csv
import logging
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mner.clinical.codes.columns import Columns, heads_no_name, named_columns, unnamed_columns
from mner.errors import MnerError
from mner.files import read_lines, undecodable

_log = logging.getLogger(__name__)

DEFAULT_SYSTEM = "local"
_DELIMITERS = "\t,;|"
# Lines in which to look for the header, past titles and empty rows.
_HEADER_WITHIN = 50
_SEPARATOR = re.compile(r"[|｜;；\r\n]")
# In "diabetes, type 2" the comma parts no synonyms.
_COMMA = re.compile(
    r"[,，、](?!\s*(?:\d|[不未伴]|[急慢]性$|(?:type|stage|grade|with|without|unspecified|nos)\b"
    r"|(?:acute|chronic|left|right|benign|malignant)\s*(?:,|$)))",
    re.IGNORECASE,
)
_EMPTY = frozenset({"", "-", "/", "无", "null", "n/a", "#n/a", "\\n"})
# As pandas writes a numeric code. Shorter ones are real, such as ICD-9's 250.0.
_WHOLE_NUMBER = re.compile(r"^(\d{5,})\.0$")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_LABELS = {
    "疾病": "disease",
    "诊断": "disease",
    "症状": "symptom",
    "部位": "anatomy",
    "解剖部位": "anatomy",
    "药物": "drug",
    "药品": "drug",
    "手术": "procedure",
    "检验": "lab_test",
    "影像": "imaging",
}


@dataclass(frozen=True, slots=True)
class Term:
    """One name of a code. With a `label`, it is only for entities of that label."""

    code: str
    name: str
    system: str = DEFAULT_SYSTEM
    label: str = ""
    is_synonym: bool = False


def read_terms(path: Path, encoding: str) -> list[Term]:
    lines = list(read_lines(path, encoding))
    if any("\0" in line[:2] for line in lines[:2]):  # how UTF-16 looks when read as anything else
        raise MnerError(undecodable(path, encoding))
    lines = [line.replace("\0", "") for line in lines]  # the padding of fixed-width exports
    start, delimiter, columns = _layout(path, lines)
    terms: list[Term] = []
    incomplete = []
    for number, cells in _rows(path, lines, start, delimiter):
        if any(cells[columns.width :]) and not columns.is_open_ended:
            raise MnerError(
                f"{path}:{number}: more cells than the header names; "
                f"quote a name that holds {delimiter!r}"
            )
        if found := _terms(cells, columns):
            if _ROUNDED.fullmatch(code := found[0].code):
                raise MnerError(
                    f"{path}:{number}: a spreadsheet has rounded the code to {code}; "
                    "export the table again with that column as text"
                )
            terms += found
        elif any(cells):
            incomplete.append(number)
    if not terms:
        raise MnerError(f"{path} has no row with both a code and a name")
    if incomplete:
        message = "%s: skipping %d rows that lack a code or a name, first at line %d"
        _log.warning(message, path, len(incomplete), incomplete[0])
    return terms


def _layout(path: Path, lines: Sequence[str]) -> tuple[int, str, Columns]:
    """How many lines stand before the terms, the delimiter, and the columns."""
    opening = [
        {delimiter: _cells(line, delimiter) for delimiter in _DELIMITERS}
        for line in lines[:_HEADER_WITHIN]
    ]
    for index, readings in enumerate(opening):
        for delimiter, cells in readings.items():
            if columns := named_columns(cells):
                return index + 1, delimiter, columns
    layouts = [
        (index, delimiter, columns)
        for index, readings in enumerate(opening)
        for delimiter, cells in readings.items()
        if (columns := unnamed_columns(cells))
    ]
    # A title may look like a row, so the rows vote. A tie goes to the later.
    if layouts:
        usual = statistics.mode(layout[1:] for layout in reversed(layouts))
        index, delimiter, columns = next(layout for layout in layouts if layout[1:] == usual)
        # Under headings that we do not know, a third column could be anything.
        above = [readings[delimiter] for readings in opening[:index]]
        if not any(any(cells[2:]) or heads_no_name(cells) for cells in above):
            return index, delimiter, columns
    raise MnerError(
        f"cannot tell the columns of {path}; give it a header row such as code,name,synonyms"
    )


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _rows(
    path: Path, lines: Sequence[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error:
        message = f"{path}:{number}: a quoted cell is not closed, or text follows its quote"
        raise MnerError(message) from None


def _terms(cells: Sequence[str], columns: Columns) -> list[Term]:
    def cell(index: int | None) -> str:
        text = cells[index] if index is not None and index < len(cells) else ""
        return "" if text.lower() in _EMPTY else text

    code, name = _WHOLE_NUMBER.sub(r"\1", cell(columns.code)), cell(columns.name)
    lists = map(cell, [*columns.synonyms, *range(columns.width, len(cells))])
    synonyms = [synonym for text in lists if text for synonym in _split(text)]
    system = cell(columns.system) or DEFAULT_SYSTEM
    label = cell(columns.label).lower()
    return [
        Term(code, text, system, _LABELS.get(label, label), is_synonym=index > 0)
        for index, text in enumerate([name, *synonyms])
        if code and text
    ]


def _split(synonyms: str) -> list[str]:
    """Commas part synonyms only in a cell that has no clearer separator."""
    separator = _SEPARATOR if _SEPARATOR.search(synonyms) else _COMMA
    return [synonym.strip() for synonym in separator.split(synonyms)]
