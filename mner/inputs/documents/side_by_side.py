"""Finds tables whose sections stand side by side, such as 入院诊断 beside 出院诊断.

Read row by row, all the text below their headings would fall in the first section.
"""

import itertools
from collections.abc import Iterator

from mner.inputs.columns import looks_like_header, names_section, to_label
from mner.inputs.documents.markup import Element, Labelled, Role

_CELLS = ("{*}tc", "td", "th")
# More pieces of text than any heading has.
_PIECES = 50


def label_cells(root: Element) -> dict[Element, Role | Labelled]:
    """Returns the roles that put each heading of such a table before each cell below it."""
    roles: dict[Element, Role | Labelled] = {}
    for row in root.iter("{*}tr"):
        headings = list(row.iterchildren(*_CELLS))
        if len(headings) < 2 or not all(map(_is_heading, headings)):
            continue
        for cells in _find_rows_below(row, width=len(headings)):
            for heading, cell in zip(headings, cells, strict=True):
                roles[heading] = Role.HIDDEN
                roles[cell] = Labelled(to_label(_read_start(heading)))
    return roles


def _find_rows_below(header: Element, width: int) -> Iterator[list[Element]]:
    """Yields the cells of each row, up to one that has another width or a heading of its own."""
    rows = header.itersiblings("{*}tr")
    if (group := header.getparent()) is not None and group.tag == "thead":
        rows = itertools.chain(rows, group.iterfind("../tbody/tr"))
    for row in rows:
        cells = list(row.iterchildren(*_CELLS))
        if len(cells) != width or _is_heading(cells[0]):
            return
        yield cells


def _is_heading(cell: Element) -> bool:
    text = _read_start(cell)
    return looks_like_header([text]) and names_section(text)


def _read_start(cell: Element) -> str:
    return "".join(map(str, itertools.islice(cell.itertext(), _PIECES))).strip()
