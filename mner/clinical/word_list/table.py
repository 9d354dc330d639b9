"""Reads the table behind `--words`."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mner.clinical.codes.table import CHINESE_LABELS
from mner.clinical.normalization import normalize
from mner.clinical.word_list import NEVER, WordList
from mner.errors import MnerError
from mner.records import Kind
from mner.tables import WRONG_QUOTES, Row, read_table

_NAME_HEADINGS = {"name", "word", "term", "text", "名称", "词", "词语", "术语"}
_LABEL_HEADINGS = {"label", "type", "标签", "类型", "类别"}
_NEVER_SPELLINGS = (NEVER, "none", "ignore", "忽略")
_LONGEST_NAME = 200
# Up to this length, capitals tell Mg from mg and OR from "or".
_LONGEST_ABBREVIATION = 3


class _Layout(NamedTuple):
    first_line: int
    delimiter: str
    name_column: int
    label_column: int


def read_word_list(path: Path, encoding: str, model_kinds: Mapping[str, Kind]) -> WordList:
    """Reads a table of names and labels. A label is one of the models', a kind, or `never`.

    Raises `MnerError` with the line of the first row that cannot be used.
    """
    kinds = {kind.value: kind for kind in Kind if kind is not Kind.UNKNOWN} | dict(model_kinds)
    spellings = {alias: label for alias, label in CHINESE_LABELS.items() if label in kinds}
    spellings |= dict.fromkeys(_NEVER_SPELLINGS, NEVER) | {_plain(each): each for each in kinds}
    table = read_table(path, encoding)
    layout = _find_layout(path, list(table.opening()), spellings)
    labels: dict[str, str] = {}
    lines: dict[str, int] = {}
    cases: defaultdict[str, set[str]] = defaultdict(set)
    for row in table.rows(
        first_line=layout.first_line, delimiter=layout.delimiter, skip_spaces=True
    ):
        if not row.has_wrong_quotes and not any(map(str.strip, row.cells)):
            continue
        name, spelling = _cell(row, layout.name_column), _cell(row, layout.label_column)
        if row.has_wrong_quotes:
            problem = WRONG_QUOTES
        elif not any(map(str.isalnum, name)) or name.endswith("$"):
            problem = "a name needs a letter or a digit, and cannot end in $"
        elif len(name) > _LONGEST_NAME:
            problem = f"a name may have at most {_LONGEST_NAME} characters"
        elif spelling not in spellings:
            problem = f"the label must be one of {', '.join([*sorted(kinds), NEVER])}"
        elif labels.setdefault(name, spellings[spelling]) != spellings[spelling]:
            problem = f"line {lines[name]} gives the same name another label"
        else:
            lines.setdefault(name, row.line)
            cases[name].add(unicodedata.normalize("NFKC", row.cells[layout.name_column].strip()))
            continue
        raise MnerError(f"{path}:{row.line}: {problem}")
    abbreviations = {
        name: written
        for name, written in cases.items()
        if len(name) <= _LONGEST_ABBREVIATION and name.isascii() and name not in written
    }
    return WordList(labels, kinds, abbreviations)


def _find_layout(path: Path, opening: Sequence[Row], spellings: Mapping[str, str]) -> _Layout:
    """Finds the header. A table with none has the name first and the label second."""
    for row in opening:
        headings = [_plain(cell) for cell in row.cells]
        names = [index for index, each in enumerate(headings) if each in _NAME_HEADINGS]
        labels = [index for index, each in enumerate(headings) if each in _LABEL_HEADINGS]
        if names and labels:
            return _Layout(row.line + 1, row.delimiter, names[0], labels[0])
    for row in opening:
        if _cell(row, 1) in spellings:
            return _Layout(first_line=1, delimiter=row.delimiter, name_column=0, label_column=1)
    raise MnerError(f"{path}:1: cannot tell the columns; give the table the header name,label")


def _cell(row: Row, column: int) -> str:
    return _plain(row.cells[column]) if column < len(row.cells) else ""


def _plain(text: str) -> str:
    """Returns a cell as it would stand in a normalised text."""
    return normalize(" ".join(text.split()))[0].strip()
