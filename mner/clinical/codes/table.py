"""Reads a term table as databases and spreadsheets save it."""

import logging
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mner.clinical.codes.columns import (
    Columns,
    columns_from_header,
    columns_from_values,
    has_other_heading,
)
from mner.errors import MnerError
from mner.tables import WRONG_QUOTES, Row, read_table

_log = logging.getLogger(__name__)

DEFAULT_SYSTEM = "local"
_SEPARATOR = re.compile(r"[|｜;；\r\n]")
# In "diabetes, type 2" the comma does not separate synonyms.
_COMMA = re.compile(
    r"[,，、](?!\s*(?:\d|[不未伴]|[急慢]性$|(?:type|stage|grade|with|without|unspecified|nos)\b"
    r"|(?:acute|chronic|left|right|benign|malignant)\s*(?:,|$)))",
    re.IGNORECASE,
)
_EMPTY = frozenset({"", "-", "/", "无", "null", "n/a", "#n/a", "\\n"})
# pandas adds .0 to a numeric code. In a short code it is real, as in ICD-9's 250.0.
_WHOLE_NUMBER = re.compile(r"^(\d{5,})\.0$")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
CHINESE_LABELS = {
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
    "过敏原": "allergen",
    "嗜好": "habit",
    "微生物": "organism",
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
    """Reads every name and synonym in a term table. Raises `MnerError` if the table is unclear."""
    table = read_table(path, encoding)
    first_line, delimiter, columns = _find_layout(path, list(table.opening()))
    terms: list[Term] = []
    incomplete = []
    for row in table.rows(first_line=first_line, delimiter=delimiter, skip_spaces=True):
        cells = [cell.strip() for cell in row.cells]
        if row.has_wrong_quotes:
            raise MnerError(f"{path}:{row.line}: {WRONG_QUOTES}")
        if any(cells[columns.width :]) and not columns.is_open_ended:
            raise MnerError(
                f"{path}:{row.line}: more cells than the header names; "
                f"quote a name that holds {delimiter!r}"
            )
        if found := _to_terms(cells, columns):
            if _ROUNDED.fullmatch(code := found[0].code):
                raise MnerError(
                    f"{path}:{row.line}: a spreadsheet has rounded the code to {code}; "
                    "export the table again with that column as text"
                )
            terms += found
        elif any(cells):
            incomplete.append(row.line)
    if not terms:
        raise MnerError(f"{path} has no row with both a code and a name")
    if incomplete:
        message = "%s: skipping %d rows that lack a code or a name, first at line %d"
        _log.warning(message, path, len(incomplete), incomplete[0])
    return terms


def _find_layout(path: Path, opening: Sequence[Row]) -> tuple[int, str, Columns]:
    """Returns the line on which the terms start, the delimiter and the columns."""
    for row in opening:
        if columns := columns_from_header(row.cells):
            return row.line + 1, row.delimiter, columns
    layouts = [
        (row.line, row.delimiter, columns)
        for row in opening
        if (columns := columns_from_values(row.cells))
    ]
    # A title may look like a row, so take the most common layout. In a tie, take the later one.
    if layouts:
        usual = statistics.mode(layout[1:] for layout in reversed(layouts))
        line, delimiter, columns = next(layout for layout in layouts if layout[1:] == usual)
        # Under headings that we do not know, a third column could be anything.
        above = [row.cells for row in opening if row.line < line and row.delimiter == delimiter]
        if not any(any(cells[2:]) or has_other_heading(cells) for cells in above):
            return line, delimiter, columns
    raise MnerError(
        f"cannot tell the columns of {path}; give it a header row such as code,name,synonyms"
    )


def _to_terms(cells: Sequence[str], columns: Columns) -> list[Term]:
    """Returns a term for the row's name, and one for each synonym."""

    def cell(index: int | None) -> str:
        text = cells[index] if index is not None and index < len(cells) else ""
        return "" if text.lower() in _EMPTY else text

    code, name = _WHOLE_NUMBER.sub(r"\1", cell(columns.code)), cell(columns.name)
    lists = map(cell, [*columns.synonyms, *range(columns.width, len(cells))])
    synonyms = [synonym for text in lists if text for synonym in _split_synonyms(text)]
    system = cell(columns.system) or DEFAULT_SYSTEM
    label = cell(columns.label).lower()
    label = CHINESE_LABELS.get(label, label)
    return [
        Term(code=code, name=text, system=system, label=label, is_synonym=index > 0)
        for index, text in enumerate([name, *synonyms])
        if code and text
    ]


def _split_synonyms(synonyms: str) -> list[str]:
    """Splits a cell of synonyms. Commas count only if the cell has no clearer separator."""
    separator = _SEPARATOR if _SEPARATOR.search(synonyms) else _COMMA
    return [synonym.strip() for synonym in separator.split(synonyms)]
