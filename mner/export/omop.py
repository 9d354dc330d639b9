"""Writes the NOTE_NLP table of the OMOP Common Data Model 5.4, as CSV for a database's loader."""

import datetime
import functools
import logging
import re
from collections.abc import Iterator
from urllib.parse import quote

from mner import __version__
from mner.clinical.actions import classify_action
from mner.export.facts import assertion_fields
from mner.export.layouts import Layout, Tally, to_csv_header, to_csv_rows
from mner.export.options import FormatOptions
from mner.records import Assertion, Certainty, Entity, Experiencer, Record, Result, Temporality

_log = logging.getLogger(__name__)

_COLUMNS = (
    *("note_nlp_id", "note_id", "section_concept_id", "snippet", "offset", "lexical_variant"),
    *("note_nlp_concept_id", "note_nlp_source_concept_id", "nlp_system", "nlp_date"),
    *("nlp_datetime", "term_exists", "term_temporal", "term_modifiers"),
)
_TEXT_CHARACTERS = 250
_MODIFIERS_CHARACTERS = 2000
_CONTEXT_CHARACTERS = 40
_NO_MATCHING_CONCEPT = 0
_NOTE_ID = re.compile("0|[1-9][0-9]{0,18}")
_MAX_INTEGER = 2**31 - 1
_MAX_BIGINT = 2**63 - 1
_TEMPORAL = {Temporality.CURRENT: "present", Temporality.PAST: "past"}


def make_layout(options: FormatOptions) -> Layout[Result]:
    """Returns the layout for OHDSI's column types, or for a `note_id` that is a `bigint`."""
    note_ids = _NoteIds(_MAX_BIGINT if options.bigint else _MAX_INTEGER)
    return Layout(
        name="omop with bigint" if options.bigint else "omop",
        render=functools.partial(_render, note_ids),
        head=to_csv_header(_COLUMNS),
        count_rows=lambda result: len(result.entities),
    )


class _NoteIds:
    """Gives each record a `note_id` that fits the column, and warns of the first substitute."""

    def __init__(self, largest: int) -> None:
        self._largest = largest
        self._has_warned = False

    def choose(self, record: Record, position: int) -> int:
        number = int(record.id) if _NOTE_ID.fullmatch(record.id) else None
        if number is not None and number <= self._largest:
            return number
        if number is not None and number <= _MAX_BIGINT and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "record %d: ids past OMOP's integer get a negative note_id, and stay in "
                "term_modifiers; add --bigint if your note_id is a bigint",
                position,
            )
        return -position  # a positive substitute could join to another patient's note


def _render(note_ids: _NoteIds, record: Record, result: Result, tally: Tally) -> str:
    position = tally.records + 1
    if result.error:  # the table has no place for it
        code, message = result.error.code, result.error.message
        _log.warning("record %d, id %r, has no rows: %s: %s", position, result.id, code, message)
    now = datetime.datetime.now()
    system = " ".join(filter(None, ["mner", __version__, result.model, result.model_version]))
    shared = {
        "note_id": note_ids.choose(record, position),
        "section_concept_id": _NO_MATCHING_CONCEPT,
        "note_nlp_concept_id": _NO_MATCHING_CONCEPT,
        "note_nlp_source_concept_id": _NO_MATCHING_CONCEPT,
        "nlp_system": _shorten(system),
        "nlp_date": now.date(),
        "nlp_datetime": now.isoformat(" ", "seconds"),
    }
    numbered = enumerate(result.entities, start=tally.rows + 1)
    rows = (
        shared | {"note_nlp_id": number} | _entity_cells(record, each) for number, each in numbered
    )
    return to_csv_rows(_COLUMNS, rows).replace("\0", "\ufffd")  # PostgreSQL refuses NUL


def _entity_cells(record: Record, entity: Entity) -> dict[str, object]:
    start, end = max(entity.start - _CONTEXT_CHARACTERS, 0), entity.end + _CONTEXT_CHARACTERS
    return {
        "snippet": _shorten(" ".join(record.text[start:end].split())),
        "offset": entity.start,
        "lexical_variant": _shorten(entity.text),
        "term_exists": _term_exists(entity.assertion),
        "term_temporal": entity.assertion and _TEMPORAL[entity.assertion.temporality],
        "term_modifiers": _join_modifiers(_list_modifiers(record, entity)),
    }


def _term_exists(assertion: Assertion | None) -> str | None:
    """Returns Y or N, or null if the mention is only possible or assertion was off."""
    if not assertion:
        return None
    if assertion.experiencer != Experiencer.PATIENT:
        return "N"
    return {Certainty.PRESENT: "Y", Certainty.POSSIBLE: None}.get(assertion.certainty, "N")


def _list_modifiers(record: Record, entity: Entity) -> Iterator[tuple[str, object]]:
    yield from assertion_fields(entity.assertion).items()
    yield from {"label": entity.label, "score": entity.score, "end": entity.end}.items()
    yield from {"record_id": record.id, "section": entity.section or None}.items()
    for code in (entity.codes or ())[:1]:
        yield from {"code_system": code.system, "code": code.code, "code_score": code.score}.items()
    for attribute in entity.attributes or ():
        yield attribute.kind, attribute.text
        for part in ("comparator", "value", "low", "high", "unit", "date"):
            yield f"{attribute.kind}.{part}", getattr(attribute, part)
        if attribute.kind == "action":
            yield "action.value", classify_action(attribute.text)
    yield "heading", entity.heading
    for candidate in entity.candidates or ():
        yield "candidate", candidate.code


def _join_modifiers(modifiers: Iterator[tuple[str, object]]) -> str:
    """Joins as many modifiers as fit their column, and marks the cut if some do not."""
    joined, cut = "", "truncated=true"
    for name, value in modifiers:
        if value is not None:
            escaped = re.sub("[%;=\r\n]", lambda sign: quote(sign[0]), str(value))
            if len(longer := f"{joined}{name}={escaped};") > _MODIFIERS_CHARACTERS - len(cut):
                return joined + cut
            joined = longer
    return joined.removesuffix(";")


def _shorten(text: str) -> str:
    return text if len(text) <= _TEXT_CHARACTERS else text[: _TEXT_CHARACTERS - 1] + "…"
