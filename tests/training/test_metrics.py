import pytest

from mner.corpus.documents import Document, Span
from mner.training.metrics import Score, evaluate, score
from tests.taggers import DictionaryTagger


def test_only_the_exact_span_and_label_count():
    gold = (Span(0, 2, "a"), Span(3, 5, "a"), Span(6, 8, "b"), Span(6, 7, "b"))
    predicted = [Span(0, 2, "a"), Span(3, 4, "a"), Span(6, 8, "a")]
    report = score([(Document("", gold), predicted)])
    assert report.labels == {"a": Score(1, 3, 2), "b": Score(0, 0, 2)}
    summary = report.as_json()
    assert summary["metric"] == "strict span"
    assert [summary[key] for key in ("precision", "recall", "f1")] == pytest.approx(
        [1 / 3, 1 / 4, 2 / 7]
    )
    assert report.restricted_to(["a"]).micro.f1 == pytest.approx(0.4)


def test_a_prediction_in_an_uncertain_stretch_of_its_label_is_not_counted():
    document = Document("", (), uncertain=(Span(0, 5, "a"),))
    report = score([(document, [Span(1, 3, "a"), Span(3, 4, "b"), Span(4, 6, "a")])])
    assert report.labels == {"a": Score(predicted=1), "b": Score(predicted=1)}


def test_nothing_found_and_nothing_to_find_is_zero_and_no_error():
    assert score([(Document("", ()), [])]).micro.f1 == 0


def test_gold_labels_are_read_through_the_models_aliases():
    tagger = DictionaryTagger()
    tagger.label_aliases = {"疾病": "disease"}
    report = evaluate(tagger, [Document("诊断肺炎", (Span(2, 4, "疾病"),))])
    assert report.labels == {"disease": Score(1, 1, 1)}
