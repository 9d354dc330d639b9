"""Faults that users of similar tools have reported, checked with the bundled model."""

import pytest

from mner import OffsetUnit, Options


def found(extractor, text):
    entities = extractor.annotate(text).entities
    assert all(entity.text == text[entity.start : entity.end] for entity in entities)
    return [(entity.start, entity.end, entity.text, entity.label) for entity in entities]


def mentions(extractor, text):
    return [(text, label) for _, _, text, label in found(extractor, text)]


@pytest.mark.parametrize(
    ("unit", "span"),
    [(OffsetUnit.CODE_POINT, (3, 5)), (OffsetUnit.UTF16, (6, 8)), (OffsetUnit.UTF8, (12, 18))],
)
def test_characters_beyond_the_basic_plane(extractor, unit, span):
    entities = extractor.annotate("𠀀😷😷咳嗽3天", Options(offset_unit=unit)).entities
    assert [(each.start, each.end, each.text) for each in entities] == [(*span, "咳嗽")]


@pytest.mark.parametrize("space", ["\u3000", "\t", "\xa0", "\r\n"])
def test_any_white_space_before_an_entity(extractor, space):
    start = 3 + len(space)
    assert found(extractor, f"诊断：{space}肺炎") == [(start, start + 2, "肺炎", "disease")]


def test_folding_shifts_no_offset_and_changes_no_text(extractor):
    entities = found(extractor, "体温38.6℃，Ⅱ型呼吸衰竭，ＷＢＣ12×10⁹/L，伴咳嗽")
    assert (8, 14, "Ⅱ型呼吸衰竭", "disease") in entities
    assert (15, 18, "ＷＢＣ", "lab_test") in entities
    assert (28, 30, "咳嗽", "symptom") in entities


def test_no_space_is_added_or_lost_and_no_case_changed(extractor):
    assert mentions(extractor, "维生素B1 10mg 口服") == [("维生素B1", "drug")]
    assert mentions(extractor, "查CA19-9") == [("CA19-9", "lab_test")]


def test_an_acronym_inside_an_unspaced_clause(extractor):
    assert found(extractor, "因COPD加重入院") == [(1, 5, "COPD", "disease")]


def test_traditional_characters_give_the_same_entities(extractor):
    expected = [(2, 4, "symptom"), (5, 7, "symptom"), (11, 13, "disease")]
    for text in ("患者發熱、咳嗽，診斷為肺炎", "患者发热、咳嗽，诊断为肺炎"):
        assert [(start, end, label) for start, end, _, label in found(extractor, text)] == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("before", ["", "既往有"])
def test_a_hard_wrapped_word_is_one_entity(extractor, before, newline):
    assert mentions(extractor, f"{before}2型糖{newline}尿病") == [
        (f"2型糖{newline}尿病", "disease")
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_list_with_a_diagnosis_on_each_line_stays_separate(extractor, newline):
    diagnoses = ["高血压", "2型糖尿病", "冠心病", "慢性胃炎"]
    text = newline.join(["出院诊断：", *diagnoses])
    assert mentions(extractor, text) == [(name, "disease") for name in diagnoses]


def test_nothing_is_truncated(extractor):
    text = "一般情况可。" * 2000 + "诊断肺炎。"
    assert found(extractor, text) == [(12002, 12004, "肺炎", "disease")]


def test_an_entity_at_every_position_across_a_window_edge(extractor):
    filler = "患者一般情况可精神睡眠尚可" * 30
    for length in range(100, 230):
        text = f"{filler[-length:]}诊断为慢性阻塞性肺疾病收入我科{filler}"
        assert found(extractor, text) == [(length + 3, length + 11, "慢性阻塞性肺疾病", "disease")]


def test_empty_and_tiny_records_are_not_errors(extractor):
    results = list(extractor.annotate_stream(["", " ", "痛", "头痛"]))
    assert [result.error for result in results] == [None] * 4
    assert results[0].entities == results[1].entities == ()
    assert [entity.text for entity in results[3].entities] == ["头痛"]


def test_batch_mates_do_not_change_a_record(extractor):
    record = "患者因腹痛、发热入院，腹部CT示急性阑尾炎，予头孢曲松后行阑尾切除术。"
    alone = extractor.annotate(record).entities
    batched = list(extractor.annotate_stream(["痛", record * 40, record, "", "肺炎"]))[2].entities
    assert len(alone) >= 5
    assert [(e.start, e.end, e.label) for e in batched] == [
        (e.start, e.end, e.label) for e in alone
    ]
    assert [e.score for e in batched] == pytest.approx([e.score for e in alone], abs=2e-4)


def test_everyday_symptoms_that_cehrner_leaves_unlabelled(extractor):
    text = "患者2天前出现发热、咳嗽，伴恶心、呕吐及乏力，无头痛。"
    expected = ["发热", "咳嗽", "恶心", "呕吐", "乏力", "头痛"]
    assert mentions(extractor, text) == [(name, "symptom") for name in expected]
