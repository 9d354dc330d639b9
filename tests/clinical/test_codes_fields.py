"""Fields, examples and abbreviations, through the public extractor."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import Entity, Extractor, MnerError, Options, Record
from mner.clinical.codes import load_terms
from mner.settings import Settings

DIAGNOSES = """I10.x00 高血压
E14.900 糖尿病
E11.900 2型糖尿病
E14.200 糖尿病性肾病
N28.900 肾病
N20.000 肾结石
N20.100 输尿管结石
N13.300 肾积水
D64.900 贫血
D63.800 肾性贫血
Z98.800 肾术后
N08.300 糖尿病肾病
K80.200 胆囊结石
K81.000 急性胆囊炎
K80.000 胆囊结石伴急性胆囊炎
C16.900 胃恶性肿瘤
C78.700 肝继发恶性肿瘤
C79.500 骨继发恶性肿瘤
S12.900 颈椎骨折
S22.000 胸椎骨折
J47.x00 支气管扩张
M81400/3 腺癌
G35.x00 multiple sclerosis
I05.000 mitral stenosis
I78.000 hereditary hemorrhagic telangiectasia
C50.900 breast cancer
C56.x00 ovarian cancer
"""
OPERATIONS = """47.0901 阑尾切除术
47.0100 腹腔镜下阑尾切除术
51.2300 腹腔镜下胆囊切除术
51.2200 胆囊切除术
56.5100 回肠造口术
45.5100 小肠段分离术
04.2x00 周围神经破坏术
33.9100 支气管扩张术
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    (folder / "diagnoses.dat").write_text(DIAGNOSES, "utf-8")
    (folder / "operations.dat").write_text(OPERATIONS, "utf-8")
    return folder / "diagnoses.dat", folder / "operations.dat"


@pytest.fixture(scope="module")
def extractor(tables):
    return make_extractor(tables)


def make_extractor(tables, examples=None):
    return Extractor([], terms=load_terms(Settings(terms=tables, examples=examples)))


def code(extractor, field, **options):
    entities = extractor.annotate(field, Options(as_field=True, **options)).entities
    return [(each.text, *(code.code for code in each.codes)) for each in entities]


@pytest.mark.parametrize(
    ("field", "parts"),
    [
        ("1.高血压 2.糖尿病；", [("高血压", "I10.x00"), ("糖尿病", "E14.900")]),
        ("出院诊断：高血压肾结石", [("高血压", "I10.x00"), ("肾结石", "N20.000")]),
        ("1.肾病 2.2型糖尿病", [("肾病", "N28.900"), ("2型糖尿病", "E11.900")]),
        ("糖尿病，肾病", [("糖尿病", "E14.900"), ("肾病", "N28.900")]),
        ("高血压，痛风", [("高血压", "I10.x00"), ("痛风",)]),
        ("高血压，3级", [("高血压，3级", "I10.x00")]),
        ("痛风（左足，反复；未服药）", [("痛风（左足，反复；未服药）",)]),
        ("左肾及输尿管结石", [("左肾", "N20.000"), ("输尿管结石", "N20.100")]),
        ("肝、骨转移", [("肝", "C78.700"), ("骨转移", "C79.500")]),
        ("颈、胸椎骨折", [("颈", "S12.900"), ("胸椎骨折", "S22.000")]),
        ("肾结石伴积水", [("肾结石", "N20.000"), ("积水", "N13.300")]),
        ("急性胆囊炎并胆囊结石", [("急性胆囊炎并胆囊结石", "K80.000")]),
        ("胃窦腺癌", [("胃窦腺癌", "C16.900"), ("腺癌", "M81400/3")]),
        ("breast and ovarian cancer", [("breast", "C50.900"), ("ovarian cancer", "C56.x00")]),
        ("腹腔镜胆囊切除+阑尾切除术", [("腹腔镜胆囊切除", "51.2300"), ("阑尾切除术", "47.0100")]),
        ("肾结石伴贫血", [("肾结石", "N20.000"), ("贫血", "D64.900")]),
        ("左肾结石术后", [("左肾结石", "N20.000"), ("术后", "Z98.800")]),
        ("左侧支气管扩张", [("左侧支气管扩张", "J47.x00")]),
        ("左支气管球囊扩张", [("左支气管球囊扩张", "33.9100")]),
        (" ；", []),
    ],
)
def test_a_field_is_split_into_its_parts(extractor, field, parts):
    assert code(extractor, field) == parts


