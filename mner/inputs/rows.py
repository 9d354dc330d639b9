"""Turns a row into a record, whether it comes from a file's table, a database, JSON or XML."""

import contextlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mner.errors import MnerError
from mner.inputs.columns import Columns, list_headings, looks_like_header, match_columns, name_texts
from mner.inputs.dates import parse_date
from mner.inputs.source import Origin
from mner.records import Entity, Record
from mner.requests import check_metadata, has_surrogate
from mner.tables.cells import RoundedNumber

_MAX_PASSED_CHARACTERS = 10_000
# What databases and spreadsheets write for a missing text. Words such as "None" are answers.
_NULLS = frozenset({"NULL", "\\N", "#N/A", "#REF!", "#VALUE!", "#NAME?"})
# As ids, these would make one patient of everybody whose id is missing.
_NO_PATIENT = _NULLS | {
    *("null", "(null)", "NaN", "nan", "None", "NA", "N/A", "n/a"),
    *("-", "--", "－", "—", "/", "无", "不详", "未知"),
}
# From here on a float has lost digits, and as an id it would name somebody else.
_EXACT_FLOATS = 2**53
# What databases, spreadsheets and pandas write for a missing date or metadata.
_MISSING = frozenset({"", "-", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n"})
_BAD_DATE = (
    "the date is left out, because it is ambiguous or not a date; "
    "write the year first, as in 2024-03-05"
)
_BAD_CELL = (
    "a column is left out of the metadata, because its cell is not text, "
    f"or has over {_MAX_PASSED_CHARACTERS:,} characters"
)
_BAD_METADATA = (
    'metadata is left out, because it is not a JSON object of strings; write it as in {"ward": "7"}'
)


def to_record(origin: Origin, line: int | str, row: Mapping[str, object]) -> Record:
    """Returns the record in a row that names its own fields, as a JSON object does."""
    columns = match_columns(tuple(row), origin.options)
    if not columns.texts:
        names = ", ".join(name_texts(origin.options))
        problem = f'there is no "{names}"; name the field that holds the text with --text-column'
        if looks_like_header(columns.headings):
            problem += f". The fields are {list_headings(row)}"
        return _refuse_row(origin, line, problem, columns=columns, cells=list(row.values()))
    for option in columns.missing:
        origin.warnings.count(f"there is no field for {option}", f"{origin.name}:{line}")
    return read_row(origin, line, columns, list(row.values()))


def read_row(origin: Origin, line: int | str, columns: Columns, cells: Sequence[object]) -> Record:
    """Returns a row's record, or the error that takes its place. There is a cell for each column.

    A row without an id is named by its file and line. A date or metadata that cannot be read is
    left out, and counted in the origin's warnings.
    """
    fields = {name: cells[index] for name, index in columns.fields.items()}
    try:
        record_id = _read_id(fields.get("id"), "id")
        patient_id = _read_id(fields.get("patient_id"), "patient_id")
        text = _join_texts(columns, cells, is_named=bool(origin.options.text_columns))
        entities = _read_entities(fields.get("entities")) if origin.options.own_entities else None
    except MnerError as error:
        return _refuse_row(origin, line, str(error), columns=columns, cells=cells)
    place = f"{origin.name}:{line}"
    if patient_id.strip() in _NO_PATIENT:
        origin.warnings.count("the patient's id is a mark such as NULL, so it is left out", place)
        patient_id = ""
    date = _read_date(fields.get("date"), origin, place)
    metadata = _read_metadata(fields.get("metadata"), origin, place)
    if columns.passed_on:
        metadata = _add_cells(metadata, columns, cells, origin=origin, place=place)
    return Record(
        id=record_id or place,
        text=text,
        patient_id=patient_id,
        entities=entities,
        date=date,
        metadata=metadata,
    )


def _refuse_row(
    origin: Origin, line: int | str, problem: str, *, columns: Columns, cells: Sequence[object]
) -> Record:
    """Returns a row's error with the ids that can be read, so that it is known whose it was."""
    refused = origin.refuse(line, problem, _salvage_id(columns, cells, "id"))
    return replace(refused, patient_id=find_patient(columns, cells))


def find_patient(columns: Columns, cells: Sequence[object]) -> str:
    """Returns the patient of a row that is refused, or `""` if that cannot be read either."""
    patient_id = _salvage_id(columns, cells, "patient_id")
    return "" if patient_id.strip() in _NO_PATIENT or has_surrogate(patient_id) else patient_id


def _salvage_id(columns: Columns, cells: Sequence[object], name: str) -> str:
    with contextlib.suppress(KeyError, MnerError):
        return _read_id(cells[columns.fields[name]], name)
    return ""


def _read_id(value: object, name: str) -> str:
    value = _to_int_if_whole(value)
    if _is_null(value):
        return ""
    if isinstance(value, RoundedNumber):
        raise MnerError(f'"{name}" is a number that has lost its last digits; export it as text')
    if type(value) not in (str, int):
        raise MnerError(f'"{name}" must be a string or an exact whole number')
    return str(value)


def _join_texts(columns: Columns, cells: Sequence[object], *, is_named: bool) -> str:
    """Returns each cell of text that is not empty, after its label and on its own line."""
    parts = []
    for index, label in columns.texts.items():
        text = _to_text(cells[index]) if is_named else cells[index]
        if not isinstance(text, str):
            raise MnerError(f'there is no "{columns.headings[index]}", or it is not a string')
        if not label:
            parts.append(text)
        elif text.strip() and text.strip() not in _NULLS:
            has_label = re.match(rf"\s*{re.escape(label.rstrip(':： '))} ?[:：]", text, re.I)
            parts.append(text if has_label else label + text)
    return "\n".join(parts)


def _to_text(value: object) -> str | None:
    """Returns a single value as text, and `None` for any other."""
    if _is_null(value):
        return ""
    return str(_to_int_if_whole(value)) if isinstance(value, str | int | float) else None


def _add_cells(
    metadata: dict[str, str],
    columns: Columns,
    cells: Sequence[object],
    *,
    origin: Origin,
    place: str,
) -> dict[str, str]:
    """Returns the metadata with the cells that are passed on, other than empty ones."""
    for index, key in columns.passed_on.items():
        text = _to_text(cells[index])
        if text is None or len(text) > _MAX_PASSED_CHARACTERS or has_surrogate(text):
            origin.warnings.count(_BAD_CELL, place)
        elif text := text.strip("\0").strip():  # fixed-width exports pad with NUL
            metadata[key] = text
    if problem := check_metadata(metadata):
        origin.warnings.count(f"metadata is left out, because {problem}", place)
        return {}
    return dict(sorted(metadata.items()))


def _read_date(value: object, origin: Origin, place: str) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, str | int | float) and (date := parse_date(str(_to_int_if_whole(value)))):
        return date
    origin.warnings.count(_BAD_DATE, place)
    return ""


def _read_metadata(value: object, origin: Origin, place: str) -> dict[str, str]:
    """Returns the entries that are strings, in key order. A cell may hold the object as JSON."""
    if _is_missing(value):
        return {}
    if isinstance(value, str):
        value = parse_json(value)
    if not isinstance(value, dict):
        origin.warnings.count(_BAD_METADATA, place)
        return {}
    given = {key: each for key, each in value.items() if not _is_null(each)}
    metadata = {key: each for key, each in given.items() if _is_text(key) and _is_text(each)}
    if problem := check_metadata(metadata):
        origin.warnings.count(f"metadata is left out, because {problem}", place)
        return {}
    if len(metadata) < len(given):
        origin.warnings.count(_BAD_METADATA, place)
    return dict(sorted(metadata.items()))


def _read_entities(value: object) -> list[Entity]:
    """Returns the row's own entities. The extractor checks their values, as for any caller."""
    if not isinstance(value, list):
        raise MnerError('there is no list of "entities", which --own-entities needs')
    return [_read_entity(index, each) for index, each in enumerate(value)]


def _read_entity(index: int, entity: Any) -> Entity:
    if not isinstance(entity, dict) or not entity.keys() >= {"start", "end", "label"}:
        raise MnerError(f'entities[{index}] needs "start", "end" and "label"')
    score = entity.get("score")
    return Entity(
        start=_to_int_if_whole(entity["start"]),
        end=_to_int_if_whole(entity["end"]),
        text=entity.get("text") or "",
        label=entity["label"],
        score=1.0 if score is None else score,
    )


def parse_json(text: str) -> object:
    """Returns the value in a JSON text, or `None` if the text is not JSON."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _is_missing(value: object) -> bool:
    return _is_null(value) or (isinstance(value, str) and value.strip().lower() in _MISSING)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and not has_surrogate(value)


def _to_int_if_whole(value: Any) -> Any:
    """Turns 3.0 into 3. pandas writes whole numbers so when their column has a gap."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_FLOATS
    return int(value) if is_whole else value
