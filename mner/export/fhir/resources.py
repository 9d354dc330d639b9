"""Chooses the FHIR R4 resource that says no more of an entity than its record does."""

import re

from mner.clinical.actions import Action
from mner.clinical.characters import normalize_characters
from mner.clinical.word_patterns import either
from mner.export.facts import find_action, find_date, is_past, list_attributes
from mner.export.fhir import observations
from mner.export.fhir.dosages import list_dosages
from mner.export.fhir.elements import HL7, LOINC, Json, coded, concept, list_body_sites
from mner.export.fhir.periods import find_action_dates
from mner.records import Certainty, Entity, Experiencer, Kind, Record

# By certainty, which is `None` if the stage was off.
_CONDITION_STATUS = {
    Certainty.PRESENT: "confirmed",
    Certainty.POSSIBLE: "provisional",
    Certainty.ABSENT: "refuted",
    None: "unconfirmed",
}
_ALLERGY_STATUS: dict[Certainty | None, str] = {
    Certainty.PRESENT: "confirmed",
    Certainty.POSSIBLE: "unconfirmed",
    Certainty.ABSENT: "refuted",
}
_OTHER_ROLE = re.compile(
    "|".join(map(either, ["allergies_after", "allergies_before", "skin_tests", "sensitivities"]))
)
_PAST_HISTORY = coded(LOINC, "11348-0", "past medical history")


def resource_for(entity: Entity, record: Record, patient: Json) -> Json:
    """Returns the resource for an entity's kind and assertion.

    If no clinical resource would be true, it is a `Basic`, which claims nothing.
    """
    # FHIR allows a time only with its zone, which records seldom have, so this is the day alone.
    day = record.date.partition("T")[0]
    certainty = entity.assertion.certainty if entity.assertion else None
    is_someone_else = entity.assertion and entity.assertion.experiencer == Experiencer.OTHER
    is_present, is_denied = certainty == Certainty.PRESENT, certainty == Certainty.ABSENT
    about = {"subject": patient, "note": _list_notes(entity)}
    observation = {"resourceType": "Observation", **about}
    match entity.kind:
        case Kind.DISEASE | Kind.SYMPTOM if is_someone_else and is_present:
            return _family_history(entity, patient, day)
        case _ if is_someone_else:
            pass
        case Kind.DISEASE | Kind.SYMPTOM if certainty in _CONDITION_STATUS:
            return _condition(entity, certainty, day) | about
        case Kind.ALLERGEN if certainty in _ALLERGY_STATUS:
            return _allergy(entity, certainty, patient, day)
        case Kind.DRUG if is_denied and _is_allergen_or_tested(entity, record.text):
            pass
        case Kind.DRUG if is_present or is_denied:
            return _medication(entity, record.text, day, is_denied=is_denied) | about
        case Kind.PROCEDURE if is_present or is_denied:
            return _procedure(entity, is_denied=is_denied) | about
        case Kind.TEST | Kind.IMAGING if is_present:
            return observation | observations.describe_test(entity)
        case Kind.HABIT if is_present or is_denied:
            return observation | observations.describe_habit(
                entity, record.text, is_denied=is_denied
            )
        case Kind.ORGANISM if is_present or is_denied:
            return observation | observations.describe_organism(entity, is_denied=is_denied)
        case Kind.ANATOMY if is_present:
            return _body_structure(entity, patient)
    return {"resourceType": "Basic", "subject": patient, "code": concept(entity)}


def _is_allergen_or_tested(drug: Entity, text: str) -> bool:
    """Whether a drug is absent only because it is named in an allergy or a test.

    A caller's span keeps the label of a drug there. That does not say that it is not taken, nor
    whether the allergy is stated or denied.
    """
    cues = drug.assertion.cues if drug.assertion else ()
    words = (normalize_characters(text[cue.start : cue.end]) for cue in cues)
    return drug.section == "allergies" or any(map(_OTHER_ROLE.search, words))


