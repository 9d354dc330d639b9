"""fhir.resources has R4B, whose definitions of these resources are those of R4."""

import itertools
import json
import re
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given
from pydantic import BaseModel

from mner import MnerError
from mner.records import Assertion, Attribute, Code, Cue, Kind, Result
from tests.export.answers import (
    ASSERTIONS,
    DATED,
    DENIED,
    EMPTY,
    FULL,
    LABELS,
    PAST,
    PRESSURE,
    RANGED,
    REFUSED,
    SMOKER,
    STOPPED,
    TEXT,
    TUMOUR,
    answer,
    awkward_answers,
    export,
    mention,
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
def bundles(tmp_path):
    def bundles(*answers, **options):
        lines = export("fhir", tmp_path / "a", answers, **options).read_text("utf-8").splitlines()
        assert len(lines) == len(answers)
        for line in lines:
            check_codes(Bundle.model_validate_json(line))
        return list(map(json.loads, lines))

    return bundles


@pytest.fixture
def resources(bundles):
    def resources(*answers, **options):
        found = bundles(*answers, **options)
        return [entry["resource"] for bundle in found for entry in bundle.get("entry", ())]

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
        {"system": "http://hl7.org/fhir/sid/icd-10", "code": "J45.9", "display": "哮喘"}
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
        ("allergen", "present", "patient"): ("AllergyIntolerance", "confirmed"),
        ("allergen", "possible", "patient"): ("AllergyIntolerance", "unconfirmed"),
        ("allergen", "absent", "patient"): ("AllergyIntolerance", "refuted"),
        ("habit", "present", "patient"): ("Observation", "unknown"),
        ("habit", "absent", "patient"): ("Observation", "unknown"),
    }
    alike = {"symptom": "disease", "lab_test": "test", "imaging": "test", "organism": "habit"}
    for label, assertion in itertools.product(LABELS, ASSERTIONS):
        (resource,) = resources(whole("咳", label, assertion=assertion))
        said = (assertion.certainty, assertion.experiencer) if assertion else ()
        expected = claims.get((alike.get(label, label), *said), ("Basic", None))
        if (label, assertion) == ("procedure", PAST):
            expected = ("Procedure", "completed")
        assert status(resource) == expected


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


def ucum(value, unit):
    return {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit}


def codes(*concepts):
    return [coding["code"] for concept in concepts for coding in concept.get("coding", ())]


def measured(name, value, unit, *details, **facts):
    said = ("value", str(value), {"value": value, "unit": unit})
    return mention(f"{name} {value} then", name, "test", said, *details, **facts)


def dosed(*doses):
    details = [("dose", str(value), {"value": value, "unit": unit}) for value, unit in doses]
    text = f"drug {' '.join(str(value) for value, _ in doses)} PO daily"
    return mention(text, "drug", "drug", *details, ("route", "PO"), ("frequency", "daily"))


def test_a_finding_has_its_onset_site_stage_and_heading_but_no_candidate(resources):
    (found,) = resources(TUMOUR)
    assert found["onsetDateTime"] == "2024-03-02"
    assert found["bodySite"] == [{"text": "左肺上叶"}]
    assert found["stage"] == [{"summary": {"text": "IIIA期"}}]
    assert {"text": "size: 3cm"} in found["note"]
    assert found["meta"]["tag"][-1]["display"] == "出院诊断"
    assert found["code"] == {"text": "腺癌"}


@pytest.mark.parametrize(
    ("details", "sites"),
    [
        ("side:left site:knee side:right site:hip", ["left knee", "right hip"]),
        ("side:left site:left_knee", ["left knee"]),
        ("side:left site:hip", ["left", "hip"]),
    ],
)
def test_a_side_joins_only_the_site_that_it_stands_by(resources, details, sites):
    details = [each.replace("_", " ").split(":") for each in details.split()]
    for label in ("symptom", "procedure"):
        (found,) = resources(mention("x of left knee and right hip", "x", label, *details))
        assert [site["text"] for site in found["bodySite"]] == sites


