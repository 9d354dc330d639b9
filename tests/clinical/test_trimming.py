"""A cue or a heading that a model took for a mention is dropped, and keeps its effect."""

import pytest

from mner import Extractor, ModelInfo, Options
from tests.clinical.markup import FixedTagger, parse
from tests.clinical.test_hints import read


def found(case, options=None):
    """What is reported when a model finds the marked spans."""
    text, spans, _ = parse(case)
    extractor = Extractor([(ModelInfo("fixed", (), "1"), FixedTagger(spans))])
    entities = extractor.annotate(text, options).entities
    assert all(each.text == text[each.start : each.end] for each in entities)
    return entities


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("She {denies} {vomiting} and {rash}.", {"vomiting": "absent", "rash": "absent"}),
        ("Chest: {DENIES|@anatomy} {wheezing}.", {"wheezing": "absent"}),
        ("{Denies any fever} or {chills}.", {"fever": "absent", "chills": "absent"}),
        ("{Cardiovascular: Denies} {palpitations}.", {"palpitations": "absent"}),
        ("{Asymptomatic, denies  pain}.", {"pain": "absent"}),
        ("{Fever: denied}.", {"Fever": "absent"}),
        ("{nil dysuria}, {no rash}", {"dysuria": "absent", "rash": "absent"}),
        ("{Endorses fatigue}.", {"fatigue": "present"}),
        ("{Prophylaxis|@procedure} against {DVT}.", {"DVT": "hypothetical"}),
        ("{否认}{肝炎}、{结核}史", {"肝炎": "absent", "结核": "absent"}),
        ("{淋巴结未见明显转移}。", {"转移": "absent"}),
        ("{MEDICATIONS|@drug}:\n1. {Atenolol|@drug}.", {"Atenolol": "present"}),
        ("REVIEW OF {SYSTEMS}\n\n{Cough}.", {"Cough": "present"}),
        ("{VITALS\n\nPulse|@test} 80", {"Pulse": "present"}),
        ("Imp: {UTI\n\nPlan}: fluids", {"UTI": "present"}),
        ("Has {gout}\n{PE}\nAlert.", {"gout": "present"}),
        ("{DDx - MI}", {"MI": "possible"}),
        ("{辅助检查|@imaging}：{胸片|@imaging}", {"胸片": "present"}),
    ],
)
def test_only_names_are_reported(case, expected):
    assert {each.text: each.assertion.certainty for each in found(case)} == expected


@pytest.mark.parametrize(
    "case",
    [
        "{无痛性黄疸}、{腹胀}1月",
        "{无尿}、{水肿}2天",
        "{Diabetes without complications} and {gout}.",
        "{Non-Hodgkin lymphoma} and {juvenile arthritis}.",
        "{Nocturia} and {no-reflow}.",
        "{PT|@test} 12.5 s, {INR|@test} 1.1",
        "Diagnoses:\n1. {PE}\n2. {DVT}",
        "Problems:\n{Gout}\n{PE}\n{Asthma}",
        "Known {PE} and {DVT}.",
        "有{手术|@procedure}史、{输血|@procedure}史。",
        "{吸烟}史：20年",
    ],
)
def test_a_name_that_looks_like_a_cue_or_a_heading_stays_whole(case):
    entities = found(case)
    assert [(each.start, each.end) for each in entities] == [
        (start, end) for start, end, *_ in parse(case)[1]
    ]
    assert {each.assertion.certainty for each in entities} == {"present"}


def test_a_dropped_heading_still_opens_its_section():
    gout, diabetes = found("{PMH}: {gout}\n{FH}: {diabetes}")
    assert (gout.section, gout.assertion.temporality) == ("past_history", "past")
    assert (diabetes.section, diabetes.assertion.experiencer) == ("family_history", "other")


def test_cues_are_dropped_with_the_stages_off_too():
    off = Options(skip_sections=True, skip_assertion=True, skip_attributes=True)
    assert [each.text for each in found("{Denies} {fever}", off)] == ["fever"]


