import json

from mner.export.json_lines import to_json_line
from mner.requests import UnreadableRecord
from tests.export.answers import DATED, EMPTY, FULL, REFUSED, TEXT, TUMOUR, whole


def test_an_entity_has_the_documented_shape():
    entities = json.loads(to_json_line(*FULL))["entities"]
    assert entities[2] == {
        "start": 14,
        "end": 18,
        "text": "阿莫西林",
        "label": "drug",
        "score": 0.9,
        "section": None,
        "assertion": {
            "certainty": "present",
            "experiencer": "patient",
            "temporality": "current",
            "cues": [],
        },
        "attributes": [
            {"kind": "dose", "start": 18, "end": 22, "text": "0.5g", "value": 0.5, "unit": "g"},
            {"kind": "route", "start": 22, "end": 24, "text": "口服"},
        ],
        "codes": [],
    }
    assert entities[0]["assertion"]["cues"] == [{"start": 1, "end": 3}]
    assert entities[1]["codes"][0] == {
        "system": "ICD 10",
        "code": "J45.9",
        "display": "哮喘",
        "score": 1.0,
    }


def test_a_stage_that_was_off_leaves_no_key_and_no_text_breaks_the_line():
    (line,) = to_json_line(*whole("a\u2028\x85\n")).splitlines()
    assert json.loads(line)["entities"] == [
        {"start": 0, "end": 4, "text": "a\u2028\x85\n", "label": "disease", "score": 1.0}
    ]


def test_new_keys_go_last_and_only_where_the_record_has_them():
    assert list(json.loads(to_json_line(*EMPTY))) == ["id", "model", "entities", "model_version"]
    assert list(json.loads(to_json_line(*DATED, with_text=True)).items())[3:] == [
        ("model_version", "0a1b"),
        ("patient_id", "p1"),
        ("date", "2024-03-05T14:07:00"),
        ("metadata", {"病区": "七"}),
        ("text", TEXT),
    ]


def test_a_refused_record_keeps_its_fields_and_an_unread_one_gets_no_text():
    refused = json.loads(to_json_line(DATED[0], REFUSED[1], with_text=True))
    assert list(refused) == ["id", "error", "patient_id", "date", "metadata", "text"]
    unread = UnreadableRecord.because("not JSON", "a:1")
    assert list(json.loads(to_json_line(unread, REFUSED[1], with_text=True))) == ["id", "error"]


def test_a_heading_a_date_and_candidates_have_their_keys():
    (entity,) = json.loads(to_json_line(*TUMOUR))["entities"]
    assert (entity["heading"], entity["attributes"][0]["date"]) == ("出院诊断", "2024-03-02")
    assert (entity["codes"], [c["code"] for c in entity["candidates"]]) == ([], ["C34.1", "C34.9"])