def _list_notes(entity: Entity) -> list[Json]:
    """Lists every attribute as written, so that none is lost for want of an element."""
    notes = [f"{each.kind}: {each.text}" for each in entity.attributes or ()]
    if is_past(entity):
        notes.append("temporality: past")
    return [{"text": note} for note in notes]


def _describe_time(entity: Entity) -> str:
    written = ", ".join(each.text for each in list_attributes(entity, "time"))
    return written or ("in the past" if is_past(entity) else "")


def _date_or_words(name: str, entity: Entity) -> Json:
    """Returns a choice such as `onsetDateTime` or `onsetString`."""
    date = find_date(entity)
    return {f"{name}DateTime": date} if date else {f"{name}String": _describe_time(entity)}


def _condition(entity: Entity, certainty: Certainty | None, day: str) -> Json:
    # It has no clinical status, because a disease that is told as history may well go on.
    return {
        "resourceType": "Condition",
        "verificationStatus": coded(f"{HL7}/condition-ver-status", _CONDITION_STATUS[certainty]),
        "category": [_PAST_HISTORY] if is_past(entity) else None,
        "code": concept(entity),
        "bodySite": list_body_sites(entity),
        **({} if certainty == Certainty.ABSENT else _date_or_words("onset", entity)),
        "recordedDate": day,
        "stage": [{"summary": {"text": each.text}} for each in list_attributes(entity, "stage")],
    }


def _family_history(entity: Entity, patient: Json, day: str) -> Json:
    onset = find_date(entity) or _describe_time(entity)
    return {
        "resourceType": "FamilyMemberHistory",
        "status": "partial",
        "patient": patient,
        "date": day,
        "relationship": {"text": "a relative or other person"},
        "condition": [{"code": concept(entity), "onsetString": onset, "note": _list_notes(entity)}],
    }


def _allergy(entity: Entity, certainty: Certainty | None, patient: Json, day: str) -> Json:
    # FHIR requires a clinical status. An allergy that is told as history is still a risk.
    is_denied = certainty == Certainty.ABSENT
    systems = f"{HL7}/allergyintolerance"
    return {
        "resourceType": "AllergyIntolerance",
        "clinicalStatus": coded(f"{systems}-clinical", "inactive" if is_denied else "active"),
        "verificationStatus": coded(f"{systems}-verification", _ALLERGY_STATUS[certainty]),
        "code": concept(entity),
        "patient": patient,
        **({} if is_denied else _date_or_words("onset", entity)),
        "recordedDate": day,
        "note": _list_notes(entity),
    }


def _medication(entity: Entity, text: str, day: str, *, is_denied: bool) -> Json:
    is_stopped = find_action(entity) == Action.STOP
    # Short of a stop, a mention does not tell whether a drug is still taken.
    status = "stopped" if is_stopped else "unknown"
    dates = find_action_dates(entity, text)
    start, end = dates.get(Action.START), dates.get(Action.STOP) if is_stopped else None
    effective: Json = {"effectiveDateTime": find_date(entity)}
    if start or end:
        is_ordered = not (start and end) or start <= end
        effective = {"effectivePeriod": {"start": start if is_ordered else None, "end": end}}
    return {
        "resourceType": "MedicationStatement",
        "status": "not-taken" if is_denied else status,
        "medicationCodeableConcept": concept(entity),
        **effective,
        "dateAsserted": day,
        "dosage": list_dosages(entity),
    }


def _procedure(entity: Entity, *, is_denied: bool) -> Json:
    # Unless it is history, a mention does not tell whether it is planned, under way or over.
    status = "completed" if is_past(entity) else "unknown"
    return {
        "resourceType": "Procedure",
        "status": "not-done" if is_denied else status,
        "code": concept(entity),
        **({} if is_denied else _date_or_words("performed", entity)),
        "bodySite": list_body_sites(entity),
    }


def _body_structure(entity: Entity, patient: Json) -> Json:
    return {
        "resourceType": "BodyStructure",
        "patient": patient,
        "location": concept(entity),
        "locationQualifier": [{"text": each.text} for each in list_attributes(entity, "side")],
    }
