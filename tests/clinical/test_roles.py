"""Names that a model is apt to take for another kind."""

import pytest

from mner import Certainty, Extractor, Kind, ModelInfo
from tests.clinical.markup import FixedTagger, entities_of, parse

KINDS = {kind.value: kind for kind in Kind}


@pytest.mark.parametrize(
    ("case", "label"),
    [
        ("药物过敏：{Naproxen|@disease}（眼皮肿）", "allergen"),
        ("过敏史：青霉素、{Cefazolin|@test}", "allergen"),
        ("过敏史：{asthma|@disease}", "disease"),
        ("处方\n{Leflunomide|@test} 10mg/tab 1# PO QD", "drug"),
        ("予{Leflunomide|@test} 10mg po qd", "drug"),
        ("复查{Albumin|@test} 30g/L", "test"),
    ],
)
def test_latin_names_in_chinese_records(case, label):
    text, mentions, _ = parse(case)
    extractor = Extractor([(ModelInfo("fixed", tuple(KINDS), "1"), FixedTagger(mentions, KINDS))])
    assert [each.label for each in extractor.annotate(text).entities] == [label]


@pytest.mark.parametrize(
    ("case", "label"),
    [
        ("{Von Willebrand disease|@disease} ({VWD|@disease}). Her {VWD|@test} is mild.", "disease"),
        ("{Von Willebrand disease|@disease} ({VWD|@disease}). Her {VWF|@test} is low.", "test"),
        ("Medications:\n- {Senna|@drug}\n- {Dulcolax|@allergen}.", "drug"),
        ("Medications:\n- {Senna|@drug}\nAllergic to\n- {Dulcolax|@allergen}.", "allergen"),
        ("Medications:\n- {Senna|@drug}\nCannot have {Dulcolax|@allergen}.", "allergen"),
    ],
)
def test_a_definition_or_a_list_of_drugs_settles_the_last_name(case, label):
    text, mentions, _ = parse(case)
    extractor = Extractor([(ModelInfo("fixed", tuple(KINDS), "1"), FixedTagger(mentions, KINDS))])
    assert extractor.annotate(text).entities[-1].label == label


def test_an_acronym_alone_after_no_is_absent():
    (denied,) = entities_of("Small effusion, no {PTX|@test}.")
    (tested,) = entities_of("There was no {INR|@test} rise.")
    assert denied.assertion.certainty is Certainty.ABSENT
    assert tested.assertion.certainty is Certainty.PRESENT