@pytest.mark.parametrize(
    "text",
    [
        "The patient denies vomiting and constipation.",
        "Respiratory: Denies shortness of breath.\nGastrointestinal: Denies nausea.",
        "She denies chest pain, fevers or chills.",
    ],
)
def test_the_bundled_model_reports_no_denied_finding_as_present(extractor, text):
    entities = extractor.annotate(text).entities
    assert not any("denies" in each.text.lower() for each in entities)
    denied = [each for each in entities if each.label in ("symptom", "disease")]
    assert {each.assertion.certainty for each in denied} == {"absent"}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("因{高钾停}{螺内酯|@drug}。", {"高钾": "current", "螺内酯": "past"}),
        ("{心脏骤停}{肾上腺素|@drug}1mg", {"心脏骤停": "current", "肾上腺素": "current"}),
        ("予{替格瑞洛替代氯吡格雷|@drug}。", {"替格瑞洛": "current", "氯吡格雷": "past"}),
        ("{停用华法林|@drug}，予{泻立停|@drug}。", {"华法林": "past", "泻立停": "current"}),
        ("{Vancomycin course complete|@drug}.", {"Vancomycin": "past"}),
        ("Takes {Centrum Complete|@drug}.", {"Centrum Complete": "current"}),
    ],
)
def test_an_action_is_cut_out_of_a_name(case, expected):
    assert {each.text: each.assertion.temporality for each in found(case)} == expected


def test_sig_is_no_mention_and_its_order_is_the_drugs():
    (drug,) = found("{氨溴索口服液|@drug} {sig|@test}：2.5ml tid")
    assert [each.text for each in drug.attributes] == ["2.5ml", "tid"]


@pytest.mark.parametrize("mark", ["- Cont ", "2. ", "* ", ""])
def test_a_mention_stops_at_the_next_item_of_a_list(mark):
    first, second = found(f"Drugs:\n{{oxybutynin\n{mark}co-amoxiclav|@drug}} 1.2g")
    assert (first.text, second.text) == ("oxybutynin", "co-amoxiclav")
    assert [each.text for each in first.attributes] == []
    assert [each.text for each in second.attributes] == ["1.2g"]


def test_a_wrapped_name_stays_whole():
    (drug,) = found("At home she has long been taking {insulin\nglargine|@drug}.")
    assert drug.text == "insulin\nglargine"


@pytest.mark.parametrize("space", [" ", "\t", "   "])
@pytest.mark.parametrize("flag", ["↑", "↓", "H", "L", "*", "(H)"])
def test_a_flag_may_stand_between_a_number_and_its_unit(flag, space):
    (test,) = found(space.join(["{肌酐|@test}", "892", flag, "μmol/L", "57-111"]))
    value, reference = test.attributes
    assert (value.value, value.unit, reference.low, reference.high) == (892, "umol/L", 57, 111)


def test_a_spreadsheets_answer_is_no_mention():
    entities = found("{哮喘}：{FALSE}\n{糖尿病}: {N}\n血常规：{N|@test} 80%")
    assert [each.assertion.certainty for each in entities] == ["absent", "absent", "present"]
    assert [each.text for each in entities] == ["哮喘", "糖尿病", "N"]


@pytest.mark.parametrize(
    "text", ["患者[name]，[age]，[date]在[organization]查[id]，咳嗽", "[name], [id], [url]: cough"]
)
def test_a_placeholder_is_no_mention(extractor, text):
    assert [each.text for each in extractor.annotate(text).entities] in (["咳嗽"], ["cough"])


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("{尿酸|@test}\t498\t{H|@test}\t208--428", ["尿酸"]),
        ("{heparin|@drug} Route: {SubQ  Freq|@procedure}: BID", ["heparin"]),
        ("{MMSE 24分|@test}，{肺炎收入}我科", ["MMSE", "肺炎"]),
        ("{H|@test} 12", ["H"]),
        ("有{脑疝风险}", ["脑疝"]),
        ("脾内见无{强化囊性灶}，无{强化灶}", ["无强化囊性灶", "强化灶"]),
        ("{meropenem d/c'd|@drug} on day 3", ["meropenem"]),
    ],
)
def test_flags_labels_points_and_verbs_are_no_part_of_a_name(case, names):
    assert [entity.text for entity in read(case)] == names
