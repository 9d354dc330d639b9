"""Reads a token and its tag on each line, with an empty line after each sentence."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.spans import Span

# The label of tags that have none, as in BioBERT's copies of the English corpora.
UNTYPED = "entity"

_TAG = re.compile(r"O|([BIMELSU])(?:[-_](.*))?", re.IGNORECASE)
# BMES and BILOU are BIOES in other letters.
_AS_BIOES = str.maketrans("MLU", "IES")
_NO_TOKEN = re.compile(r"\s*$|-DOCSTART-|# *[\w ]+ = ")
# A row's number or indent, before its token and tag.
_MARGIN = re.compile(r"^\d*(\t| +)(?=.+[ \t]\S)")
_HEADINGS = frozenset({"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "标签"})


class _Row(NamedTuple):
    number: int
    token: str
    prefix: str
    label: str


def is_row(line: str) -> bool:
    return _parse(0, line) is not None


def read_columns(path: Path, lines: Sequence[str]) -> list[Document]:
    sentences = list(_sentences(path, lines))
    rows = [row for sentence in sentences for row in sentence]
    if rows and all(_MARGIN.match(lines[row.number - 1]) for row in rows):
        sentences = list(_sentences(path, [_MARGIN.sub("", line) for line in lines]))
        rows = [row for sentence in sentences for row in sentence]
    by_character = 2 * sum(len(row.token) == 1 for row in rows) > len(rows)
    marks_ends = any(row.prefix in "ES" for row in rows)
    return [_document(path, sentence, by_character, marks_ends) for sentence in sentences]


def _fields(line: str) -> list[str]:
    """Splits a line at tabs or plain spaces only, because other white space may be the token."""
    line = line.rstrip()
    return line.split("\t") if "\t" in line else re.split(" +", line)


def _is_heading(line: str) -> bool:
    return not _HEADINGS.isdisjoint(_fields(line.lower())[1:])


def _parse(number: int, line: str) -> _Row | None:
    """Reads the token from the first column, and the tag from the last that looks like one."""
    token, *others = _fields(line)
    if token == "O" and not others:
        token, others = "", [token]  # an editor has trimmed a token that was a space
    if not (tags := [tag for column in others if (tag := _TAG.fullmatch(column.strip()))]):
        return None
    # A lone letter may be another column's, such as a part of speech or a word boundary.
    prefix, label = max(reversed(tags), key=lambda tag: tag[2] is not None or not tag[1]).groups()
    return _Row(
        number,
        token.strip(" ") or " ",
        (prefix or "O").upper().translate(_AS_BIOES),
        UNTYPED if label is None else label.strip(),
    )


def _sentences(path: Path, lines: Sequence[str]) -> Iterator[list[_Row]]:
    sentence: list[_Row] = []
    for number, line in enumerate(lines, start=1):
        if _NO_TOKEN.match(line):
            if sentence and not line.startswith("#"):
                yield sentence
                sentence = []
        elif row := _parse(number, line):
            if not row.label:
                raise MnerError(f"{path}:{number}: a tag has an empty label")
            sentence.append(row)
        elif sentence or not (line.startswith("#") or _is_heading(line)):
            raise MnerError(
                f"{path}:{number}: expected a token, a tab or space, and a tag such as O or B-drug"
                + (
                    " (or JSON, PubTator, or text with a brat .ann beside it)"
                    if number == 1
                    else ""
                )
            )
    if sentence:
        yield sentence


def _document(path: Path, rows: Sequence[_Row], by_character: bool, marks_ends: bool) -> Document:
    pieces, starts, length, previous = [], [], 0, " "
    for row in rows:
        gap = " " if _is_spaced(previous, row.token, by_character) else ""
        pieces += [gap, row.token]
        starts.append(length + len(gap))
        length, previous = starts[-1] + len(row.token), row.token
    origins, mistagged = {}, set()
    for first, last in _chunks(rows):
        span = Span(starts[first], starts[last] + len(rows[last].token), rows[first].label)
        origins[span] = f"{path}:{rows[first].number}"
        if rows[first].prefix not in "BS" or (marks_ends and rows[last].prefix not in "ES"):
            mistagged.add(span)
    return Document(
        "".join(pieces),
        tuple(origins),
        origin=f"{path}:{rows[0].number}",
        mistagged=frozenset(mistagged),
        origins=origins,
    )


def _is_spaced(left: str, right: str, by_character: bool) -> bool:
    if by_character and len(left) == len(right) == 1:
        return False
    return not any(
        edge.isspace() or unicodedata.east_asian_width(edge) in "WF"
        for edge in (left[-1], right[0])
    )


def _chunks(rows: Sequence[_Row]) -> list[tuple[int, int]]:
    """Returns each entity's first and last row.

    As in conlleval, a tag that continues nothing opens an entity.
    """
    chunks: list[tuple[int, int]] = []
    open_label = None
    for index, row in enumerate(rows):
        if row.prefix in "IE" and row.label == open_label:
            chunks[-1] = (chunks[-1][0], index)
        elif row.prefix != "O":
            chunks.append((index, index))
        open_label = row.label if row.prefix in "BI" else None
    return chunks
