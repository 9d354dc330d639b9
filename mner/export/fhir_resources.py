"""Chooses the FHIR R4 resource that says no more of an entity than its record does."""

import re
from typing import Any
from urllib.parse import quote

from mner.records import Attribute, Certainty, Entity, Experiencer

Json = dict[str, Any]

_VERIFICATIONS = "http://terminology.hl7.org/CodeSystem/condition-ver-status"
_UCUM = "http://unitsofmeasure.org"
_URI = re.compile(r"(https?|urn):\S+")

# By certainty, which is `None` if the stage was off.
_CONDITION_STATUS = {
    Certainty.PRESENT: "confirmed",
    Certainty.POSSIBLE: "provisional",
    Certainty.ABSENT: "refuted",
    None: "unconfirmed",
}
# A mention does not tell whether a drug is still taken, or an operation only planned.
_MEDICATION_STATUS = {Certainty.PRESENT: "unknown", Certainty.ABSENT: "not-taken"}
_PROCEDURE_STATUS = {Certainty.PRESENT: "unknown", Certainty.ABSENT: "not-done"}


def resource_for(entity: Entity, patient: Json) -> Json:
    """What no clinical resource can state truly is a `Basic`, which claims nothing."""
    concept = _concept(entity)
    certainty = entity.assertion.certainty if entity.assertion else None
    is_others = entity.assertion and entity.assertion.experiencer == Experiencer.OTHER
    fields: Json
    match entity.label:
        case "disease" | "symptom" if is_others and certainty == Certainty.PRESENT:
            return {
                "resourceType": "FamilyMemberHistory",
                "status": "partial",
                "patient": patient,
                "relationship": {"text": "a relative or other person"},
                "condition": [{"code": concept}],
            }
        case _ if is_others:
            kind, fields = "Basic", {"code": concept}
        case "disease" | "symptom" if status := _CONDITION_STATUS.get(certainty):
            verification = {"coding": [{"system": _VERIFICATIONS, "code": status}]}
            kind, fields = "Condition", {"verificationStatus": verification, "code": concept}
            fields["note"] = [{"text": f"{a.kind}: {a.text}"} for a in entity.attributes or ()]
        case "drug" if certainty in _MEDICATION_STATUS:
            kind, fields = "MedicationStatement", {"status": _MEDICATION_STATUS[certainty]}
            fields |= {"medicationCodeableConcept": concept, "dosage": [_dosage(entity)]}
        case "procedure" if certainty in _PROCEDURE_STATUS:
            kind, fields = "Procedure", {"status": _PROCEDURE_STATUS[certainty], "code": concept}
        case "lab_test" | "test" | "imaging" if certainty == Certainty.PRESENT:
            kind, fields = "Observation", {"status": "unknown", "code": concept} | _value(entity)
        case "anatomy" if certainty == Certainty.PRESENT:
            return {"resourceType": "BodyStructure", "patient": patient, "location": concept}
        case _:
            kind, fields = "Basic", {"code": concept}
    return {"resourceType": kind, "subject": patient} | fields


def _concept(entity: Entity) -> Json:
    """Only the best code: a concept's codings must all mean the same."""
    codings = [
        {
            "system": c.system if _URI.fullmatch(c.system) else f"urn:mner:terms:{quote(c.system)}",
            "code": " ".join(c.code.split()),
            "display": c.display,
        }
        for c in (entity.codes or ())[:1]
    ]
    return {"coding": codings, "text": entity.text.strip() or repr(entity.text)}


def _first(entity: Entity, kind: str) -> Attribute | None:
    return next((each for each in entity.attributes or () if each.kind == kind), None)


def _dosage(entity: Entity) -> Json:
    dose, frequency, route = (_first(entity, kind) for kind in ("dose", "frequency", "route"))
    return {
        "text": " ".join(each.text for each in entity.attributes or ()),
        "timing": frequency and {"code": {"text": frequency.text}},
        "route": route and {"text": route.text},
        # A dose may not have a comparator, so such a one stays in the text alone.
        "doseAndRate": [_amount("dose", dose)] if dose and not dose.comparator else None,
    }


def _value(entity: Entity) -> Json:
    value = _first(entity, "value")
    return (_amount("value", value) or {"valueString": value.text}) if value else {}


def _amount(prefix: str, attribute: Attribute) -> Json:
    unit = {"unit": attribute.unit, "system": attribute.unit and _UCUM, "code": attribute.unit}

    def quantity(number: float) -> Json:
        return {"value": number, "comparator": attribute.comparator} | unit

    if attribute.value is not None:
        return {f"{prefix}Quantity": quantity(attribute.value)}
    if attribute.low is not None and attribute.high is not None:
        return {
            f"{prefix}Range": {"low": quantity(attribute.low), "high": quantity(attribute.high)}
        }
    return {}
