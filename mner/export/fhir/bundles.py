"""Writes FHIR R4: a Bundle on a line for each record, with a resource for each entity."""

import re
import uuid
from typing import Any
from urllib.parse import quote

from mner.export.facts import assertion_fields
from mner.export.fhir.elements import EXTENSIONS, UNKNOWN, Json
from mner.export.fhir.resources import resource_for
from mner.export.json_lines import one_line
from mner.export.layouts import Layout, encode
from mner.export.options import BundleType, FormatOptions
from mner.records import Entity, ErrorCode, Record, RecordError, Result

_RESOURCE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]{0,63}")
_ISSUE_TYPES = {
    ErrorCode.INVALID_RECORD: "invalid",
    ErrorCode.RECORD_TOO_LARGE: "too-long",
    ErrorCode.RESULT_TOO_LARGE: "too-costly",
}


def make_layout(options: FormatOptions) -> Layout[Result]:
    """Returns the layout for a type of bundle and a way to name patients."""
    return Layout(
        name=f"fhir {options.bundle} {options.patient_system}",
        render=lambda record, result, _: one_line(_bundle(record, result, options)),
    )


def _bundle(record: Record, result: Result, options: FormatOptions) -> Json:
    patient = _patient(record.patient_id, options)
    resources = [_resource(record, result, entity, patient) for entity in result.entities]
    bundle_type = options.bundle
    if result.error:  # an outcome is nothing for a server to store
        resources, bundle_type = [_outcome(result.error)], BundleType.COLLECTION
    # Ids follow from the content, so loading a record again replaces its resources.
    scope = uuid.uuid5(uuid.NAMESPACE_URL, ascii((result.id, record.patient_id, record.text)))
    entries = []
    for index, resource in enumerate(resources):
        name = uuid.uuid5(scope, ascii((index, resource.get("extension"))))
        head = {"resourceType": resource["resourceType"], "id": str(name)}
        entry = {"fullUrl": name.urn, "resource": head | resource}
        if bundle_type == BundleType.TRANSACTION:
            entry["request"] = {"method": "PUT", "url": f"{resource['resourceType']}/{name}"}
        entries.append(entry)
    bundle = {"resourceType": "Bundle", "identifier": {"value": result.id}, "type": bundle_type}
    cleaned: Json = _without_blanks(bundle | {"entry": entries})
    return cleaned


def _resource(record: Record, result: Result, entity: Entity, patient: Json) -> Json:
    tags = {"model": result.model, "label": entity.label, "section": entity.section}
    codings = [
        {"system": f"urn:mner:{name}", "code": quote(value)}
        for name, value in (tags | assertion_fields(entity.assertion)).items()
        if value
    ]
    if heading := entity.heading:
        codings.append({"system": "urn:mner:heading", "code": quote(heading), "display": heading})
    note = {"type": "DocumentReference", "identifier": {"value": record.id}}
    span = [
        {"url": "reference", "valueReference": note},
        {"url": "offset", "valueInteger": entity.start},
        {"url": "length", "valueInteger": entity.end - entity.start},
    ]
    return resource_for(entity, record, patient) | {
        "meta": {"tag": codings},
        "extension": [{"url": f"{EXTENSIONS}/derivation-reference", "extension": span}],
    }


def _patient(patient_id: str, options: FormatOptions) -> Json:
    """Returns a reference to the patient. With a system, it never names a server's own id."""
    if not patient_id.strip():
        return UNKNOWN
    system, reference = options.patient_system, None
    if not system and _RESOURCE_ID.fullmatch(patient_id):
        reference = f"Patient/{patient_id}"
    elif system and options.bundle == BundleType.TRANSACTION:
        # A conditional reference, which the server replaces with the one patient that matches.
        reference = f"Patient?identifier={_escape_search(system)}|{_escape_search(patient_id)}"
    identifier = {"system": system, "value": patient_id}
    return {"reference": reference, "type": "Patient", "identifier": identifier}


def _escape_search(value: str) -> str:
    """Escapes a value for FHIR's search syntax, and then for a URL."""
    return quote(encode(re.sub(r"[\\,$|]", r"\\\g<0>", value)), safe=":/")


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
