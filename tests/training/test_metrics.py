from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from mner.corpus.columns import read_columns
from mner.corpus.documents import Document
from mner.spans import Span
from mner.training.metrics import (
    Metric,
    Score,
    best_min_score,
    evaluate,
    reliability,
    restrict_labels,
    score,
)
from tests.taggers import dictionary_model

TAG = st.sampled_from(["O", "B-a", "I-a", "B-b", "I-b"])
SENTENCES = st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=12), min_size=1, max_size=4)
SPANS = st.sets(
    st.builds(
        lambda start, length, label: Span(start, start + length, label),
        st.integers(0, 12),
        st.integers(1, 5),
        st.sampled_from("ab"),
    )
)


def tagged(tags):
    return read_columns("tags", [f"字 {tag}" for tag in tags])[0]


def well_tagged(tags):
    document = tagged(tags)
    return tuple(span for span in document.spans if span not in document.mistagged)


def assert_same(report, oracle):
    for label, ours in [*report.labels.items(), ("micro avg", report.micro)]:
        expected = [oracle[label][key] for key in ("precision", "recall", "f1-score", "support")]
        assert [ours.precision, ours.recall, ours.f1, ours.gold] == pytest.approx(expected)


def sides(sentences):
    """Gold and predicted tags, with an entity that both have, as seqeval needs one."""
    return ([["B-a"], *([pair[side] for pair in each] for each in sentences)] for side in (0, 1))


@given(SENTENCES)
def test_strict_scores_are_those_of_seqevals_strict_mode(sentences):
    gold, predicted = sides(sentences)
    report = score(
        (Document("", well_tagged(theirs)), well_tagged(ours))
        for theirs, ours in zip(gold, predicted, strict=True)
    )
    options = {"mode": "strict", "scheme": IOB2, "output_dict": True, "zero_division": 0}
    assert_same(report, classification_report(gold, predicted, **options))


@given(SENTENCES)
def test_character_scores_are_seqevals_if_each_character_is_an_entity(sentences):
    gold, predicted = sides(sentences)
    answers = [(tagged(a), tagged(b).spans) for a, b in zip(gold, predicted, strict=True)]
    apart = (
        [[tag.replace("I-", "B-") for tag in each] for each in side] for side in (gold, predicted)
    )
    oracle = classification_report(*apart, output_dict=True, zero_division=0)
    assert_same(score(answers, Metric.CHARACTER), oracle)


def test_gold_b_i_predicted_i_i_has_a_strict_f1_of_zero():
    report = score([(tagged(["B-a", "I-a"]), well_tagged(["I-a", "I-a"]))])
    assert report.labels == {"a": Score(gold=1)}
    assert report.micro.f1 == 0
    assert "strict" in report.as_markdown().splitlines()[0]


@given(SPANS, SPANS)
def test_overlap_pairs_each_span_once_and_leaves_no_pair_unmade(gold, predicted):
    strict, overlap = (
        score([(Document("", tuple(gold)), predicted)], metric).micro
        for metric in (Metric.STRICT, Metric.OVERLAP)
    )
    touching = [
        (a, b)
        for a in gold
        for b in predicted
        if a.label == b.label and a.start < b.end and b.start < a.end
    ]
    assert (overlap.gold, overlap.predicted) == (len(gold), len(predicted))
    assert strict.correct <= overlap.correct
    assert overlap.correct <= min(len({a for a, _ in touching}), len({b for _, b in touching}))
    assert bool(overlap.correct) == bool(touching)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (Metric.STRICT, Score(0, 4, 2)),
        (Metric.OVERLAP, Score(2, 4, 2)),
        (Metric.CHARACTER, Score(7, 9, 8)),
    ],
)
def test_split_wrapped_and_discontinuous_entities(metric, expected):
    left_eye = (Span(7, 8, "a"), Span(10, 12, "a"))
    document = Document("2型糖\n尿病，左、右眼球", (Span(0, 6, "a"),), discontinuous=(left_eye,))
    predicted = [Span(0, 3, "a"), Span(4, 6, "a"), Span(8, 10, "a"), Span(10, 12, "a")]
    assert score([(document, predicted)], metric).labels == {"a": expected}
    assert score(restrict_labels([(document, predicted)], ["b"]), metric).labels == {}


def test_reliability_compares_each_tenths_score_with_its_precision():
    spans = [Span(start, start + 1, "a") for start in range(6)]
    document = Document("", tuple(spans[:3]), uncertain=(spans[5],))
    scores = [1, 0.9, 0.45, 0.95, 0.41, 0.2]
    found = [replace(span, score=each) for span, each in zip(spans, scores, strict=True)]
    result = reliability([(document, found)])
    assert [(each.low, each.predicted) for each in result.bins] == [(0.4, 2), (0.9, 3)]
    gaps = 2 * (0.5 - 0.43) + 3 * (0.95 - 2 / 3)
    assert result.expected_calibration_error == pytest.approx(gaps / 5)
    assert reliability([]).expected_calibration_error == 0


@pytest.mark.parametrize(
    ("wrong", "expected"), [(0.35, (0.4, Score(2, 2, 2))), (0.65, (0.0, Score(2, 3, 2)))]
)
def test_the_best_minimum_score_is_the_lowest_that_gives_the_best_f1(wrong, expected):
    right = (Span(0, 1, "a", 0.6), Span(1, 2, "a", 0.9))
    answers = [(Document("abc", right), [*right, Span(2, 3, "a", wrong)])]
    assert best_min_score(answers) == expected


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
    model = dictionary_model(label_aliases={"疾病": "disease"})
    report = evaluate(model, [Document("诊断肺炎", (Span(2, 4, "疾病"),))])
    assert report.labels == {"disease": Score(1, 1, 1)}
