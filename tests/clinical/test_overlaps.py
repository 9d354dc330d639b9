"""A nested span, or one with an unknown label, changes no other mention's facts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mner import Entity, Record
from tests.clinical.markup import CASES, WITHOUT_MODELS, facts, lines_of, parse

MARKED = [case for path in sorted(CASES.glob("*.txt")) for case in lines_of(path) if "{" in case]


def annotated(text, spans):
    entities = [Entity(start, end, "", label) for start, end, label in spans]
    return WITHOUT_MODELS.annotate(Record("r", text, entities=entities)).entities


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


def facts_of(text, *named):
    """The facts of the last of the spans, each of which is named by its words and its label."""
    spans = [(text.index(words), text.index(words) + len(words), label) for words, label in named]
    (entity,) = (e for e in annotated(text, spans) if (e.start, e.end, e.label) == spans[-1])
    return facts(entity)


@pytest.mark.parametrize(
    ("text", "outer", "nested", "fact"),
    [
        ("无发热，肾区叩击痛等", "肾区叩击痛", ("叩击痛", "symptom"), "absent"),
        ("肝区叩击痛(-)", "肝区叩击痛", ("肝区", "anatomy"), "present"),
        ("Breast cancer: no", "Breast cancer", ("Breast", "body site"), "present"),
        ("Breast cancer: no", "Breast cancer", ("cancer", "X"), "absent"),
        ("Mother: breast cancer", "breast cancer", ("breast", "anatomy"), "other"),
        ("无发热、咳嗽。", "无发热、咳嗽", ("咳嗽", "symptom"), "absent"),
        ("无痛性黄疸1月", "无痛性黄疸", ("黄疸", "symptom"), "present"),
        ("咳嗽咳痰3天", "咳嗽咳痰", ("咳嗽", "symptom"), "duration=3天"),
        ("有血压升高", "血压升高", ("血压", "test"), "value=升高"),
    ],
)
def test_a_nested_span_has_facts_of_its_own(text, outer, nested, fact):
    assert fact in facts_of(text, (outer, "symptom"), nested)


@pytest.mark.parametrize(
    ("text", "spans", "fact"),
    [
        ("右上腹痛(-)", [("右上腹", "anatomy"), ("腹痛", "symptom")], "absent"),
        (
            "右上腹痛、发热3天",
            [("右上腹", "anatomy"), ("发热", "symptom"), ("腹痛", "symptom")],
            "duration=3天",
        ),
        (
            "Denies flu but has cough",
            [("Denies flu but has cough", "sign"), ("cough", "sign")],
            "present",
        ),
        ("Cough, denies flu", [("Cough, denies flu", "sign"), ("Cough", "sign")], "present"),
        (
            "Elevated AST and ALT.",
            [("AST", "test"), ("ALT", "drug"), ("ALT", "test")],
            "value=Elevated",
        ),
        (
            "发热伴咳嗽3天",
            [("咳嗽", "allergen"), ("咳嗽", "symptom"), ("发热", "symptom")],
            "duration=3天",
        ),
    ],
)
def test_a_span_that_is_no_part_of_a_name_is_read_by_itself(text, spans, fact):
    assert fact in facts_of(text, *spans)


def test_a_span_over_a_list_gives_its_dose_to_no_other_item():
    spans = ("aspirin, metformin", "drug"), ("metformin", "drug"), ("aspirin", "drug")
    assert "dose=500_mg" not in facts_of("aspirin, metformin 500 mg", *spans)


def test_a_span_of_unknown_label_is_read_beside_the_known_ones():
    text = "否认肝炎，结核，哮喘史。"
    assert "absent" in facts_of(text, ("肝炎", "disease"), ("哮喘", "disease"), ("结核", "X"))


def test_a_span_over_an_attribute_hides_it_from_no_other_unknown_span():
    text = "Amoxicillin 500 mg tid for 10 days"
    spans = ("500 mg", "B"), ("10 days", "C"), ("Amoxicillin", "A")
    assert {"dose=500_mg", "duration=10_days"} <= facts_of(text, *spans)


def test_a_callers_span_over_a_cue_is_kept_and_hides_nothing():
    denies, *findings = annotated(*spans_of("She {denies} {vomiting} and {denies rash}."))
    assert (denies.text, denies.attributes) == ("denies", ())
    assert [(each.text, each.assertion.certainty) for each in findings] == [
        ("vomiting", "absent"),
        ("denies rash", "absent"),
    ]


def test_thousands_of_spans_inside_one_another_are_all_answered():
    text = "否认" + "痛" * 2000
    entities = annotated(text, [(start, len(text), "symptom") for start in range(2, len(text))])
    assert [each.assertion.certainty for each in entities] == ["absent"] * 2000