def test_a_part_is_labelled_by_its_table_unless_a_label_is_given(extractor):
    entities = extractor.annotate("高血压；阑尾切除", Options(as_field=True)).entities
    assert [each.label for each in entities] == ["disease", "procedure"]
    assert code(extractor, "高血压；阑尾切除", field_label="procedure") == [
        ("高血压",),
        ("阑尾切除", "47.0901"),
    ]


@pytest.mark.parametrize(
    ("field", "name"),
    [
        ("肾结石待排", "肾结石"),
        ("疑似肾结石", "肾结石"),
        ("肾结石可能性大", "肾结石"),
        ("肾结石（？）", "肾结石"),
        ("肾结石不除外", "肾结石"),
        ("不除外肾结石", "肾结石"),
        ("不排除肾结石", "肾结石"),
        ("考虑为肾结石", "肾结石"),
        ("Suspected breast cancer", "breast cancer"),
        ("breast cancer, likely", "breast cancer"),
        ("r/o breast cancer", "breast cancer"),
    ],
)
def test_a_hedge_is_a_cue_and_no_part_of_the_name(extractor, field, name):
    (entity,) = extractor.annotate(field, Options(as_field=True)).entities
    assert (entity.text, entity.assertion.certainty) == (name, "possible")


def test_a_doubted_part_says_so(extractor):
    sure, doubted = extractor.annotate("高血压；肾结石？", Options(as_field=True)).entities
    assert (sure.assertion.certainty, doubted.assertion.certainty) == ("present", "possible")


@given(st.text(list("肾肝胃腺癌结石伴及左切除术后、，；+()[]1.Ⅱ \nab😷"), max_size=20))
def test_any_field_gives_parts_at_their_offsets(extractor, field):
    for entity in extractor.annotate(field, Options(as_field=True, candidates=2)).entities:
        assert entity.text == field[entity.start : entity.end] != ""
        assert len(entity.candidates) <= 2


@pytest.mark.parametrize(
    "table",
    [
        "原始词\t标准词\n三叉神经热凝\t周围神经破坏术\n回肠代膀胱\t回肠造口术##小肠段分离术\n甲\t乙\n",
        "History,,\r\nid,code,text\r\n1,04.2x00,三叉神经热凝\r\n2,56.5100##45.5100,回肠代膀胱\r\n3,0,甲",
    ],
)
def test_examples_teach_wordings_and_combinations(tables, extractor, tmp_path, caplog, table):
    (tmp_path / "examples.csv").write_text(table, "utf-8", newline="")
    taught = make_extractor(tables, tmp_path / "examples.csv")
    assert "skipping 1 examples whose code or name is not in the term tables" in caplog.text
    assert code(extractor, "左侧三叉神经热凝术") == [("左侧三叉神经热凝术",)]
    assert code(taught, "左侧三叉神经热凝术") == [("左侧三叉神经热凝术", "04.2x00")]
    assert {part[1] for part in code(taught, "回肠代膀胱")} == {"56.5100", "45.5100"}
    assert {part[1] for part in code(taught, "阑尾切除，回肠代膀胱术")} == {
        "47.0901",
        "56.5100",
        "45.5100",
    }


