"""Builds a drug's `Dosage`s. What cannot be structured safely stays in their text."""

import re

from mner.export.facts import find_attribute, list_attributes
from mner.export.fhir.elements import Json, quantity, quantity_or_range
from mner.records import Attribute, Entity

_TIME_UNITS = ("s", "min", "h", "d", "wk", "mo", "a")
_TIME = "|".join(_TIME_UNITS)
# As in `mL/h`, `ug/kg/min`, `ug/(kg.min)` and `mg/(24.h)`.
_PER_TIME = re.compile(rf"/(?:\([^)]*?)?\b(?:{_TIME})\b")
_PER_PERIOD = re.compile(rf"(?P<amount>.+)/(?:(?P<period>{_TIME})|\(24\.h\))")
_PER_DOSE = "/{dose}"


def list_dosages(entity: Entity) -> list[Json]:
    """Lists one dosage, or one for each dose of a taper or a split dose."""
    # A dose may not have a comparator, so one that has stays only in the text.
    amounts = [
        quantity_or_range("rate" if _is_rate(dose) else "dose", dose) if not dose.comparator else {}
        for dose in list_attributes(entity, "dose")
    ]
    routes = {route.text for route in list_attributes(entity, "route")}
    shared = {
        "text": _describe(entity),
        "route": {"text": routes.pop()} if len(routes) == 1 else None,
        **_ceiling(find_attribute(entity, "max_dose")),
    }
    if len(amounts) > 1:  # the attributes do not say which frequency goes with which dose
        return [shared | {"doseAndRate": [amount]} for amount in amounts]
    return [shared | {"timing": _timing(entity), "doseAndRate": amounts}]


def _is_rate(dose: Attribute) -> bool:
    return bool(_PER_TIME.search(dose.unit or ""))


def _describe(entity: Entity) -> str:
    """Returns the order in words. A strength is left out, since it would be read as the dose."""
    parts = list_attributes(entity, "dose", "frequency", "route", "duration", "max_dose")
    return " ".join(f"(max {a.text})" if a.kind == "max_dose" else a.text for a in parts)


def _timing(entity: Entity) -> Json:
    frequencies = " ".join(each.text for each in list_attributes(entity, "frequency"))
    timing: Json = {"code": {"text": frequencies}}
    match list_attributes(entity, "duration"):
        case [length] if length.unit in _TIME_UNITS and length.value is not None:
            bounds = quantity(length.value, length.unit) | {"comparator": length.comparator}
            timing["repeat"] = {"boundsDuration": bounds}
        case [length] if length.unit in _TIME_UNITS:
            timing["repeat"] = quantity_or_range("bounds", length)
    return timing


def _ceiling(most: Attribute | None) -> Json:
    """Returns the maximum dose, if its unit says whether it is for a period or for one dose."""
    if not most or most.value is None or not most.unit:
        return {}
    if per := _PER_PERIOD.fullmatch(most.unit):
        period = quantity(1, per["period"]) if per["period"] else quantity(24, "h")
        ratio = {"numerator": quantity(most.value, per["amount"]), "denominator": period}
        return {"maxDosePerPeriod": ratio}
    if most.unit.endswith(_PER_DOSE):
        return {"maxDosePerAdministration": quantity(most.value, most.unit.removesuffix(_PER_DOSE))}
    return {}
