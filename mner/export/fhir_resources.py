"""Chooses the FHIR R4 resource that says no more of an entity than its record does."""

import re
from typing import Any
from urllib.parse import quote

from mner.records import Attribute, Certainty, Entity, Experiencer, Kind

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


def resource_for(entity: Entity, *, patient: Json, day: str) -> Json:
    """Returns the resource for an entity's kind and assertion. `day` is when it was recorded.

    If no clinical resource would be true, it is a `Basic`, which claims nothing.
    """
    concept = _concept(entity)
    certainty = entity.assertion.certainty if entity.assertion else None
    is_someone_else = entity.assertion and entity.assertion.experiencer == Experiencer.OTHER
    fields: Json
    match entity.kind:
        case Kind.DISEASE | Kind.SYMPTOM if is_someone_else and certainty == Certainty.PRESENT:
            return {
                "resourceType": "FamilyMemberHistory",
                "status": "partial",
                "patient": patient,
                "date": day,
                "relationship": {"text": "a relative or other person"},
                "condition": [{"code": concept}],
            }
        case _ if is_someone_else:
            resource_type, fields = "Basic", {"code": concept}
        case Kind.DISEASE | Kind.SYMPTOM if status := _CONDITION_STATUS.get(certainty):
            verification = {"coding": [{"system": _VERIFICATIONS, "code": status}]}
            resource_type, fields = (
                "Condition",
                {"verificationStatus": verification, "code": concept},
            )
            fields["recordedDate"] = day
            fields["note"] = [{"text": f"{a.kind}: {a.text}"} for a in entity.attributes or ()]
        case Kind.DRUG if certainty in _MEDICATION_STATUS:
            resource_type, fields = "MedicationStatement", {"status": _MEDICATION_STATUS[certainty]}
            fields |= {"medicationCodeableConcept": concept, "dosage": [_dosage(entity)]}
            fields["dateAsserted"] = day
        case Kind.PROCEDURE if certainty in _PROCEDURE_STATUS:
            resource_type, fields = (
                "Procedure",
                {"status": _PROCEDURE_STATUS[certainty], "code": concept},
            )
        case Kind.TEST | Kind.IMAGING if certainty == Certainty.PRESENT:
            resource_type, fields = (
                "Observation",
                {"status": "unknown", "code": concept} | _value(entity),
            )
        case Kind.ANATOMY if certainty == Certainty.PRESENT:
            return {"resourceType": "BodyStructure", "patient": patient, "location": concept}
        case _:
            resource_type, fields = "Basic", {"code": concept}
    return {"resourceType": resource_type, "subject": patient} | fields


def _concept(entity: Entity) -> Json:
    """Returns the text with its best code only, because all codings must mean the same."""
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
        # A dose may not have a comparator, so one that has stays only in the text.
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
