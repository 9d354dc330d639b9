"""Writes CSV with a row for each entity, to be opened in a spreadsheet."""

import json
import re

from mner.export.facts import assertion_fields
from mner.export.layouts import Layout, Tally, to_csv_header, to_csv_rows
from mner.records import Entity, Record, Result

_ATTRIBUTE_KINDS = ("dose", "frequency", "route", "duration", "value")
_COLUMNS = (
    *("id", "patient_id", "model", "start", "end", "text", "label", "score", "section"),
    *("certainty", "experiencer", "temporality", "cues"),
    *_ATTRIBUTE_KINDS,
    *("comparator", "number", "low", "high", "unit"),
    *("code_system", "code", "code_display", "code_score", "error"),
    *("model_version", "date", "metadata"),
)
# Excel in much of Europe splits at semicolons, and then also ignores quotes around line breaks.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[^\S\t\r\n]*"*[-+=@－＋＝＠])|^(?=[\t\r])""")
_SEPARATOR = " | "


def _render(record: Record, result: Result, tally: Tally) -> str:
    metadata = json.dumps(dict(record.metadata), ensure_ascii=False) if record.metadata else ""
    shared = {
        "id": result.id,
        "patient_id": record.patient_id,
        "model": result.model,
        "model_version": result.model_version,
        "date": record.date,
        "metadata": metadata,
    }
    rows = [shared | _entity_cells(record, entity) for entity in result.entities]
    if result.error:
        rows = [{**shared, "error": f"{result.error.code}: {result.error.message}"}]
    escaped = ({column: _escape_formula(cell) for column, cell in row.items()} for row in rows)
    return to_csv_rows(_COLUMNS, escaped)


def _entity_cells(record: Record, entity: Entity) -> dict[str, object]:
    plain = ("start", "end", "text", "label", "score", "section")
    cells = {name: getattr(entity, name) for name in plain} | assertion_fields(entity.assertion)
    cues = entity.assertion.cues if entity.assertion else ()
    cells["cues"] = _SEPARATOR.join(record.text[cue.start : cue.end] for cue in cues)
    attributes = entity.attributes or ()
    for kind in _ATTRIBUTE_KINDS:
        cells[kind] = _SEPARATOR.join(each.text for each in attributes if each.kind == kind)
    if amount := next((each for each in attributes if each.kind in ("dose", "value")), None):
        cells |= {name: getattr(amount, name) for name in ("comparator", "low", "high", "unit")}
        cells["number"] = amount.value
    if entity.codes:
        best = entity.codes[0]
        cells |= {f"code_{name}": getattr(best, name) for name in ("system", "display", "score")}
        cells["code"] = best.code
    return cells


def _escape_formula(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would read as a formula."""
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


# Without the byte order mark, Excel reads UTF-8 in the system's code page.
LAYOUT = Layout(name="csv", render=_render, head="\ufeff" + to_csv_header(_COLUMNS))