def test_many_examples_teach_a_habit_that_holds_for_new_texts(tmp_path):
    """This hospital codes every operation on an organ as the laparoscopic one."""
    organs = [
        "肝",
        "脾",
        "肾",
        "胃",
        "胆囊",
        "阑尾",
        "卵巢",
        "子宫",
        "膀胱",
        "结肠",
        "直肠",
        "胰腺",
    ]
    names = [f"{approach}{organ}病损切除术" for organ in organs for approach in ("", "腹腔镜")]
    (tmp_path / "terms.csv").write_text(
        "".join(f"C{n},{x}\n" for n, x in enumerate(names)), "utf-8"
    )
    rows = [
        f"{organ}{lesion}切除,腹腔镜{organ}病损切除术\n"
        for organ in organs
        for lesion in ["囊肿", "肿物", "息肉", "结节", "占位", "肿瘤"]
    ]
    (tmp_path / "examples.csv").write_text("".join(["text,name\n", *rows]), "utf-8")
    for examples, expected in ((None, "C0"), (tmp_path / "examples.csv", "C1")):
        taught = make_extractor((tmp_path / "terms.csv",), examples)
        options = Options(as_field=True, field_label="procedure", candidates=1)
        (entity,) = taught.annotate("肝血管瘤切除", options).entities
        assert entity.candidates[0].code == expected


def test_examples_need_a_table(tmp_path):
    with pytest.raises(MnerError, match="--terms"):
        load_terms(Settings(examples=tmp_path / "examples.csv"))


def link_last(extractor, text, mention, *earlier):
    starts = [*((text.index(each), each) for each in earlier), (text.rindex(mention), mention)]
    spans = [Entity(start, start + len(each), each, "disease") for start, each in starts]
    return extractor.annotate(Record("1", text, entities=spans), Options(candidates=2)).entities[-1]


@pytest.mark.parametrize(
    ("text", "mention", "earlier", "expected"),
    [
        ("He has hereditary hemorrhagic telangiectasia (HHT). HHT is quiet.", "HHT", [], "I78.000"),
        ("HHT (hereditary hemorrhagic telangiectasia). HHT is quiet.", "HHT", [], "I78.000"),
        ("诊断肾结石（RS）。RS未处理。", "RS", ["肾结石"], "N20.000"),
        ("Known mitral stenosis (MS), no relapse or neuritis. MS is mild.", "MS", [], "I05.000"),
        ("A diastolic murmur; the valve is thick. MS is likely.", "MS", [], "I05.000"),
        ("Both have breast cancer (BCs). A BC-related death.", "BC", [], "C50.900"),
        ("Optic neuritis and a relapse. MS is likely.", "MS", [], "G35.x00"),
    ],
)
def test_an_abbreviation_is_settled_by_its_record(extractor, text, mention, earlier, expected):
    (found,) = link_last(extractor, text, mention, *earlier).codes
    assert found.code == expected
    assert found.score < 1


def test_an_aside_that_a_mention_cuts_short_is_left_out(extractor):
    assert link_last(extractor, "高血压（非继发性）", "高血压（非继").codes[0].code == "I10.x00"


def test_initials_that_were_never_defined_give_only_a_candidate(extractor):
    entity = link_last(
        extractor, "She has ovarian cancer. Her OC is stable.", "OC", "ovarian cancer"
    )
    assert (entity.codes, entity.candidates[0].code) == ((), "C56.x00")


def test_a_word_in_brackets_after_a_mention_is_offered_its_code(extractor):
    entity = link_last(
        extractor, "Known breast cancer (ZQ1). ZQ1 recurred.", "ZQ1", "breast cancer"
    )
    assert (entity.codes, entity.candidates[0].code) == ((), "C50.900")


def test_an_unsettled_abbreviation_has_only_candidates(extractor):
    entity = link_last(extractor, "History of MS.", "MS")
    assert entity.codes == ()
    assert {each.code for each in entity.candidates} == {"G35.x00", "I05.000"}
    assert link_last(extractor, "HHT is quiet.", "HHT").codes == ()
