import pytest

from mner import Options
from mner.corpus.reading import read_corpus
from mner.models.catalogue import locate
from mner.models.storage import load_model
from mner.training import metrics

COMMON = ["anatomy", "disease", "drug", "procedure", "symptom"]
LABELS = {"zh-clinical": [*COMMON, "imaging", "lab_test"], "en-clinical": [*COMMON, "test"]}
LEAST_F1 = {"zh-clinical": 0.78, "en-clinical": 0.63}
WARD_NOTE = "PMH: HTN, GERD. Pt c/o nausea and dizziness. CXR shows pneumonia. Start ceftriaxone."


def answers(name, path, labels):
    found = metrics.predict(load_model(locate(name)), read_corpus(path))
    return list(metrics.restrict_labels(found, labels))


def card(name):
    return (locate(name) / "README.md").read_text("utf-8")


@pytest.mark.parametrize("name", LABELS)
def test_it_has_the_promised_labels_and_size(extractor, name):
    (info,) = (each for each in extractor.list_models() if each.name == name)
    assert sorted(info.labels) == sorted(LABELS[name])
    assert sum(file.stat().st_size for file in locate(name).iterdir()) <= 15e6


@pytest.mark.parametrize(
    ("name", "path", "labels"),
    [
        ("zh-clinical", "cehrner/test.jsonl", {*LABELS["zh-clinical"]} - {"anatomy", "symptom"}),
        ("en-clinical", "maccrobat/test", LABELS["en-clinical"]),
    ],
)
def test_its_card_shows_what_it_scores_today(corpora, name, path, labels):
    report = metrics.score(answers(name, corpora / path, labels))
    assert report.micro.f1 >= LEAST_F1[name]
    assert report.as_markdown() in card(name)


def test_the_chinese_card_shows_its_symptom_score(corpora):
    found = answers("zh-clinical", corpora / "cmedqaner/test.jsonl", ["symptom"])
    score = metrics.score(found).micro
    assert f"| {100 * score.f1:.1f} | {score.gold} |" in card("zh-clinical")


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
