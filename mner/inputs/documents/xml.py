"""Reads XML: CDA, Excel's XML spreadsheet, rows whose fields are elements, or any document."""

import logging
from collections import Counter, deque
from collections.abc import Iterator

from mner.errors import MnerError
from mner.inputs.columns import fold_heading, list_headings, name_texts, to_label
from mner.inputs.documents.cda import find_narrative_role, join_wrapped_lines, read_cda
from mner.inputs.documents.html import fill_gaps
from mner.inputs.documents.markup import (
    Element,
    Labelled,
    Role,
    lay_out,
    name_of,
    parse_xml,
    read_markup,
)
from mner.inputs.rows import to_record
from mner.inputs.sheets import read_grids
from mner.inputs.source import Source
from mner.inputs.text import to_whole_record
from mner.records import Record
from mner.tables.workbooks import Merge, Sheet

_log = logging.getLogger(__name__)

_SPREADSHEET = "{urn:schemas-microsoft-com:office:spreadsheet}"
_MAX_COLUMNS = 16_384
# Elements that repeat within one document, and so are no sign of several records.
_PARTS = frozenset({"section", "p", "para", "paragraph", "line", "div", "li", "br", "field"})
_NAMING_ATTRIBUTES = ("name", "title")
_REFUSED_ROOTS = {
    "wordDocument": "a Word document in XML; save it as .docx",
    "package": "a Word document in XML; save it as .docx",
    "svg": "a picture",
}


def read_xml(source: Source) -> Iterator[Record]:
    """Yields the records of an XML file, however it holds them."""
    root = parse_xml(read_markup(source), source.name)
    if kind := _REFUSED_ROOTS.get(name_of(root)):
        raise MnerError(f"{source.name} is {kind}")
    if documents := list(root.iter("{*}ClinicalDocument")):
        for number, document in enumerate(documents, start=1):
            name = f"{source.name}:{number}" if len(documents) > 1 else source.name
            yield read_cda(source, document, name)
    elif root.tag == f"{_SPREADSHEET}Workbook":
        yield from read_grids(source, [*map(_to_sheet, root.iter(f"{_SPREADSHEET}Worksheet"))])
    elif rows := _find_rows(source, root):
        for number, row in enumerate(rows, start=1):
            yield to_record(source, number, _read_fields(source, row))
    else:
        yield from _read_documents(source, root)


def _find_rows(source: Source, root: Element) -> list[Element]:
    """Returns the elements that are records, or none if no field of text is found.

    A record is the largest element in which those that hold such a field do not repeat.
    """
    wanted = set(map(fold_heading, name_texts(source.options)))
    holders: set[Element] = set()
    for element in root.iter():
        if wanted & {*map(fold_heading, [_name_field(element), *map(str, element.attrib)])}:
            for each in (element, *element.iterancestors()):
                if each in holders:
                    break
                holders.add(each)
    if not source.options.text_columns and any(
        name_of(each) in _PARTS - {"field"} for each in holders
    ):
        return []

    def split(element: Element) -> list[Element]:
        counts = Counter(_name_field(child) for child in element if child in holders)
        # A row whose text is missing is still a row.
        children = [child for child in element if _name_field(child) in counts]
        rows = [row for child in children for row in split(child)]
        return rows if len(rows) > len(counts) else [element]

    rows = split(root) if holders else []
    # Alone, `text` may be one field among many that all matter.
    if len(rows) == 1 and not source.options.text_columns:
        return rows if "id" in map(fold_heading, _read_fields(source, rows[0])) else []
    return rows


def _name_field(element: Element) -> str:
    """Returns an element's name, or the one that it is given, as in `<field name="id">`."""
    name = name_of(element)
    if name.lower() in ("field", "column", "section", "item"):
        return next(filter(None, map(element.get, _NAMING_ATTRIBUTES)), name)
    return name


