"""Reads a hospital's coded history: a table of texts, each with its codes or standard names."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mner.clinical.codes.entries import MAX_NAME_CHARACTERS, Term
from mner.clinical.codes.grids import Grid, open_grids
from mner.clinical.codes.spelling import spelling
from mner.clinical.codes.terms import Table, Terms
from mner.errors import MnerError
from mner.patterns import lazy_pattern
from mner.tables import WRONG_QUOTES, Row

_log = logging.getLogger(__name__)

_SEPARATOR = "##"
_TEXT_HEADING = lazy_pattern(
    r"text|mention|original|raw|written|source|原|文本|描述|书写|临床", re.I
)
_LETTER = lazy_pattern(r"[^\W\d_]")


class Answer(NamedTuple):
    """A term that an example gives, and the table that has it."""

    table: Table
    term: Term


class Example(NamedTuple):
    """A text with the codes that a hospital gave it."""

    text: str
    answers: tuple[Answer, ...]


class _Resolver:
    """Finds the terms that a cell names, by their codes or else by their names."""

    def __init__(self, terms: Terms) -> None:
        self._tables = terms.tables
        self._by_code: dict[str, Answer] = {}
        for table in terms.tables:
            for names in table.by_spelling.values():
                for term in names:
                    self._by_code.setdefault(term.code.upper(), Answer(table, term))

    def resolve(self, cell: str) -> tuple[Answer, ...]:
        """Returns the cell's answers, or none if any is not in the tables."""
        answers = [self._find(each.strip()) for each in cell.split(_SEPARATOR) if each.strip()]
        found = {answer.term.concept: answer for answer in answers if answer}
        return tuple(found.values()) if all(answers) else ()

    def rate(self, cell: str) -> float:
        """Returns how much a cell looks like an answer. A code does more than a name."""
        is_code = cell.partition(_SEPARATOR)[0].strip().upper() in self._by_code
        return bool(self.resolve(cell)) * (1.1 if is_code and not cell.isdigit() else 1)

    def _find(self, text: str) -> Answer | None:
        if answer := self._by_code.get(text.upper()):
            return answer
        written = spelling(text)
        alike = [Answer(t, term) for t in self._tables for term in t.by_spelling.get(written, ())]
        return next((each for each in alike if each.term.name == text), next(iter(alike), None))


def read_examples(path: Path, encoding: str, terms: Terms) -> list[Example]:
    """Returns the examples whose codes the tables have, and warns of the others."""
    resolver = _Resolver(terms)
    examples = [each for grid in open_grids(path, encoding) for each in _read_grid(grid, resolver)]
    if not examples:
        _log.warning("%s has no example to learn from", path)
    return examples


def _read_grid(grid: Grid, resolver: _Resolver) -> list[Example]:
    first, text_column, answer_column = _find_columns(grid, resolver)
    examples, unknown, unusable = [], [], []
    for row in grid.rows(first.line, first.delimiter):
        if row.has_wrong_quotes:
            raise MnerError(f"{grid.place}:{row.line}: {WRONG_QUOTES}")
        text, cell = _get_cell(row, text_column), _get_cell(row, answer_column)
        if not (spelling(text) and cell and len(text) <= MAX_NAME_CHARACTERS):
            unusable += [row.line] if any(map(str.strip, row.cells)) else []
        elif answers := resolver.resolve(cell):
            examples.append(Example(text, answers))
        elif row.line > first.line:  # the first row may be the header
            unknown.append(row.line)
    for lines, fault in (
        (unknown, "whose code or name is not in the term tables"),
        (unusable, f"that lack a code, or a text of at most {MAX_NAME_CHARACTERS} characters"),
    ):
        if lines:
            message = "%s: skipping %d examples %s, first at line %d"
            _log.warning(message, grid.place, len(lines), fault, lines[0])
    return examples


def _get_cell(row: Row, column: int) -> str:
    return row.cells[column].strip() if column < len(row.cells) else ""


def _find_columns(grid: Grid, resolver: _Resolver) -> tuple[Row, int, int]:
    """Returns the header, the column of texts and the column of answers. Their cells tell."""
    wide = [row for row in grid.opening if sum(map(bool, row.cells)) > 1]
    if not wide:
        raise MnerError(f"{grid.place} needs a column of texts, and one of their codes or names")
    ratings: Counter[tuple[str, int]] = Counter()
    for row in wide:
        for column, cell in enumerate(row.cells):
            ratings[row.delimiter, column] += round(100 * resolver.rate(cell)) + bool(cell)
    delimiter, answers = max(ratings, key=lambda place: (ratings[place], place[1]))
    rows = [row for row in wide if row.delimiter == delimiter]
    header = next((row for row in rows if _get_cell(row, answers)), rows[0])
    others = [column for column in range(len(header.cells)) if column != answers]
    texts = max(others, key=lambda column: _rate_texts(header, rows, column, resolver))
    return header, texts, answers


def _rate_texts(header: Row, rows: Sequence[Row], column: int, resolver: _Resolver) -> float:
    """Returns how much a column looks like free text, by its heading and else by its letters."""
    cells = [_get_cell(row, column) for row in rows if row is not header]
    letters = sum(len(_LETTER.findall(cell)) for cell in set(cells) if not resolver.resolve(cell))
    return bool(_TEXT_HEADING.search(header.cells[column])) + letters / (letters + 1)
