"""Through `mner extract` and the real stages. The record brings its spans, so no model decides."""

import csv
import json
from pathlib import Path

import pytest
from fhir.resources.R4B.bundle import Bundle

from mner import Extractor
from tests.cli.command import in_process
from tests.taggers import ObservedExtractor

NOTE = "过敏史：青霉素。\n查体：BP 150/90mmHg。\n诊疗经过：昨日停用阿司匹林，予多巴胺5μg/kg/min。"
LABELS = {"青霉素": "allergen", "BP": "test", "阿司匹林": "Medication", "多巴胺": "药物"}


@pytest.fixture(autouse=True)
def note(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Extractor, "from_settings", lambda *_, **__: ObservedExtractor())
    entities = [
        {"start": NOTE.index(name), "end": NOTE.index(name) + len(name), "label": label}
        for name, label in LABELS.items()
    ]
    record = {"id": "202403150001", "patient_id": "12345", "date": "2024-03-05", "text": NOTE}
    Path("in.jsonl").write_text(json.dumps(record | {"entities": entities}))


def extract(*flags):
    return in_process("extract", "in.jsonl", "--own-entities", *flags)


def test_a_note_becomes_a_transaction():
    line = extract("--format=fhir", "--bundle=transaction", "--patient-system=urn:oid:1.2.3")
    allergy, pressure, stopped, infused = (
        e.resource for e in Bundle.model_validate_json(line).entry
    )
    assert allergy.get_resource_type() == "AllergyIntolerance"
    assert allergy.patient.reference == "Patient?identifier=urn:oid:1.2.3|12345"
    assert [each.valueQuantity.value for each in pressure.component] == [150, 90]
    assert (stopped.status, str(stopped.effectivePeriod.end)) == ("stopped", "2024-03-04")
    assert infused.dosage[0].doseAndRate[0].rateQuantity.code == "ug/kg/min"


@pytest.mark.parametrize(("flags", "note_id"), [([], "-1"), (["--bigint"], "202403150001")])
def test_a_long_note_id_is_kept_only_for_a_bigint(flags, note_id):
    rows = csv.DictReader(extract("--format=omop", *flags).splitlines())
    assert {row["note_id"] for row in rows} == {note_id}


@pytest.mark.parametrize("output_format", ["html", "brat", "xlsx"])
def test_a_private_input_gives_a_private_output(output_format):
    Path("in.jsonl").chmod(0o600)
    extract("--format", output_format, "--output", "out")
    assert {path.stat().st_mode & 0o077 for path in Path().rglob("*")} == {0}
