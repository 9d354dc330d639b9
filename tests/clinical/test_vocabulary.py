"""A hospital's own cues, headings and label names."""

import pytest

from mner import Entity, Extractor, Kind, MnerError, ModelInfo, Record
from mner.clinical.vocabulary import Vocabulary
from tests.clinical.markup import FixedTagger, entities_of, facts

OWN = """
[absent]
before = ["查无", "nil {of|by way of}"]
[possible]
after = ["待观察"]
[scope]
ignore = ["无锡", "denies"]
[headings]
plan = ["交班事项"]
[labels]
drug = ["atc"]
"""


@pytest.fixture
def cues(tmp_path):
    def write(content, encoding="utf-8"):
        (path := tmp_path / "cues.toml").write_bytes(content.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("case", "fact"),
    [
        ("NIL BY WAY OF {fever}", "absent"),
        ("{肺炎}待觀察", "possible"),
        ("在无锡患{肺炎}", "present"),
        ("denies {fever}", "present"),
        ("交班事项：{肺炎}", "plan"),
    ],
)
def test_own_phrases_add_to_ours_and_overrule_them(cues, case, fact):
    (entity,) = entities_of(case, extractor=Extractor([], Vocabulary(cues(OWN))))
    assert fact in facts(entity)
    if "NIL" not in case:  # where "nil" alone is already a cue
        assert fact not in facts(entities_of(case)[0])


def test_our_other_cues_still_hold(cues):
    extractor = Extractor([], Vocabulary(cues(OWN)))
    assert "absent" in facts(entities_of("否认{肺炎}", extractor=extractor)[0])


def test_an_own_label_gets_the_rules_of_its_kind(cues):
    case, extractor = "possible {aspirin|@ATC}", Extractor([], Vocabulary(cues(OWN)))
    assert "hypothetical" in facts(entities_of(case, extractor=extractor)[0])
    assert "possible" in facts(entities_of(case)[0])


@pytest.mark.parametrize(
    ("prefix", "newline", "encoding"), [("\ufeff", "\r\n", "utf-8"), ("", "\n", "gbk")]
)
def test_a_file_as_windows_saves_it(cues, prefix, newline, encoding):
    path = cues(prefix + OWN.replace("\n", newline), encoding)
    extractor = Extractor.load("zh-clinical", cues=path, encoding=encoding)
    record = Record("r", "肺炎待观察", entities=[Entity(0, 2, "", "disease")])
    assert extractor.annotate(record).entities[0].assertion.certainty == "possible"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[absent", "not valid TOML"),
        ('[negated]\nbefore = ["x"]', "not one of the tables"),
        ('[absent]\nleft = ["x"]', "has no left"),
        ('[absent]\nbefore = "x"', "must be a list"),
        ('[absent]\nbefore = ["{a|b"]', "braces that do not pair"),
        ('[absent]\nbefore = ["{a|}"]', "empty phrase"),
        (f'[absent]\nbefore = ["{"{a|b|c}" * 40}"]', "over 10,000 phrases"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(cues, content, cause):
    with pytest.raises(MnerError, match=cause):
        Vocabulary(cues(content))


@pytest.mark.parametrize(
    ("extension", "kind"), [("", Kind.DRUG), ('[labels]\ntest = ["symptom"]', Kind.TEST)]
)
def test_a_models_kind_counts_and_not_its_labels_spelling_unless_the_cues_name_it(
    cues, extension, kind
):
    tagger = FixedTagger([(0, 7, "symptom", 1.0)], kinds={"symptom": Kind.DRUG})
    extractor = Extractor([(ModelInfo("fixed", (), "1"), tagger)], Vocabulary(cues(extension)))
    (entity,) = extractor.annotate("Lithium 5 mmol").entities
    assert (entity.label, entity.kind) == ("symptom", kind)
    assert [each.kind for each in entity.attributes] == ["dose" if kind is Kind.DRUG else "value"]
