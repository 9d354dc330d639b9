"""A hospital's own names, to add and never to report."""

import json

import pytest

import mner
from mner import Entity, Extractor, Kind, MnerError, ModelInfo, Record
from mner.clinical.word_list.table import read_word_list
from tests.cli.command import in_process
from tests.clinical.markup import FixedTagger, facts, parse
from tests.server.running import Loaded, Server

KINDS = {"lab_test": Kind.TEST, "disease": Kind.DISEASE}
TABLE = """name,label
妊娠期糖尿病,disease
糖尿病,disease
康复新液,drug
chest pain,symptom
FH,disease
高血压门诊,never
无力,never
无尿,symptom
Mg,test
3TC,drug
左肾,anatomy
肾盂积水,disease
"""


@pytest.fixture
def table(tmp_path):
    def write(content=TABLE, encoding="utf-8"):
        (path := tmp_path / "words.csv").write_bytes(content.encode(encoding))
        return path

    return write


def found(case, path):
    """What is reported when the model finds the marked spans."""
    text, mentions, _ = parse(case)
    model = ModelInfo("fixed", (), "1"), FixedTagger(mentions)
    return Extractor([model], words=read_word_list(path, "utf-8", KINDS)).annotate(text).entities


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("妊娠期{糖尿病|@symptom}", [("妊娠期糖尿病", "disease")]),
        ("{糖尿病|@symptom}、{痛风}", [("糖尿病", "disease"), ("痛风", "disease")]),
        ("{糖尿病肾病}", [("糖尿病肾病", "disease")]),
        ("2型{糖尿|@symptom}{病酮症酸中毒}", [("糖尿", "symptom"), ("病酮症酸中毒", "disease")]),
        ("😷 {CHEST|@anatomy}  {Pain}", [("CHEST  Pain", "symptom")]),
        ("chest painting", []),
        ("无{尿频|@symptom}", [("尿频", "symptom")]),
        ("81 mg, Ｍｇ 0.8, 13TC, 3TC", [("Ｍｇ", "test"), ("3TC", "drug")]),
        ("左肾盂积水，左肾", [("肾盂积水", "disease"), ("左肾", "anatomy")]),
        ("予康復新液", [("康復新液", "drug")]),
        ("Known FH on a statin.", [("FH", "disease")]),
        ("FH: {gout}", [("gout", "disease")]),
        ("{高血压}门诊诊断{高血压}", [("高血压", "disease")]),
        ("{否认无力}", []),
        ("{重症肌无力}", [("重症肌无力", "disease")]),
    ],
)
def test_which_of_a_listed_name_and_the_models_mention_wins(table, case, expected):
    assert [(each.text, each.label) for each in found(case, table())] == expected


def test_a_listed_name_goes_through_every_stage(table):
    denied, drug = found("既往史：否认糖尿病。医嘱：康复新液10ml tid", table())
    assert {"absent", "past_history"} <= facts(denied)
    assert {"plan", "dose=10ml", "frequency=tid"} <= facts(drug)
    assert (drug.kind, drug.score) == (Kind.DRUG, 1)


def test_a_name_never_reported_changes_no_others_facts(table):
    (last,) = found("无{无力}，{纳呆}，{头晕}。", table("name,label\n无力,never\n纳呆,never"))
    assert (last.text, last.assertion.certainty) == ("头晕", "absent")


def test_a_callers_own_spans_are_left_alone(table):
    extractor = Extractor([], words=read_word_list(table(), "utf-8", KINDS))
    record = Record("r", "无力，糖尿病", entities=[Entity(0, 2, "", "symptom")])
    assert [each.text for each in extractor.annotate(record).entities] == ["无力"]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("name,label\n钾,lab_test\nme,never\n", "utf-8"),
        ("\ufeffName;Label\r\n\r\n钾 ;LAB_TEST\r\n;\r\nME;None\r\n", "utf-8"),
        ("病区词表\n序号\t类别\t名称\n1\t检验\t鉀\n2\t忽略\tｍｅ\n", "gb18030"),
        ('钾, lab_test\n"me",never\n钾,lab_test', "utf-16"),
    ],
)
def test_a_table_as_users_save_it(table, content, encoding):
    words = read_word_list(table(content, encoding), encoding, KINDS)
    assert words.labels == {"钾": "lab_test", "me": "never"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,label\n钾,lab_test\n痛风,diseas\n", ":3: the label must be one of .*disease"),
        ("name,label\n痛风\n", ":2: the label"),
        ("痛风,diseas\n钾,lab_test\n", ":1: the label"),
        ("name,label\n\n,drug\n", ":3: a name needs"),
        ("name,label\n.,drug\n", ":2: a name needs"),
        ('name,label\n"痛风,disease\n', ":2: a quoted cell"),
        ("name,label\nPT,test\npt,procedure\n", ":3: line 2 gives the same name"),
        ("痛风\n哮喘\n", ":1: cannot tell the columns"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(table, content, cause):
    with pytest.raises(MnerError, match=cause):
        read_word_list(table(content), "utf-8", KINDS)


def test_the_command_and_the_server_take_the_list(table, tmp_path):
    path, text = table("name,label\n紫云三号方,drug\n肺炎,never"), "肺炎，予紫云三号方。"
    (note := tmp_path / "note.txt").write_text(text, "utf-8")
    (row,) = json.loads(in_process("extract", str(note), "--words", str(path)))["entities"]
    with (
        Server(Loaded(Extractor.load(words=path))) as server,
        mner.Client(server.address) as client,
    ):
        (entity,) = client.annotate(text).entities
    assert (row["text"], row["label"]) == (entity.text, entity.label) == ("紫云三号方", "drug")