def _read_fields(source: Source, row: Element) -> dict[str, str]:
    """Returns a row's attributes and elements, the nearest first.

    The patient and the date may also stand in an element around it, if they were named.
    """
    options = source.options
    texts = set(map(fold_heading, name_texts(options)))
    fields: dict[str, str] = {}
    waiting = deque([row])
    while waiting:
        element = waiting.popleft()
        name = _name_field(element)
        for key, value in element.items():
            if value != name:
                fields.setdefault(key.rpartition("}")[2], value)
        if len(element) and fold_heading(name) not in texts:
            waiting.extend(element)
        elif name not in fields:
            fields[name] = _read_text(element)
    for name in {options.patient_column, options.date_column, *options.metadata_columns} - {""}:
        for above in () if name in fields else row.iterancestors():
            # Only the first few children are looked at, because the rows are among them too.
            nearby = {_name_field(each): each.text for each in above[:50]}
            if inherited := above.get(name) or nearby.get(name):
                fields[name] = inherited.strip()
                break
    return fields


def _read_documents(source: Source, root: Element) -> Iterator[Record]:
    """Yields the whole file, or each element of a file that is a list of one kind of element."""
    names = dict.fromkeys(_name_field(each) for each in root.iter() if not len(each))
    advice = f"name the elements of text with --text-column. It has {list_headings(names)}"
    if source.options.text_columns:
        raise MnerError(f"{source.name} has no element for --text-column; {advice}")
    top = root
    while len(top) == 1:
        top = top[0]
    kinds = {_name_field(child) for child in top}
    if len(top) > 1 and len(kinds) == 1 and (kind := kinds.pop()).lower() not in _PARTS:
        _log.warning("%s: each <%s> is read whole as a record; %s", source.name, kind, advice)
        for number, child in enumerate(top, start=1):
            yield to_whole_record(source, _read_text(child), f"{source.name}:{number}")
        return
    for element in root.iter():
        counts = Counter(_name_field(child) for child in element)
        if repeated := [key for key in counts if counts[key] > 1 and key.lower() not in _PARTS]:
            message = "%s is read as one record, though <%s> repeats; if those are records, %s"
            _log.warning(message, source.name, repeated[0], advice)
            break
    yield to_whole_record(source, _read_text(root))


def _read_text(element: Element) -> str:
    return lay_out(element, _find_role, _clean)


def _find_role(element: Element) -> Role | Labelled | str:
    """Lays out a field as a line under its name. Markup within a sentence stays in it."""
    role = find_narrative_role(element)
    parent = element.getparent()
    if role is not Role.INLINE or (parent is not None and _is_mixed(parent, element)):
        return role
    name = _name_field(element)
    if name.lower() in (*_PARTS, "text", "title", "value", "content", "item"):
        return Role.BLOCK
    label = to_label(name.replace("_", " "))
    return Labelled(f"{label.rstrip()}\n" if len(element) else label)


def _is_mixed(parent: Element, child: Element) -> bool:
    before = child.getprevious()
    around = (parent.text, child.tail, None if before is None else before.tail)
    return any(text and text.strip() for text in around)


def _clean(text: str, parent: Element) -> str:
    return join_wrapped_lines(text, parent) if len(parent) else text


def _to_sheet(worksheet: Element) -> Sheet:
    """Reads a sheet of Excel 2003's XML, which many systems export with the suffix .xls."""
    rows: list[dict[int, str]] = []
    merges: list[Merge] = []
    for row in worksheet.iter(f"{_SPREADSHEET}Row"):
        skipped = min(_read_number(row, "Index"), 2**20) - 1 - len(rows)
        rows += [{}] * skipped
        cells: dict[int, str] = {}
        column = 0
        for cell in row.iter(f"{_SPREADSHEET}Cell"):
            column = max(column, _read_number(cell, "Index") - 1)
            if column >= _MAX_COLUMNS:
                raise MnerError(f"a sheet is over the limit of {_MAX_COLUMNS:,} columns")
            data = cell.find(f"{_SPREADSHEET}Data")
            cells[column] = "" if data is None else "".join(data.itertext())
            down, across = _read_number(cell, "MergeDown"), _read_number(cell, "MergeAcross")
            if down or across:
                top = len(rows)
                merges.append(Merge(range(top, top + down + 1), range(column, column + across + 1)))
            column += across + 1
        rows.append(cells)
    return Sheet(
        name=worksheet.get(f"{_SPREADSHEET}Name", ""),
        is_hidden=False,
        read_rows=lambda: (fill_gaps(cells) for cells in rows),
        read_merges=lambda: merges,
    )


def _read_number(element: Element, attribute: str) -> int:
    value = element.get(f"{_SPREADSHEET}{attribute}", "")
    return int(value) if value.isdecimal() and len(value) < 9 else 0
