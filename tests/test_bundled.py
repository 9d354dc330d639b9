import functools
import re

import pytest

from mner import Options
from mner.corpus.documents import Document
from mner.models.catalogue import locate
from mner.models.storage import load_model
from mner.records import Kind
from mner.tagger import MENTIONS
from mner.training import metrics
from recipes.clinical import corpus, scoring

COMMON = ["allergen", "anatomy", "disease", "drug", "habit", "organism", "procedure", "symptom"]
LABELS = {"zh-clinical": [*COMMON, "test", "imaging", "lab_test"], "en-clinical": [*COMMON, "test"]}
LEAST_F1 = {"zh-clinical": 0.83, "en-clinical": 0.81}
WARD_NOTE = "PMH: HTN, GERD. Pt c/o nausea and dizziness. CXR shows pneumonia. Start ceftriaxone."


@functools.cache
def bundled(name):
    return load_model(locate(name))


@functools.cache
def tables(name):
    return list(scoring.report(bundled(name), corpus.dev_notes(bundled(name).config.language)))


def found(name, text, head):
    return [
        (text[span.start : span.end], span.label) for span in bundled(name).tag([text])[0][head]
    ]


@pytest.mark.parametrize("name", LABELS)
def test_it_has_the_promised_labels_and_size(extractor, name):
    (info,) = (each for each in extractor.list_models() if each.name == name)
    assert sorted(info.labels) == sorted(LABELS[name])
    assert Kind.UNKNOWN not in bundled(name).config.kinds.values()
    assert sum(file.stat().st_size for file in locate(name).iterdir()) <= 15e6


@pytest.mark.parametrize("name", LABELS)
def test_its_card_shows_what_it_scores_today(name):
    card = (locate(name) / "README.md").read_text("utf-8")
    assert [table for table in tables(name) if table not in card] == []


@pytest.mark.parametrize("name", LABELS)
def test_it_reads_held_out_specialties_however_they_are_written(name):
    notes = corpus.dev_notes(bundled(name).config.language)
    documents = [Document(note.text, tuple(note.spans[MENTIONS])) for note in notes]
    f1 = metrics.evaluate(bundled(name), documents).micro.f1
    changed = [float(cell) / 100 for cell in re.findall(r"[\d.]+(?= \|)", tables(name)[-1])]
    assert f1 >= LEAST_F1[name]
    assert min(changed) >= f1 - 0.02


@pytest.mark.parametrize(
    ("name", "text", "mention"),
    [
        ("zh-clinical", "诊断：妊娠期糖尿病。", "妊娠期糖尿病"),
        ("en-clinical", "He has had chest pain since Monday.", "chest pain"),
    ],
)
def test_a_name_is_whole(name, text, mention):
    assert [quote for quote, _ in found(name, text, MENTIONS)] == [mention]


@pytest.mark.parametrize(("test", "value"), [("FT3", "4.5pmol/L"), ("HbA1c", "7.4%")])
def test_a_test_is_cut_from_the_digits_of_its_value(test, value):
    text = f"复查{test}{value}。"
    assert found("zh-clinical", text, MENTIONS) == [(test, "lab_test")]
    assert found("zh-clinical", text, corpus.ATTRIBUTES) == [(value, "value")]


@pytest.mark.parametrize(
    ("name", "text", "person"),
    [
        ("zh-clinical", "患者覃文秀，女，54岁，因头晕入院。", "覃文秀"),
        ("en-clinical", "Mrs. Halvorsen is a 54-year-old woman with dizziness.", "Halvorsen"),
    ],
)
def test_it_finds_a_person(name, text, person):
    assert found(name, text, corpus.IDENTIFIERS) == [(person, "name")]


@pytest.mark.parametrize("respell", [str, str.upper, str.lower])
def test_english_ward_shorthand_in_any_case(extractor, respell):
    result = extractor.annotate(respell(WARD_NOTE))
    assert result.model == "en-clinical"
    assert [(each.text.lower(), each.label) for each in result.entities] == [
        ("htn", "disease"),
        ("gerd", "disease"),
        ("nausea", "symptom"),
        ("dizziness", "symptom"),
        ("cxr", "test"),
        ("pneumonia", "disease"),
        ("ceftriaxone", "drug"),
    ]


def test_a_minimum_score_keeps_just_the_entities_that_reach_it(extractor):
    entities = extractor.annotate(WARD_NOTE).entities
    middle = sorted(each.score for each in entities)[3]
    kept = extractor.annotate(WARD_NOTE, Options(min_score=middle)).entities
    assert kept == tuple(each for each in entities if each.score >= middle) != entities
