"""How a model's head for assertions corrects the cues, and where it may not."""

import pytest

from mner import Extractor, Kind, ModelInfo
from mner.clinical.vocabulary import Vocabulary
from mner.spans import Span
from tests.clinical.markup import FixedTagger, facts, parse

KINDS = {kind.value: kind for kind in Kind}
VERDICTS = {"absent", "possible", "hypothetical", "other", "past"}


def read(case, label, score, vocabulary=None):
    """The last marked mention's entity, if the head gives it this label with this score."""
    text, mentions, _ = parse(case)
    start, end, *_ = mentions[-1]
    tagger = FixedTagger(mentions, KINDS, assertions=[Span(start, end, label, score)])
    extractor = Extractor([(ModelInfo("m", tuple(KINDS), ""), tagger)], vocabulary)
    return extractor.annotate(text).entities[-1]


@pytest.mark.parametrize(
    ("case", "label", "score", "expected"),
    [
        ("{耳鸣}压根儿就不存在的事", "absent", 0.9, "absent"),
        ("innocent of any {lesion}", "absent", 0.9, "absent"),
        ("innocent of any {lesion}", "absent", 0.7, ""),
        ("Pop has {gout}", "other", 0.9, "other"),
        ("We retired the {digoxin|@drug}", "past", 0.7, "past"),
        ("We retired the {digoxin|@drug}", "past", 0.5, ""),
        ("She had {gout}", "past", 1.0, ""),
        ("smells of {gout}", "possible", 0.9, ""),
        ("smells of {gout}", "possible", 1.0, "possible"),
        ("{营养支持|@procedure}", "hypothetical", 1.0, ""),
        ("化疗中有{恶心}", "hypothetical", 0.9, ""),
        ("{knee|@anatomy}", "absent", 1.0, ""),
        ("{gout}", "a label of a later model", 1.0, ""),
        # What a sure verdict overrules.
        ("her son has a cough and on exam {wheeze}", "present", 0.9, "other"),
        ("her son has a cough and on exam {wheeze}", "present", 1.0, ""),
        ("有没有{咯血}？一点儿也不见", "absent", 0.9, "possible"),
        ("有没有{咯血}？一点儿也不见", "absent", 1.0, "absent"),
        # What none does.
        ("否认{咯血}", "present", 1.0, "absent"),
        ("停用{地高辛|@drug}", "present", 1.0, "past"),
        ("术前未停用{地高辛|@drug}", "absent", 1.0, ""),
        ("{Digoxin|@drug} was not held", "absent", 1.0, ""),
        ("On {digoxin|@drug} since 2011", "past", 1.0, ""),
        ("{Gout}: no tablets", "absent", 1.0, ""),
        ("{咯血} ☑有 □无", "absent", 1.0, ""),
        ("✓ {Soiling}", "absent", 1.0, ""),
        ("Stone: no\n{Reflux}: left, grade 3", "absent", 1.0, ""),
        ("no {clot}, {severe stenosis}", "absent", 1.0, ""),
        ("对{去痛片|@allergen}不耐受", "absent", 1.0, ""),
        ("{血钾|@test}3.1mmol/L", "hypothetical", 1.0, ""),
    ],
)
def test_the_head_speaks_where_the_cues_do_not(case, label, score, expected):
    assert facts(read(case, label, score)) & VERDICTS == set(expected.split())


def test_a_verdict_of_the_model_has_no_cues():
    assert read("innocent of any {lesion}", "absent", 0.9).assertion.cues == ()


def test_a_hospitals_own_cue_silences_the_model_in_its_sentence(tmp_path):
    (tmp_path / "cues.toml").write_text('[scope]\nignore = ["无锡"]', "utf-8")
    own = Vocabulary(tmp_path / "cues.toml")
    assert read("在无锡{咯血}", "absent", 1.0, own).assertion.certainty == "present"
    assert read("住无锡。{咯血}休提", "absent", 1.0, own).assertion.certainty == "absent"


@pytest.mark.parametrize(
    ("text", "name", "verdict"),
    [
        ("问了半天，胸闷是从来没有的。", "胸闷", "absent"),
        ("黑便这两天没再出现，头晕还有。", "黑便", "absent"),
        ("地高辛上个月就不让吃了，现在只吃缬沙坦。", "地高辛", "past"),
    ],
)
def test_a_bundled_model_reads_wordings_that_no_list_holds(extractor, text, name, verdict):
    (entity,) = (each for each in extractor.annotate(text).entities if each.text == name)
    assert verdict in facts(entity)
    assert not entity.assertion.cues
