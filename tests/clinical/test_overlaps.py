"""A nested span, or one with an unknown label, changes no other mention's facts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mner import Entity, Record
from tests.clinical.markup import CASES, lines_of, parse
from tests.taggers import ObservedExtractor

EXTRACTOR = ObservedExtractor()
MARKED = [case for path in sorted(CASES.glob("*.txt")) for case in lines_of(path) if "{" in case]


def annotated(text, spans):
    entities = [Entity(start, end, "", label) for start, end, label in spans]
    return EXTRACTOR.annotate(Record("r", text, entities=entities)).entities


def spans_of(case):
    text, mentions, _ = parse(case)
    return text, [(start, end, label) for start, end, label, _ in mentions]


def check_unchanged(text, spans, extra):
    expected = set(annotated(text, spans))
    for given_spans in ([extra, *spans], [*spans, extra]):
        assert expected < set(annotated(text, given_spans))


@pytest.mark.parametrize(
    ("case", "words", "label"),
    [
        ("{肝区叩击痛|@symptom}(-)", "肝区", "anatomy"),
        ("{Breast cancer}: no", "Breast", "anatomy"),
        ("{Amoxicillin|@drug} 500 mg tid for 10 days", "10 days", "DURATION"),
        ("{Diabetes without complications}, {gout}", "Diabetes", "disease"),
        ("否认{肝炎}、{结核}", "否认", "CUE"),
        ("No {fever}. {Cough} since May.", "No fever. Cough", "SENTENCE"),
    ],
)
def test_the_reported_cases(case, words, label):
    text, spans = spans_of(case)
    check_unchanged(text, spans, (text.index(words), text.index(words) + len(words), label))


@settings(max_examples=300)
@given(st.sampled_from(MARKED), st.data())
def test_an_unknown_span_anywhere(case, data):
    text, spans = spans_of(case)
    start = data.draw(st.integers(0, len(text) - 1))
    check_unchanged(text, spans, (start, data.draw(st.integers(start + 1, len(text))), "other"))


@settings(max_examples=300)
@given(st.sampled_from(MARKED), st.sampled_from(["anatomy", "symptom", "drug", "test"]), st.data())
def test_a_span_inside_any_mention(case, label, data):
    text, spans = spans_of(case)
    first, last, _ = data.draw(st.sampled_from(spans))
    start = data.draw(st.integers(first, last - 1))
    end = data.draw(st.integers(start + 1, last))
    if (start, end) != (first, last):
        check_unchanged(text, spans, (start, end, label))
