"""Builds the fields of an `Observation` of a test, a vital sign, a habit or an organism."""

import functools
import tomllib
from pathlib import Path
from typing import NamedTuple

from mner.clinical.actions import Action
from mner.clinical.characters import normalize_characters
from mner.export.facts import (
    find_action,
    find_attribute,
    find_date,
    is_past,
    list_attributes,
    range_bounds,
)
from mner.export.fhir.elements import (
    HL7,
    LOINC,
    UNKNOWN,
    Json,
    coded,
    concept,
    list_body_sites,
    quantity,
    quantity_or_range,
)
from mner.export.fhir.periods import find_action_dates
from mner.records import Attribute, Entity, Kind

_CATEGORIES = f"{HL7}/observation-category"
_SNOMED = "http://snomed.info/sct"
_BLOOD_PRESSURE = "85354-9"
_PRESSURES = {"systolic": "8480-6", "diastolic": "8462-4"}


class _VitalSign(NamedTuple):
    code: str
    units: list[str]
    ambiguous: list[str]


def describe_test(entity: Entity) -> Json:
    """Returns a test's fields. A vital sign also gets its category and its LOINC code."""
    fields = _describe(entity)
    vital_sign = _find_vital_sign(entity)
    system = LOINC if vital_sign == _BLOOD_PRESSURE else None
    pressures = [found for kind in _PRESSURES if (found := find_attribute(entity, kind))]
    if pressures:
        fields["component"] = [
            {
                "code": coded(system, _PRESSURES[a.kind], a.kind) if system else {"text": a.kind},
                **_value(a),
            }
            for a in pressures
        ]
    else:
        fields |= _value(find_attribute(entity, "value"))
    fields["referenceRange"] = [_reference_range(a) for a in list_attributes(entity, "range")]
    if vital_sign:
        _mark_vital_sign(fields, vital_sign)
    elif entity.kind == Kind.IMAGING:
        fields["category"] = [coded(_CATEGORIES, "imaging")]
    return fields


def describe_habit(entity: Entity, text: str, *, is_denied: bool) -> Json:
    """Returns the fields of social history, whose value says whether the patient has the habit."""
    action = find_action(entity)
    if is_denied:
        state = "denied"
    elif action == Action.STOP:
        state = "stopped"
    else:
        state = "past" if is_past(entity) else "current"
    fields = _describe(entity) | {
        "category": [coded(_CATEGORIES, "social-history")],
        "valueCodeableConcept": coded("urn:mner:habit", state, state),
        "component": [
            # A number without its unit would say less than the words do.
            {"code": {"text": a.kind}, **(_value(a) if a.unit else {"valueString": a.text})}
            for a in list_attributes(entity, "amount", "duration")
        ],
    }
    if action:  # this state began with the action, and need not hold at any other date
        fields["effectiveDateTime"] = None
        fields["effectivePeriod"] = {"start": find_action_dates(entity, text)[action]}
    return fields


def describe_organism(entity: Entity, *, is_denied: bool) -> Json:
    """Returns an organism's fields. Its value is as written, or else says whether it was found."""
    code, text = ("2667000", "absent") if is_denied else ("52101004", "present")
    written = {} if is_denied else _value(find_attribute(entity, "value"))
    return _describe(entity) | (written or {"valueCodeableConcept": coded(_SNOMED, code, text)})


def _describe(entity: Entity) -> Json:
    return {
        "status": "unknown",
        "code": concept(entity),
        "effectiveDateTime": find_date(entity),
        "bodySite": {"text": ", ".join(site["text"] for site in list_body_sites(entity))},
    }


def _value(attribute: Attribute | None) -> Json:
    if not attribute:
        return {}
    return quantity_or_range("value", attribute) or {"valueString": attribute.text}


def _reference_range(reference: Attribute) -> Json:
    low, high = (quantity(end, reference.unit) for end in range_bounds(reference))
    return {"low": low, "high": high, "text": reference.text}


def _mark_vital_sign(fields: Json, code: str) -> None:
    fields["category"] = [coded(_CATEGORIES, "vital-signs")]
    codings = fields["code"]["coding"]
    if (LOINC, code) not in [(each["system"], each["code"]) for each in codings]:
        codings.append({"system": LOINC, "code": code})
    # The profile requires a time, and allows a `dateTime` only if it has its day.
    date = fields["effectiveDateTime"]
    if not date or date.count("-") < 2:
        fields["effectiveDateTime"] = None
        fields["effectivePeriod"] = {"start": date, "end": date} if date else UNKNOWN


def _find_vital_sign(entity: Entity) -> str | None:
    """Returns the LOINC code of a vital sign that has a value, in a unit that fits it."""
    value = find_attribute(entity, *_PRESSURES) or find_attribute(entity, "value")
    if not value or (value.value is None and value.low is None):
        return None
    sign = _load_vital_signs().get(name := _fold(entity.text))
    if not sign:
        return None
    is_clear = name not in sign.ambiguous or entity.section == "examination"
    fits = value.unit in sign.units if value.unit else is_clear
    # One number is not the two of a blood pressure.
    return (
        sign.code if fits and (sign.code == _BLOOD_PRESSURE) == (value.kind in _PRESSURES) else None
    )


@functools.cache
def _load_vital_signs() -> dict[str, _VitalSign]:
    """Maps each name to its sign."""
    tables = tomllib.loads(Path(__file__).with_name("vital_signs.toml").read_text("utf-8"))
    signs: dict[str, _VitalSign] = {}
    for code, table in tables.items():
        sign = _VitalSign(code=code, units=table["units"], ambiguous=table.get("ambiguous", []))
        signs |= {_fold(name): sign for name in [*table["names"], *sign.ambiguous]}
    return signs


def _fold(name: str) -> str:
    return "".join(normalize_characters(name).replace("₂", "2").split()).rstrip(".")
