from mner.corpus.reading import read_corpus
from mner.models.catalogue import locate
from mner.models.storage import load_model
from mner.training.metrics import evaluate

FULLY_LABELLED = ["disease", "drug", "imaging", "lab_test", "procedure"]


def test_it_has_the_promised_labels_and_size(extractor):
    assert set(extractor.list_models()[0].labels) == {*FULLY_LABELLED, "anatomy", "symptom"}
    assert sum(file.stat().st_size for file in locate("zh-clinical").iterdir()) <= 15e6


def test_its_card_shows_what_it_scores_today(corpora):
    folder = locate("zh-clinical")
    report = evaluate(load_model(folder), read_corpus(corpora / "cehrner/test.jsonl"))
    report = report.restricted_to(FULLY_LABELLED)
    assert report.micro.f1 >= 0.78
    assert report.as_markdown() in (folder / "README.md").read_text("utf-8")