def test_a_system_with_no_uri_keeps_its_name(resources):
    (found,) = resources(whole("咳", codes=(Code("our list", "1", "咳", 1.0),)))
    assert found["code"]["coding"][0]["system"] == "urn:mner:terms:our%20list"


@pytest.mark.parametrize("label", ["disease", "drug", "procedure", "test", "allergen", "habit"])
def test_the_past_is_said_in_the_resource_and_not_only_in_a_tag(resources, label):
    now, past = resources(
        whole("咳", label, assertion=Assertion()), whole("咳", label, assertion=PAST)
    )
    assert past["note"] == [{"text": "temporality: past"}]
    assert "note" not in now


def test_a_past_disease_is_history_but_is_not_said_to_have_ended(resources):
    (found,) = resources(whole("咳", assertion=PAST))
    assert (codes(*found["category"]), found["onsetString"]) == (["11348-0"], "in the past")
    assert "clinicalStatus" not in found


@pytest.mark.parametrize(
    ("label", "element"),
    [
        ("disease", "onsetDateTime"),
        ("allergen", "onsetDateTime"),
        ("procedure", "performedDateTime"),
        ("drug", "effectiveDateTime"),
        ("imaging", "effectiveDateTime"),
        ("habit", "effectiveDateTime"),
        ("organism", "effectiveDateTime"),
    ],
)
def test_a_date_is_given_only_if_the_times_settle_on_one(resources, label, element):
    first, second = (("time", year, {"date": year}) for year in ("2019", "2021"))
    cases = [[first], [first, second], [("time", "once")], [first, ("time", "once")]]
    found = resources(*(mention("x 2019 2021 once", "x", label, *times) for times in cases))
    assert [each.get(element) for each in found] == ["2019", None, None, None]


def test_an_allergy_is_active_unless_it_is_denied(resources):
    found = resources(*(whole("青霉素", "allergen", assertion=a) for a in (PAST, DENIED)))
    assert [codes(each["clinicalStatus"]) for each in found] == [["active"], ["inactive"]]
    assert found[0]["patient"]["reference"] == "Patient/p1"


def test_a_stopped_drug_has_its_end_and_its_strength_is_no_dose(resources):
    (found,) = resources(STOPPED)
    assert (found["status"], found["effectivePeriod"]) == ("stopped", {"end": "2024-03"})
    assert {"text": "strength: 200 mg"} in found["note"]
    assert found["dosage"] == [
        {
            "text": "400 mg tid (max 1.2 g/day)",
            "timing": {"code": {"text": "tid"}},
            "doseAndRate": [{"doseQuantity": ucum(400, "mg")}],
            "maxDosePerPeriod": {"numerator": ucum(1.2, "g"), "denominator": ucum(1, "d")},
        }
    ]


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("X was stopped in 2019", {"end": "2019"}),
        ("2019予以停用X", {"end": "2019"}),
        ("X started in 2019 and stopped in 2021", {"start": "2019", "end": "2021"}),
        ("X stopped in 2019 and started in 2021", {"start": "2021"}),
        ("X since 2019, stopped", None),
        ("X since 2019 and stopped", None),
        ("2019起服用X，现已停用", None),
    ],
)
def test_only_a_date_beside_the_action_begins_or_ends_the_period(resources, text, period):
    details = [
        ("time", word, {"date": word}) if word.isdigit() else ("action", word)
        for word in re.findall(r"\d+|started|stopped|停用", text)
    ]
    drug, habit = resources(*(mention(text, "X", label, *details) for label in ("drug", "habit")))
    assert drug.get("effectivePeriod") == period
    assert habit.get("effectivePeriod") == (period and {"start": max(period.values())})
    assert "effectiveDateTime" not in habit


def test_a_started_drug_has_its_start_and_its_course(resources):
    course = ("duration", "7天", {"value": 7, "unit": "d"})
    details = [("time", "今日", {"date": "2024-03-05"}), ("action", "加用"), course]
    (found,) = resources(mention("今日加用头孢7天", "头孢", "drug", *details))
    assert (found["status"], found["effectivePeriod"]) == ("unknown", {"start": "2024-03-05"})
    assert found["dosage"][0]["timing"] == {"repeat": {"boundsDuration": ucum(7, "d")}}


