"""Puts results as a row for each entity, for CSV, Excel and Parquet."""

import json
from collections.abc import Iterable

from mner.export.facts import (
    assertion_fields,
    describe_code,
    find_action,
    find_attribute,
    find_date,
    range_bounds,
)
from mner.export.row_layouts import RowLayouts
from mner.records import Entity, Record, Result

_SEPARATOR = " | "


def _texts(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, str)


def _numbers(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, float)


# Each of these kinds has a column with its text as written.
_FIRST_KINDS = ("dose", "frequency", "route", "duration", "value")
_LATER_KINDS = ("strength", "max_dose", "range", "site", "side", "size", "stage", "amount", "time")
# The order is that in which they were added, because programs read CSV by position.
_COLUMNS = {
    **_texts("id", "patient_id", "model"),
    "start": int,
    "end": int,
    **_texts("text", "label"),
    "score": float,
    **_texts("section", "certainty", "experiencer", "temporality", "cues"),
    **_texts(*_FIRST_KINDS, "comparator"),
    **_numbers("number", "low", "high"),
    **_texts("unit", "code_system", "code", "code_display"),
    "code_score": float,
    **_texts("error", "model_version", "date", "metadata"),
    **_texts("heading", *_LATER_KINDS, "time_date", "action"),
    **_numbers("systolic", "diastolic", "range_low", "range_high"),
    "candidates": str,
}


def _list_rows(record: Record, result: Result) -> list[dict[str, object]]:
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
    return [{name: cell for name, cell in row.items() if cell not in (None, "")} for row in rows]


def _entity_cells(record: Record, entity: Entity) -> dict[str, object]:
    plain = ("start", "end", "text", "label", "score", "section", "heading")
    cells = {name: getattr(entity, name) for name in plain} | assertion_fields(entity.assertion)
    cues = entity.assertion.cues if entity.assertion else ()
    cells["cues"] = _join(record.text[cue.start : cue.end] for cue in cues)
    if entity.attributes:
        cells |= _written_attributes(entity) | _parsed_attributes(entity)
    if entity.codes:
        best = entity.codes[0]
        cells |= {f"code_{name}": getattr(best, name) for name in ("system", "display", "score")}
        cells["code"] = best.code
    cells["candidates"] = _join(map(describe_code, entity.candidates or ()))
    return cells


def _written_attributes(entity: Entity) -> dict[str, object]:
    texts: dict[str, list[str]] = {}
    for attribute in entity.attributes or ():
        if attribute.kind in _FIRST_KINDS or attribute.kind in _LATER_KINDS:
            texts.setdefault(attribute.kind, []).append(attribute.text)
    return {kind: _join(each) for kind, each in texts.items()}


def _parsed_attributes(entity: Entity) -> dict[str, object]:
    cells: dict[str, object] = {"time_date": find_date(entity), "action": find_action(entity)}
    if main := find_attribute(entity, "dose", "value") or find_attribute(entity, "amount", "size"):
        cells |= {name: getattr(main, name) for name in ("comparator", "low", "high", "unit")}
        cells["number"] = main.value
    for kind in ("systolic", "diastolic"):
        if pressure := find_attribute(entity, kind):
            cells[kind] = pressure.value
            cells["unit"] = cells.get("unit") or pressure.unit
    if reference := find_attribute(entity, "range"):
        cells["range_low"], cells["range_high"] = range_bounds(reference)
    return cells


def _join(texts: Iterable[str]) -> str:
    return _SEPARATOR.join(texts)


ROWS: RowLayouts[Result] = RowLayouts(name="entities", columns=_COLUMNS, list_rows=_list_rows)
