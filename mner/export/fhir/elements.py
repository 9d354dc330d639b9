"""Builds the FHIR data types that several resources share. Blanks in them are removed later."""

from typing import Any
from urllib.parse import quote

from mner.clinical.codes.systems import system_uri
from mner.export.facts import list_attributes
from mner.records import Attribute, Entity

Json = dict[str, Any]

EXTENSIONS = "http://hl7.org/fhir/StructureDefinition"
HL7 = "http://terminology.hl7.org/CodeSystem"
LOINC = "http://loinc.org"
# Stands in for a required element that the record does not give.
UNKNOWN = {"extension": [{"url": f"{EXTENSIONS}/data-absent-reason", "valueCode": "unknown"}]}

_UCUM = "http://unitsofmeasure.org"


def coded(system: str, code: str, text: str = "") -> Json:
    """Returns a `CodeableConcept` with one code."""
    return {"coding": [{"system": system, "code": code}], "text": text}


def concept(entity: Entity) -> Json:
    """Returns the entity's text with its best code only, because all codings must mean the same."""
    codings = [
        {
            "system": system_uri(code.system) or f"urn:mner:terms:{quote(code.system)}",
            "code": " ".join(code.code.split()),
            "display": code.display,
        }
        for code in (entity.codes or ())[:1]
    ]
    return {"coding": codings, "text": entity.text.strip() or repr(entity.text)}


def quantity(value: float | None, unit: str | None) -> Json:
    """Returns a `SimpleQuantity`, or nothing if there is no value."""
    if value is None:
        return {}
    return {"value": value, "unit": unit, "system": unit and _UCUM, "code": unit}


def quantity_or_range(name: str, attribute: Attribute) -> Json:
    """Returns a choice such as `doseQuantity` or `doseRange`, or nothing if there is no number."""
    if attribute.value is not None:
        amount = quantity(attribute.value, attribute.unit) | {"comparator": attribute.comparator}
        return {f"{name}Quantity": amount}
    if attribute.low is not None and attribute.high is not None:
        low, high = (quantity(end, attribute.unit) for end in (attribute.low, attribute.high))
        return {f"{name}Range": {"low": low, "high": high}}
    return {}


def list_body_sites(entity: Entity) -> list[Json]:
    """Lists a concept for each site, with the side that is written just before it or within it."""
    texts: list[str] = []
    previous: Attribute | None = None
    for each in sorted(list_attributes(entity, "site", "side"), key=lambda a: (a.start, -a.end)):
        if previous and each.end <= previous.end:
            continue
        gap = each.start - previous.end if previous else None
        if previous and (previous.kind, each.kind) == ("side", "site") and gap in (0, 1):
            texts[-1] += f" {each.text}" if gap else each.text
        else:
            texts.append(each.text)
        previous = each
    return [{"text": text} for text in texts]