@pytest.mark.parametrize(
    ("units", "element"),
    [
        ("ug/kg/min ug/(kg.min) mL/h U/h mg/d mg/kg/d g/(24.h) [drp]/min", "rateQuantity"),
        ("mg mg/kg mg/m2 mg/dL mg/{dose} {tablet} mmol", "doseQuantity"),
    ],
)
def test_an_amount_for_each_unit_of_time_is_a_rate(resources, units, element):
    for unit in units.split():
        (found,) = resources(dosed((5, unit)))
        assert found["dosage"][0]["doseAndRate"] == [{element: ucum(5, unit)}]


def test_each_dose_of_a_taper_is_a_dosage_with_no_guessed_timing(resources):
    (found,) = resources(dosed((40, "mg"), (20, "mg")))
    assert [each["doseAndRate"][0]["doseQuantity"]["value"] for each in found["dosage"]] == [40, 20]
    assert {tuple(each) for each in found["dosage"]} == {("text", "route", "doseAndRate")}


def test_blood_pressure_is_two_components_and_no_value(resources):
    (found,) = resources(PRESSURE)
    assert codes(*found["category"], found["code"]) == ["vital-signs", "85354-9"]
    assert [(codes(each["code"]), each["valueQuantity"]) for each in found["component"]] == [
        (["8480-6"], ucum(130, "mm[Hg]")),
        (["8462-4"], ucum(85, "mm[Hg]")),
    ]
    assert not [key for key in found if key.startswith("value")]
    assert found["effectivePeriod"]["extension"][0]["valueCode"] == "unknown"


def test_another_pressure_is_not_coded_as_blood_pressure(resources):
    record, result = PRESSURE
    pulmonary = replace(result.entities[0], text="肺动脉压")
    (found,) = resources((record, replace(result, entities=(pulmonary,))))
    assert codes(found["code"], *(each["code"] for each in found["component"])) == []


@pytest.mark.parametrize(
    ("name", "unit", "code"),
    [
        ("體溫", "Cel", "8310-5"),
        ("T", "Cel", "8310-5"),
        ("Heart  Rate", None, "8867-4"),
        ("Ｐ", "/min", "8867-4"),
        ("RR", "/min", "9279-1"),
        ("SpO₂", "%", "2708-6"),
        ("体重", "kg", "29463-7"),
        ("BMI", None, "39156-5"),
        ("P", "mmol/L", None),
        ("P", None, None),
        ("T", "ng/mL", None),
        ("Ht", "%", None),
        ("胎心率", "/min", None),
        ("BP", "mm[Hg]", None),
    ],
)
def test_a_vital_sign_is_known_by_its_name_and_its_unit(resources, name, unit, code):
    (found,) = resources(measured(name, 37, unit))
    expected = ["vital-signs", code] if code else []
    assert codes(*found.get("category", ()), found["code"]) == expected
    assert found["valueQuantity"]["value"] == 37


def test_in_the_examination_an_abbreviation_needs_no_unit(resources):
    found = resources(*(measured("P", 72, unit, section="examination") for unit in (None, "mg")))
    assert [codes(each["code"]) for each in found] == [["8867-4"], []]


def test_a_vital_sign_has_a_date_time_only_to_the_day(resources):
    times = [("time", "then", {"date": date}) for date in ("2024-03-05", "2024-03")]
    day, month = resources(*(measured("pulse", 70, "/min", time) for time in times))
    assert day["effectiveDateTime"] == "2024-03-05"
    assert month["effectivePeriod"] == {"start": "2024-03", "end": "2024-03"}


def test_a_reference_range_is_apart_from_the_value(resources):
    between = measured("K", 3, None, ("range", "then", {"low": 3.5, "high": 5.5}))
    below, both = resources(RANGED, between)
    assert below["valueQuantity"] == ucum(48, "mg/L")
    assert below["referenceRange"] == [{"high": ucum(5, "mg/L"), "text": "<5"}]
    assert [both["referenceRange"][0][end] for end in ("low", "high")] == [
        {"value": 3.5},
        {"value": 5.5},
    ]


