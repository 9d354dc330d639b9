"""Writes FHIR R4: a Bundle on a line for each record, with a resource for each entity."""

import re
import uuid
from typing import Any
from urllib.parse import quote

from mner.export.facts import assertion_fields
from mner.export.fhir_resources import Json, resource_for
from mner.export.json_lines import one_line
from mner.export.layouts import Layout, Tally
from mner.records import Entity, ErrorCode, Record, RecordError, Result

_EXTENSIONS = "http://hl7.org/fhir/StructureDefinition"
_RESOURCE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]{0,63}")
_ISSUE_TYPES = {
    ErrorCode.INVALID_RECORD: "invalid",
    ErrorCode.RECORD_TOO_LARGE: "too-long",
    ErrorCode.RESULT_TOO_LARGE: "too-costly",
}


def _render(record: Record, result: Result, tally: Tally) -> str:
    resources = [_resource(record, result, entity) for entity in result.entities]
    if result.error:
        resources = [_outcome(result.error)]
    # Ids follow from the content, so loading a record again replaces its resources.
    scope = uuid.uuid5(uuid.NAMESPACE_URL, ascii((result.id, record.patient_id, record.text)))
    entries = []
    for index, resource in enumerate(resources):
        name = uuid.uuid5(scope, ascii((index, resource.get("extension"))))
        entries.append({"fullUrl": name.urn, "resource": resource | {"id": str(name)}})
    bundle = {"resourceType": "Bundle", "identifier": {"value": result.id}, "type": "collection"}
    return one_line(_without_blanks(bundle | {"entry": entries}))


def _resource(record: Record, result: Result, entity: Entity) -> Json:
    tags = {"model": result.model, "label": entity.label, "section": entity.section}
    codings = [
        {"system": f"urn:mner:{name}", "code": quote(value)}
        for name, value in (tags | assertion_fields(entity.assertion)).items()
        if value
    ]
    note = {"type": "DocumentReference", "identifier": {"value": record.id}}
    span = [
        {"url": "reference", "valueReference": note},
        {"url": "offset", "valueInteger": entity.start},
        {"url": "length", "valueInteger": entity.end - entity.start},
    ]
    # FHIR allows a time only with its zone, which records seldom have, so this is the day alone.
    day = record.date.partition("T")[0]
    return resource_for(entity, patient=_patient(record.patient_id), day=day) | {
        "meta": {"tag": codings},
        "extension": [{"url": f"{_EXTENSIONS}/derivation-reference", "extension": span}],
    }


def _patient(patient_id: str) -> Json:
    if not patient_id.strip():
        return {"extension": [{"url": f"{_EXTENSIONS}/data-absent-reason", "valueCode": "unknown"}]}
    return {
        "reference": f"Patient/{patient_id}" if _RESOURCE_ID.fullmatch(patient_id) else None,
        "type": "Patient",
        "identifier": {"value": patient_id},
    }


def _outcome(error: RecordError) -> Json:
    issue = {
        "severity": "error",
        "code": _ISSUE_TYPES.get(error.code, "exception"),
        "details": {"coding": [{"system": "urn:mner:error", "code": error.code}]},
        "diagnostics": error.message,
    }
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def _without_blanks(value: Any) -> Any:
    """Removes nulls, blank strings, and empty objects and arrays, which FHIR forbids."""
    if isinstance(value, dict):
        cleaned = ((key, _without_blanks(each)) for key, each in value.items())
        return {key: each for key, each in cleaned if each is not None} or None
    if isinstance(value, list):
        return [each for each in map(_without_blanks, value) if each is not None] or None
    return None if isinstance(value, str) and not value.strip() else value


LAYOUT = Layout(name="fhir", render=_render)
