"""Reads Label Studio's exports: JSON, JSON-MIN, CSV and TSV.

The JSON export has a row for each task. The others have a row for each annotation, in which the
task's data and each control's regions stand side by side.
"""

import csv
import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from mner.corpus.counting import rank_units
from mner.corpus.documents import Document
from mner.corpus.json_entities import ENTITY_KEYS, to_annotation
from mner.corpus.standoff import AnnotatedText, Annotation, build_document
from mner.corpus.units import Unit
from mner.errors import MnerError

_log = logging.getLogger(__name__)

# A row of the file, and its origin.
Row = tuple[Any, str]

# Label Studio counts code points. Some of its versions counted UTF-16, or CRLF as one.
_UNITS = (Unit.CODE_POINT, Unit.UTF16, Unit.GRAPHEME)
# What the flat exports add to a task's data.
_BOOKKEEPING = frozenset(
    {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
)
_LINK = re.compile(r"(?:[a-z][\w-]*://|/data/)\S+")
_LINES_BEFORE_HEADER = 50

csv.field_size_limit(2**31 - 1)  # a cell holds a whole record


class _Result(NamedTuple):
    """What a control says of a region."""

    control: str
    # The name of the text that the control is for. Only the JSON export has it.
    target: str
    # The same in all the results for one region.
    region: str
    value: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class _Submission:
    """One annotation of a task, in Label Studio's words, or a task that has none."""

    task: str
    strings: Mapping[str, str]
    origin: str
    # By control and target.
    annotations: Mapping[tuple[str, str], Sequence[Annotation]]
    # Whether it is ground truth, and its id. The highest is read. None if it is no annotation.
    rank: tuple[bool, int] | None
    is_flat: bool


def separate_tasks(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Returns the JSON rows that are Label Studio's, and then the others."""
    has_tasks = any(_is_task(row) for row, _ in rows)
    tasks: list[Row] = []
    others: list[Row] = []
    for row, origin in rows:
        # An export may have nothing but the data and the id of a task that has no annotation.
        is_bare = has_tasks and isinstance(row, dict) and "id" in row and not _lists_entities(row)
        (tasks if is_bare or _is_task(row) else others).append((row, origin))
    return tasks, others


def _is_task(row: Any) -> bool:
    if not isinstance(row, dict):
        return False
    if _is_nested(row):
        return True
    return bool(_flat_results(row)) or ("annotation_id" in row and not _lists_entities(row))


def _is_nested(row: Mapping[str, Any]) -> bool:
    keys = ("annotations", "completions", "predictions")
    return isinstance(row.get("data"), dict) and any(isinstance(row.get(k), list) for k in keys)


def _lists_entities(row: Mapping[str, Any]) -> bool:
    return any(isinstance(row.get(key), list) for key in ENTITY_KEYS)


def split_table(path: Path, lines: Sequence[str]) -> list[Row]:
    """Returns the rows of a CSV or TSV export as JSON-MIN has them, or none for another file."""
    for number, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
        for delimiter in ",\t;|" if "annotat" in line.lower() else "":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [re.sub(r"[\s-]", "_", cell.strip().lower()) for cell in cells]
            if len(names) > 2 and "annotation_id" in names:
                rows = list(_table_rows(path, lines, number + 1, names, delimiter))
                if not any(_flat_results(row) for row, _ in rows):
                    raise MnerError(f"{path} has no labelled region; export the project as JSON")
                return rows
    return []


def _table_rows(
    path: Path, lines: Sequence[str], skipped: int, names: Sequence[str], delimiter: str
) -> Iterator[Row]:
    # Spaces before a text that has no quotes are its own, and its offsets count them.
    is_padded = f"{delimiter} " in lines[skipped - 1]
    reader = csv.reader(
        lines[skipped:], delimiter=delimiter, skipinitialspace=is_padded, strict=True
    )
    origin = f"{path}:{skipped + 1}"
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                if len(cells) < len(names) or any(cells[len(names) :]):
                    raise csv.Error
                yield dict(zip(names, map(_parse_cell, cells), strict=False)), origin
            origin = f"{path}:{skipped + reader.line_num + 1}"
    except (csv.Error, ValueError, RecursionError):
        raise MnerError(
            f"{origin}: not a whole row of Label Studio's table; export the project as JSON"
        ) from None


def _parse_cell(cell: str) -> object:
    return json.loads(cell, strict=False) if re.match(r'\s*\[\s*\{\s*"', cell) else cell


def read_tasks(rows: Sequence[Row], unit: Unit | None) -> list[Document]:
    """Returns a document for each annotated text of each task, from one of its annotations."""
    submissions = [each for row, origin in rows for each in _parse_row(row, origin)]
    fields = _choose_fields(submissions)
    tasks: defaultdict[object, list[_Submission]] = defaultdict(list)
    for each in submissions:
        # Ids repeat when the exports of two projects are joined.
        tasks[each.task, *map(each.strings.get, fields.values())].append(each)
    chosen = [max(reversed(task), key=lambda each: each.rank or ()) for task in tasks.values()]
    _warn_of_choices(list(tasks.values()))
    texts = [(text, each) for each in chosen for text in _split_by_field(each, fields)]
    units = [unit] if unit else rank_units([text for text, _ in texts], _UNITS, "Label Studio")
    return [
        replace(build_document(text, units), is_annotated=each.rank is not None)
        for text, each in texts
    ]


def _warn_of_choices(tasks: Sequence[Sequence[_Submission]]) -> None:
    counts = [(task[0], sum(each.rank is not None for each in task)) for task in tasks]
    if unseen := [first for first, count in counts if count == 0]:
        message = "%s: no annotation, so training and scoring leave it out (%d such tasks)"
        _log.warning(message, unseen[0].origin, len(unseen))
    if several := [first for first, count in counts if count > 1]:
        message = "%s: of several annotations, only the ground truth or the last is read"
        advice = "; only the JSON export marks ground truth" if several[0].is_flat else ""
        _log.warning(f"{message} (%d such tasks)%s", several[0].origin, len(several), advice)


def _parse_row(row: Mapping[str, Any], origin: str) -> list[_Submission]:
    is_flat = not isinstance(row.get("data"), dict)
    data = {key: row[key] for key in row if key not in _BOOKKEEPING} if is_flat else row["data"]
    unannotated = _Submission(
        task=str(row.get("id") or origin) if is_flat else origin,
        strings={key: value for key, value in data.items() if isinstance(value, str)},
        origin=origin,
        annotations={},
        rank=None,
        is_flat=is_flat,
    )
    if is_flat:
        results, number = _flat_results(row), row.get("annotation_id")
        is_made = results or str(number).strip() not in ("", "None") or _lists_entities(row)
        made = [(row, number, results)] if is_made else []
    else:
        listed = row.get("annotations") or row.get("completions") or []
        if not _is_list_of_objects(listed):
            raise MnerError(f'{origin}: "annotations" must be a list of objects')
        made = [(each, each.get("id"), _nested_results(each, origin)) for each in listed]
    return [
        replace(
            unannotated,
            annotations=_to_annotations(results, unannotated.strings, origin),
            rank=(bool(annotation.get("ground_truth")), _to_number(number)),
        )
        for annotation, number, results in made
        if not _is_cancelled(annotation)
    ] or [unannotated]


def _is_cancelled(annotation: Mapping[str, Any]) -> bool:
    return any(str(annotation.get(key)).lower() == "true" for key in ("was_cancelled", "skipped"))


def _to_number(annotation_id: object) -> int:
    digits = re.match(r"\s*\d{1,18}", str(annotation_id))
    return int(digits[0]) if digits else 0


def _is_list_of_objects(value: object) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _flat_results(row: Mapping[str, Any]) -> list[_Result]:
    return [
        _Result(control, "", _describe_place(value), value)
        for control, values in row.items()
        if isinstance(values, list)
        for value in values
        if isinstance(value, dict) and _is_labelled_region(value)
    ]


def _is_labelled_region(value: Mapping[str, Any]) -> bool:
    """Tells a region, also one of HTML or paragraphs, from the task's own data."""
    has_labels = any(key.endswith(("labels", "taxonomy")) for key in value)
    return has_labels and "start" in value and "label" not in value


def _nested_results(annotation: Mapping[str, Any], origin: str) -> list[_Result]:
    """Returns the results for regions. Relations, and choices for the whole text, are left out."""
    if _is_cancelled(annotation):
        return []
    if not _is_list_of_objects(results := annotation.get("result")):
        raise MnerError(f'{origin}: an annotation needs a "result" that is a list of objects')
    return [
        _Result(
            control=str(each.get("from_name", "")),
            target=str(each.get("to_name", "")),
            region=str(each.get("id") or _describe_place(value)),
            value=value,
        )
        for each in results
        if isinstance(value := each.get("value"), dict) and value.keys() & {"start", "labels"}
    ]


def _describe_place(value: Mapping[str, Any]) -> str:
    return f"{value.get('start')}:{value.get('end')}"


def _to_annotations(
    results: Sequence[_Result], strings: Mapping[str, str], origin: str
) -> dict[tuple[str, str], list[Annotation]]:
    """Returns the labelled regions of each control and target."""
    labelled = [each for each in results if isinstance(each.value.get("labels"), list)]
    if {each.region for each in results} - {each.region for each in labelled}:
        raise MnerError(
            f'{origin}: a region has no result of the type "labels"; '
            "only <Labels> on a <Text> can be read"
        )
    annotations = defaultdict(list)
    for control, target, _, value in labelled:
        quote: Any = value.get("text")
        # Label Studio quotes a line break as a backslash and an n.
        is_escaped = isinstance(quote, str) and "\\n" in quote
        if is_escaped and not any(quote in text for text in strings.values()):
            quote = quote.replace("\\n", "\n")
        for label in value["labels"] or [""]:
            annotation = to_annotation(value.get("start"), value.get("end"), label, quote, origin)
            annotations[control, target].append(annotation)
    return annotations


def _choose_fields(submissions: Sequence[_Submission]) -> dict[tuple[str, str], str]:
    """Finds the key of the text that each control labels. No export says, but the quotes do."""
    votes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for each in submissions:
        for pair, annotations in each.annotations.items():
            for key, text in each.strings.items():
                votes[pair][key] += sum(_count_support(one, text) for one in annotations)
    fields = {}
    for (control, target), counts in votes.items():
        best = [key for key, count in counts.items() if count == max(counts.values())]
        if named := [key for key in (target, "text") if key in best]:
            best = named[:1]
        if len(best) == 1:
            fields[control, target] = best[0]
    return fields


def _count_support(annotation: Annotation, text: str) -> int:
    """Returns 2 if the text has the quote at its offsets, 1 if elsewhere, and otherwise 0."""
    if annotation.quote is None:
        return 0
    return 2 if annotation.matches(text) else annotation.quote in text


def _split_by_field(
    submission: _Submission, fields: Mapping[tuple[str, str], str]
) -> Iterator[AnnotatedText]:
    strings, origin = submission.strings, submission.origin
    by_field: dict[str, list[Annotation]] = {key: [] for key in fields.values() if key in strings}
    if not by_field and ("text" in strings or len(strings) == 1):
        by_field["text" if "text" in strings else next(iter(strings))] = []
    if not by_field or any(fields.get(each) not in by_field for each in submission.annotations):
        raise MnerError(
            f"{origin}: no quote shows which of the task's fields was labelled; "
            'its data needs a "text", or only one string'
        )
    for control, annotations in submission.annotations.items():
        by_field[fields[control]] += annotations
    for key, annotations in by_field.items():
        if _LINK.fullmatch(strings[key]) and not any(a.matches(strings[key]) for a in annotations):
            raise MnerError(f"{origin}: the task has a link in place of its text; put the text in")
        yield AnnotatedText(strings[key], annotations, origin)
