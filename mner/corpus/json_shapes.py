"""Reads annotated JSON: mner's own, ChineseBLUE's, CCKS's, CMeEE's, doccano's, Label Studio's."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mner.corpus import label_studio
from mner.corpus.counting import rank_units
from mner.corpus.documents import Document
from mner.corpus.json_entities import ENTITY_KEYS, parse_entity
from mner.corpus.json_rows import json_rows
from mner.corpus.standoff import AnnotatedText, build_document
from mner.corpus.units import Unit
from mner.errors import MnerError

_TEXT_KEYS = ("text", "originalText", "data")
# doccano's page counts UTF-16, or graphemes if the project says so. Imported spans stay as they
# came, which from Python is in code points.
_DOCCANO_UNITS = (Unit.UTF16, Unit.CODE_POINT, Unit.GRAPHEME)


class _Row(NamedTuple):
    entities: AnnotatedText
    uncertain: AnnotatedText
    is_from_doccano: bool


def read_json(path: Path, content: str, unit: Unit | None) -> list[Document]:
    """Reads the documents of a JSON file. Offsets count `unit`, or else what their tool does."""
    tasks, others = label_studio.separate_tasks(list(json_rows(path, content)))
    stated = unit or Unit.CODE_POINT
    rows = [_parse_row(row, origin, stated) for row, origin in others]
    from_doccano = [row.entities for row in rows if row.is_from_doccano]
    doccano_units = [unit] if unit else rank_units(from_doccano, _DOCCANO_UNITS, "doccano")
    documents = [
        replace(
            build_document(row.entities, doccano_units if row.is_from_doccano else [stated]),
            uncertain=build_document(row.uncertain, [stated]).spans,
        )
        for row in rows
    ]
    return documents + label_studio.read_tasks(tasks, unit)


def _parse_row(row: Any, origin: str, unit: Unit) -> _Row:
    fields = row if isinstance(row, dict) else {}
    texts = [fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)]
    keys = [key for key in ENTITY_KEYS if isinstance(fields.get(key), list)]
    if not texts or not keys:
        raise MnerError(f'{origin}: expected an object with "text" and a list of "entities"')
    if not isinstance(stretches := fields.get("uncertain", []), list):
        raise MnerError(f'{origin}: "uncertain" must be a list of spans')
    text, key = texts[0], max(keys, key=lambda key: bool(fields[key]))  # the first with entities
    entities, uncertain = (
        AnnotatedText(text, [parse_entity(each, text, origin, unit) for each in listed], origin)
        for listed in (fields[key], stretches)
    )
    return _Row(entities, uncertain, _is_from_doccano(fields, key))


def _is_from_doccano(fields: dict[str, Any], key: str) -> bool:
    match fields[key]:
        case [{"start_offset": _}, *_]:
            return True
        case [list(), *_]:
            # Scripts for spaCy put the same triples under "entities". doccano does so only in
            # projects that also have categories.
            return key != "entities" or "cats" in fields
    return False