def test_a_habit_is_social_history_that_says_whether_it_holds(resources):
    since = ("time", "2019", {"date": "2019"})
    stopped = mention("quit smoking 2019", "smoking", "habit", ("action", "quit"), since)
    others = [whole("吸烟", "habit", assertion=each) for each in (PAST, DENIED)]
    found = resources(SMOKER, stopped, *others)
    assert [codes(*each["category"], each["valueCodeableConcept"]) for each in found] == [
        ["social-history", state] for state in ("current", "stopped", "past", "denied")
    ]
    assert {each["code"]["text"]: each["valueQuantity"] for each in found[0]["component"]} == {
        "duration": ucum(30, "a"),
        "amount": ucum(20, "{cigarette}/d"),
    }
    assert found[1]["effectivePeriod"] == {"start": "2019"}


def test_an_organism_is_present_or_absent_or_has_its_written_result(resources):
    found, denied, written = resources(
        whole("MRSA", "organism", assertion=Assertion()),
        whole("MRSA", "organism", assertion=DENIED),
        mention("MRSA negative", "MRSA", "organism", ("value", "negative")),
    )
    assert [each["valueCodeableConcept"]["text"] for each in (found, denied)] == [
        "present",
        "absent",
    ]
    assert written["valueString"] == "negative"


SYSTEM = "https://hospital.example/mrn"


def test_with_a_system_a_patient_is_an_identifier_and_never_a_path(resources):
    for found in resources(answer("1", TEXT, FULL[1].entities, "12345"), patient_system=SYSTEM):
        patient = found.get("subject") or found["patient"]
        assert patient == {"type": "Patient", "identifier": {"system": SYSTEM, "value": "12345"}}


def test_a_transaction_puts_each_resource_at_its_own_id(bundles, caplog):
    refused = (EMPTY[0], Result("42", error=REFUSED[1].error))
    full, empty, outcome = bundles(FULL, EMPTY, refused, bundle="transaction")
    assert [each["type"] for each in (full, empty, outcome)] == [*["transaction"] * 2, "collection"]
    assert [entry["request"] for entry in full["entry"]] == [
        {"method": "PUT", "url": "{resourceType}/{id}".format(**entry["resource"])}
        for entry in bundles(FULL)[0]["entry"]
    ]
    assert "--patient-system" in caplog.text


def test_a_transaction_finds_the_patient_by_a_search_that_an_id_cannot_widen(resources):
    named = answer("1", TEXT, FULL[1].entities, "1,2&name=张|\\")
    found = resources(named, bundle="transaction", patient_system=SYSTEM)
    resource_type, query = found[0]["subject"]["reference"].split("?")
    assert resource_type == "Patient"
    assert parse_qs(query) == {"identifier": [SYSTEM + r"|1\,2&name=张\|\\"]}


@pytest.mark.parametrize(
    ("output_format", "options", "message"),
    [
        ("fhir", {"patient_system": "MRN"}, "takes a URI"),
        ("jsonl", {"patient_system": SYSTEM}, "need --format fhir"),
        ("csv", {"bundle": "transaction"}, "need --format fhir"),
        ("fhir", {"bigint": True}, "needs --format omop"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(tmp_path, output_format, options, message):
    with pytest.raises(MnerError, match=message):
        export(output_format, tmp_path / "a", [], **options)


@pytest.mark.parametrize(
    ("text", "name", "cue", "resource_type"),
    [
        ("对青霉素过敏", "青霉素", "过敏", "Basic"),
        ("青霉素皮试阴性", "青霉素", "皮试", "Basic"),
        ("Allergic to penicillin", "penicillin", "Allergic to", "Basic"),
        ("未服用青霉素", "青霉素", "未服用", "MedicationStatement"),
    ],
)
def test_an_allergy_or_a_test_does_not_say_that_a_drug_is_not_taken(
    resources, text, name, cue, resource_type
):
    start = text.index(cue)
    denied = replace(DENIED, cues=(Cue(start, start + len(cue)),))
    (resource,) = resources(mention(text, name, "drug", assertion=denied))
    assert resource["resourceType"] == resource_type
