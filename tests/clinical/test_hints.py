"""What the stages make of a model's spans: its attributes, and the mentions that they correct."""

import pytest

from mner import Extractor, Kind, ModelInfo
from mner.clinical.actions import Action, classify_action
from mner.spans import Span
from tests.clinical.markup import FixedTagger, facts, parse

KINDS = {kind.value: kind for kind in Kind}


def read(case, kinds=KINDS, **hints):
    """The entities, if a model finds the marked mentions, and the words of `hints` by kind."""
    text, mentions, _ = parse(case)
    spans = sorted(
        Span(text.index(words), text.index(words) + len(words), kind)
        for kind, words in hints.items()
    )
    tagger = FixedTagger(mentions, kinds, attributes=spans)
    return Extractor([(ModelInfo("m", tuple(kinds), ""), tagger)]).annotate(text).entities


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [
        ("{脉象|@test}沉细", "value", "沉细"),
        ("{Apretude|@drug} by Z-track", "route", "by Z-track"),
        ("{肿块}约鸽蛋大小", "size", "鸽蛋大小"),
        ("{肝硬化}（Child B级）", "stage", "Child B级"),
        ("{Gout} at Christmas", "time", "at Christmas"),
        ("For six weeks he has had a {cough}", "duration", "six weeks"),
    ],
)
def test_the_model_finds_what_no_pattern_does(case, kind, words):
    fact = f"{kind}={words.replace(' ', '_')}"
    assert fact not in facts(read(case)[0])
    assert fact in facts(read(case, **{kind: words})[0])


@pytest.mark.parametrize(
    ("case", "digits", "date"),
    [
        ("{Fever} at 2015", "2015", None),
        ("2030 {fever}", "2030", None),
        ("{MI} 2015", "2015", "2015"),
    ],
)
def test_an_hour_in_four_digits_is_no_year(case, digits, date):
    (time,) = read(case, time=digits)[0].attributes
    assert time.date == date


def test_a_span_in_another_sentence_is_not_linked():
    assert read("{华法林|@drug}。饮水200ml", dose="200ml")[0].attributes == ()


def test_a_span_that_begins_in_a_name_is_cut_back():
    (test,) = read("{IL-6|@test}1620U/mL", value="61620U/mL")
    assert [each.value for each in test.attributes] == [1620]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("对{青霉素|@drug}过敏", [("青霉素", "allergen", "present")]),
        ("否认{青霉素|@drug}过敏", [("青霉素", "allergen", "absent")]),
        ("{青霉素|@drug}皮试阳性", [("青霉素", "test", "present")]),
        ("{吉非替尼|@drug}耐药", [("吉非替尼", "drug", "present")]),
        ("DH: {mebeverine|@allergen}", [("mebeverine", "drug", "present")]),
        ("{肠鸣音|@symptom}正常", [("肠鸣音", "test", "present")]),
        ("{无发热}、{咳嗽}", [("发热", "disease", "absent"), ("咳嗽", "disease", "absent")]),
        (
            "{无力}，{无痛性黄疸}",
            [("无力", "disease", "present"), ("无痛性黄疸", "disease", "present")],
        ),
        ("未{戒酒|@habit}", [("酒", "habit", "present")]),
        ("{Na/K|@test} 135/4.1", [("Na", "test", "present"), ("K", "test", "present")]),
        ("{B/P|@test} 120/80", [("B/P", "test", "present")]),
        ("No {pain\nCough}", [("pain", "disease", "absent"), ("Cough", "disease", "present")]),
    ],
)
def test_a_mention_is_corrected_by_its_context(case, expected):
    entities = read(case)
    assert [(each.text, each.label, each.assertion.certainty) for each in entities] == expected
    assert all(each.kind == each.label for each in entities)


def test_a_model_is_never_given_a_label_that_it_lacks():
    (drug,) = read("对{青霉素|@drug}过敏", kinds={"drug": Kind.DRUG})
    assert (drug.label, drug.assertion.certainty) == ("drug", "absent")


def test_a_heading_is_as_written():
    case = "{咳嗽}\n入院诊断：{肺炎}\n出院 诊断:{肺癌}\nWound_Care: {ulcer}\n"
    case += "EXAM:\nCV: {murmur}\n{rash}"
    headings = [each.heading for each in read(case)]
    assert headings == [None, "入院诊断", "出院 诊断", "Wound_Care", "CV", "EXAM"]


@pytest.mark.parametrize(
    ("words", "action"),
    [("停用", Action.STOP), ("Switched\nto", Action.START), ("減量", Action.CHANGE), ("x", None)],
)
def test_what_an_action_does(words, action):
    assert classify_action(words) is action


@pytest.mark.parametrize("gap", ["\n", " "])
def test_a_herbs_dose_leaves_out_the_number_of_packets(gap):
    (herb,) = read(f"{{炙甘草|@drug}}6g{gap}7剂，水煎服", dose=f"6g{gap}7剂")
    assert [each.text for each in herb.attributes if each.kind == "dose"] == ["6g"]


@pytest.mark.parametrize(
    ("case", "label"),
    [
        ("{Ciclosporin|@drug} 180 ng/mL", "test"),
        ("{Magnesium|@drug} | 0.6 mmol/L", "test"),
        ("{potassium chloride|@drug} 20 mmol/L in saline", "drug"),
    ],
)
def test_a_drug_with_a_blood_level_is_a_test(case, label):
    assert read(case)[0].label == label
