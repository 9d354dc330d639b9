"""Reads annotated JSON: mner's own, ChineseBLUE's, CCKS's, CMeEE's, doccano's, Label Studio's."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from mner.corpus.documents import Document
from mner.corpus.json_rows import json_rows
from mner.corpus.standoff import Annotation, build_document
from mner.errors import MnerError

_log = logging.getLogger(__name__)

_TEXT_KEYS = ("text", "originalText", "data")
_ENTITY_KEYS = ("entities", "mention_data", "label", "labels")


def read_json(path: Path, content: str) -> list[Document]:
    rows = list(json_rows(path, content))
    tasks = [(row, origin) for row, origin in rows if _is_task(row)]
    if unseen := [origin for task, origin in tasks if not _annotations(task)]:
        _log.warning("%s: no annotation, so no entities (%d such tasks)", unseen[0], len(unseen))
    if several := [origin for task, origin in tasks if len(_annotations(task)) > 1]:
        _log.warning(
            "%s: of several annotations, only the ground truth or the last is read (%d such tasks)",
            several[0],
            len(several),
        )
    return [
        _document(_flatten_task(row, origin) if _is_task(row) else row, origin)
        for row, origin in rows
    ]


def _is_task(row: Any) -> bool:
    match row:
        case {"data": dict(), "annotations": list()}:
            return True
    return False


def _annotations(task: Any) -> list[Any]:
    """Returns the annotations of a Label Studio task, with the one to use last."""
    made = [each for each in task["annotations"] if isinstance(each, dict)]
    kept = [each for each in made if not each.get("was_cancelled")]
    return sorted(kept, key=lambda each: bool(each.get("ground_truth")))


def _flatten_task(task: Any, origin: str) -> dict[str, Any]:
    """Returns a Label Studio task in the shape of its JSON-MIN export."""
    texts = {key: value for key, value in task["data"].items() if isinstance(value, str)}
    if "text" not in texts and len(texts) != 1:
        raise MnerError(f'{origin}: "data" needs a "text", or only one string')
    results = annotations[-1].get("result") if (annotations := _annotations(task)) else []
    if not isinstance(results, list) or not all(isinstance(each, dict) for each in results):
        raise MnerError(f'{origin}: an annotation needs a "result" that is a list of objects')
    # Relations, and choices for a region or the whole text, are results too.
    labelled = [each for each in results if each.get("type", "labels") == "labels"]
    ids = [each.get("id") for each in labelled]
    for each in results:
        match each:
            case {"type": kind, "value": {"start": _}} if kind != "labels" and (
                not each.get("id") or each["id"] not in ids
            ):
                raise MnerError(f'{origin}: a region has no result of the type "labels"')
    values = [each.get("value") for each in labelled]
    return {"text": texts.get("text", next(iter(texts.values()))), "label": values}


def _regions(value: Any) -> list[Any]:
    items = value if isinstance(value, list) else []
    return [each for each in items if isinstance(each, dict) and "labels" in each]


def _document(row: Any, origin: str) -> Document:
    fields = row if isinstance(row, dict) else {}
    texts = [fields[key] for key in _TEXT_KEYS if isinstance(fields.get(key), str)]
    lists = [fields[key] for key in _ENTITY_KEYS if isinstance(fields.get(key), list)]
    if "annotation_id" in fields:
        # JSON-MIN names the list after the project's control, and leaves an empty one out.
        lists.append([each for value in fields.values() for each in _regions(value)])
    if not texts or not lists:
        raise MnerError(f'{origin}: expected an object with "text" and a list of "entities"')
    if not isinstance(stretches := fields.get("uncertain", []), list):
        raise MnerError(f'{origin}: "uncertain" must be a list of spans')
    text, entities = texts[0], max(lists, key=bool)  # the first list that is not empty
    document, uncertain = (
        build_document(
            text, (one for each in listed for one in _mentions(each, text, origin)), origin
        )
        for listed in (entities, stretches)
    )
    return replace(document, uncertain=uncertain.spans)


def _mentions(entity: Any, text: str, origin: str) -> list[Annotation]:
    def offset(value: object) -> int:
        """Parses an offset. ChineseBLUE writes `"3"`, and pandas `3.0`."""
        if digits := re.fullmatch(r"(\d{1,9})(\.0)?", str(value)):
            return int(digits[1])
        raise MnerError(f"{origin}: offsets must be whole numbers from 0")

    def mention(start: object, end: object, label: object, quote: object = None) -> Annotation:
        if not isinstance(label, str):
            raise MnerError(f"{origin}: a label must be a string")
        ranges = [(offset(start), offset(end))]
        return Annotation(ranges, label, quote if isinstance(quote, str) else None, origin)

    match entity:
        case {"start": start, "end": end, "label": label}:
            return [mention(start, end, label, entity.get("text"))]
        case {"start": start, "end": end, "labels": list(labels)}:  # Label Studio
            return [mention(start, end, label, entity.get("text")) for label in labels or [""]]
        case [start, end, label] | {"start_offset": start, "end_offset": end, "label": label}:
            return [mention(start, end, label)]  # doccano
        case {"start_pos": start, "end_pos": end, "label_type": label}:  # CCKS
            return [mention(start, end, label)]
        case {"start_idx": start, "end_idx": end, "type": label}:  # CMeEE
            quote = entity.get("entity")
            # The end is inclusive, except in CMeEE-V2. Only the quote tells the two apart.
            is_exclusive = bool(quote) and text[offset(start) : offset(end)] == quote
            return [mention(start, offset(end) + (not is_exclusive), label, quote)]
        case {"mention": str(quote), "offset": start} if entity.keys() & {"label", "type"}:
            label = entity.get("label", entity.get("type"))  # ChineseBLUE
            return [mention(start, offset(start) + len(quote), label, quote)]
    raise MnerError(f'{origin}: an entity needs "start", "end" and "label"')
