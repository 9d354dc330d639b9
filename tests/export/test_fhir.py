"""fhir.resources has R4B, whose definitions of these resources are those of R4."""

import itertools
import json
from dataclasses import replace

import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given
from pydantic import BaseModel

from mner.records import Assertion, Attribute, Kind, Result
from tests.export.answers import (
    ASSERTIONS,
    DATED,
    EMPTY,
    FULL,
    LABELS,
    REFUSED,
    TEXT,
    answer,
    awkward_answers,
    export,
    whole,
)


def check_codes(element):
    """The library knows the codes of each required binding, but does not enforce them."""
    for name, field in type(element).model_fields.items():
        value = getattr(element, name)
        allowed = (field.json_schema_extra or {}).get("enum_values", ["+"])
        assert value is None or "+" in allowed or value in allowed
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, BaseModel):
                check_codes(each)


@pytest.fixture
def resources(tmp_path):
    def resources(*answers):
        lines = export("fhir", tmp_path / "a", answers).read_text("utf-8").splitlines()
        assert len(lines) == len(answers)
        for line in lines:
            check_codes(Bundle.model_validate_json(line))
        return [entry["resource"] for line in lines for entry in json.loads(line).get("entry", ())]

    return resources


def status(resource):
    verification = resource.get("verificationStatus", {"coding": [{}]})["coding"][0].get("code")
    return resource["resourceType"], verification or resource.get("status")


def test_resources_name_their_patient_and_their_span(resources):
    found = resources(FULL, EMPTY)
    for resource, entity in zip(found, FULL[1].entities, strict=True):
        note, offset, length = resource["extension"][0]["extension"]
        assert (resource.get("subject") or resource["patient"])["reference"] == "Patient/p1"
        assert note["valueReference"]["identifier"]["value"] == "41"
        assert TEXT[offset["valueInteger"] :][: length["valueInteger"]] == entity.text
    assert len({resource["id"] for resource in found}) == 5
    assert found == resources(FULL)


def test_doses_values_and_codes_are_structured(resources):
    _, relative, drug, test, _ = resources(FULL)
    grams = {"value": 0.5, "unit": "g", "system": "http://unitsofmeasure.org", "code": "g"}
    assert drug["dosage"][0]["doseAndRate"] == [{"doseQuantity": grams}]
    assert drug["dosage"][0]["route"] == {"text": "口服"}
    assert [test["valueRange"][end]["value"] for end in ("low", "high")] == [4, 6]
    assert relative["condition"][0]["code"]["coding"] == [
        {"system": "urn:mner:terms:ICD%2010", "code": "J45.9", "display": "哮喘"}
    ]


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value": 0.0, "comparator": ">"}, {"valueQuantity": {"value": 0, "comparator": ">"}}),
        ({}, {"valueString": "阴性"}),
    ],
)
def test_other_values(resources, attribute, expected):
    facts = {
        "assertion": Assertion(),
        "attributes": (Attribute("value", 0, 2, "阴性", **attribute),),
    }
    assert resources(whole("阴性", "test", **facts))[0].items() >= expected.items()


def test_nothing_is_claimed_of_the_patient_that_the_record_does_not_claim(resources):
    claims = {
        ("disease", "present", "patient"): ("Condition", "confirmed"),
        ("disease", "possible", "patient"): ("Condition", "provisional"),
        ("disease", "absent", "patient"): ("Condition", "refuted"),
        ("disease", "present", "other"): ("FamilyMemberHistory", "partial"),
        ("disease",): ("Condition", "unconfirmed"),
        ("drug", "present", "patient"): ("MedicationStatement", "unknown"),
        ("drug", "absent", "patient"): ("MedicationStatement", "not-taken"),
        ("procedure", "present", "patient"): ("Procedure", "unknown"),
        ("procedure", "absent", "patient"): ("Procedure", "not-done"),
        ("test", "present", "patient"): ("Observation", "unknown"),
        ("anatomy", "present", "patient"): ("BodyStructure", None),
    }
    alike = {"symptom": "disease", "lab_test": "test", "imaging": "test"}
    for label, assertion in itertools.product(LABELS, ASSERTIONS):
        (resource,) = resources(whole("咳", label, assertion=assertion))
        said = (assertion.certainty, assertion.experiencer) if assertion else ()
        assert status(resource) == claims.get((alike.get(label, label), *said), ("Basic", None))


@pytest.mark.parametrize("patient_id", ["", "../Group/1", "张三"])
def test_only_a_legal_id_becomes_a_path(resources, patient_id):
    subject = resources(answer("1", TEXT, FULL[1].entities, patient_id))[0]["subject"]
    assert "reference" not in subject
    assert subject.get("identifier", {"value": ""})["value"] == patient_id


def test_a_refused_record_is_an_outcome(resources):
    (outcome,) = resources((EMPTY[0], Result("42", error=REFUSED[1].error)))
    assert outcome["issue"][0].items() >= {"severity": "error", "code": "too-long"}.items()


@given(awkward_answers())
def test_any_text_is_valid(resources, answer):
    assert len(resources(answer)) == len(answer[1].entities)


def test_the_kind_chooses_the_resource_and_the_label_does_not(resources):
    said = Assertion()
    (drug,) = resources(whole("咳", "Medication", assertion=said, kind=Kind.DRUG))
    (unknown,) = resources(whole("咳", "drug", assertion=said, kind=Kind.UNKNOWN))
    assert (drug["resourceType"], unknown["resourceType"]) == ("MedicationStatement", "Basic")


@pytest.mark.parametrize(
    ("date", "day"), [("2024-03-05T14:07:00", "2024-03-05"), ("2024-03", "2024-03")]
)
def test_the_date_says_when_a_fact_was_recorded_and_never_when_it_happened(resources, date, day):
    found = resources((replace(DATED[0], date=date), DATED[1]))
    assert [[key for key, value in each.items() if value == day] for each in found] == [
        ["recordedDate"],
        ["date"],
        ["dateAsserted"],
        [],
        ["recordedDate"],
    ]
