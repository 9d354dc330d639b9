import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner.clinical.codes import Terms
from mner.clinical.codes.entries import Scope, Term
from mner.clinical.codes.lexicon import standard_lexicon
from mner.clinical.codes.loading import read_tables
from mner.clinical.codes.ranking import SURE_SCORE
from mner.clinical.codes.reranker import WEIGHTS_FILE
from mner.records import Code, Kind


def score(mention, name, kind=Kind.DISEASE):
    codes = Terms([Term("X1", name)]).link(mention, kind).codes
    return codes[0].score if codes else None


def is_inexact(found):
    return found is not None and SURE_SCORE <= found < 1


def pairs(text):
    return [tuple(pair.strip().split(" ~ ")) for pair in text.replace("\n", ";").split(";") if pair]


SPELLINGS = """
發熱 ~ 发热; ＣＯＰＤ ~ copd; 糖\u3000尿病 ~ 糖尿病; 2 型糖尿病 ~ 2型糖尿病; Sjogren's ~ Sjögren
支气管扩张症 ~ 支气管扩张(症); Non-Hodgkin lymphoma ~ non Hodgkin lymphoma
"""
WORDINGS = """
左心衰 ~ 左心衰竭; 第1掌骨骨折 ~ 第一掌骨骨折; left ovarian cyst ~ ovarian cyst, left side
Ⅱ型糖尿病 ~ 2型糖尿病; 二型糖尿病 ~ 2型糖尿病; 糖尿病(2型) ~ II型糖尿病; 胃癌 ~ 胃恶性肿瘤
慢性阻塞性肺病 ~ 慢性阻塞性肺疾病; 冠状动脉粥样硬化心脏病 ~ 冠状动脉粥样硬化性心脏病
高血压 ~ 高血压病; 脑梗塞 ~ 脑梗死; 肺部感染 ~ 肺感染; 呼吸衰竭 ~ 呼吸衰竭,不可归类在他处者
cancer of the breast ~ breast carcinomas; anaemia ~ Anemia, unspecified
type II diabetes ~ Diabetes mellitus, type 2; renal failure ~ kidney failure
nonalcoholic steatohepatitis ~ non-alcoholic steatohepatitis
COPD ~ chronic obstructive lung disease
急性心梗 ~ 急性心肌梗塞; 脑梗 ~ 脑梗死; 甲亢 ~ 甲状腺功能亢进症; 慢性肾功能衰竭 ~ 慢性肾衰
帕金森氏病 ~ 帕金森病; 2型糖尿病 ~ 非胰岛素依赖型糖尿病
Essential (primary) hypertension ~ HTN
"""
CASES_OF = """
左侧胸腔积液 ~ 胸腔积液; 急性胆囊炎 ~ 胆囊炎; 高血压病3级 极高危 ~ 高血压
直肠中分化腺癌 ~ 直肠癌; severe left hydronephrosis ~ hydronephrosis
开放性肋骨骨折 ~ 肋骨骨折; CKD stage 3a ~ CKD stage 3
stage II colon cancer ~ colon cancer; 社区获得性肺炎 ~ 肺炎; 急性下壁心梗 ~ 急性心肌梗死
"""
LOOK_ALIKES = """
左心衰 ~ 心力衰竭; 左心功能不全 ~ 心功能不全; right heart failure ~ heart failure
第5肋骨骨折 ~ 第一肋骨骨折; 多发肋骨骨折 ~ 肋骨多发性骨折伴第一肋骨骨折; 掌骨骨折 ~ 第一掌骨骨折
原发性醛固酮增多症 ~ 特发性醛固酮增多症; recurrent hernia ~ hernia without gangrene, not recurrent
1型糖尿病 ~ 2型糖尿病; Ⅰ型呼吸衰竭 ~ Ⅱ型呼吸衰竭; 一型糖尿病 ~ 2型糖尿病; 糖尿病 ~ 糖尿病[1型]
左肾结石 ~ 右肾结石; 左侧股骨颈骨折 ~ 双侧股骨颈骨折; 左向右分流 ~ 右向左分流
急性肾衰竭 ~ 慢性肾衰竭; 亚急性甲状腺炎 ~ 急性甲状腺炎; 胃良性肿瘤 ~ 胃恶性肿瘤; 胃肿瘤 ~ 胃癌
高钾血症 ~ 低钾血症; 甲状腺功能亢进 ~ 甲状腺功能减退; 甲状腺功能亢进 ~ 甲状旁腺功能亢进
霍奇金淋巴瘤 ~ 非霍奇金淋巴瘤; 甲型肝炎 ~ 乙型肝炎; 伤寒 ~ 副伤寒; 风湿性关节炎 ~ 类风湿性关节炎
糖尿 ~ 糖尿病; 心脏 ~ 心脏病; 肺 ~ 肺炎; 性早熟 ~ 早熟; 左氧氟沙星 ~ 氧氟沙星; 胸片 ~ 胸
慢性肾脏病3期 ~ 慢性肾脏病5期; 上消化道出血 ~ 下消化道出血; 维生素B1 ~ 维生素B12; 胸腺癌 ~ 胸癌
陈旧性心肌梗死 ~ 心肌梗死; 糖尿病肾病 ~ 糖尿病; HER2+ ~ HER2-; Rh(+) ~ Rh(-)
0.9%氯化钠 ~ 9%氯化钠; trisomy X ~ trisomy 10; 高血压 ~ 门静脉高血压
高血压 ~ 继发性高血压; 2型糖尿病 ~ 胰岛素依赖型糖尿病; 甲亢 ~ 甲减; 左心衰 ~ 右心衰竭; 乙肝 ~ 丙肝
不稳定型心绞痛 ~ 稳定型心绞痛; 升结肠癌 ~ 降结肠癌; 慢性肾衰竭 ~ 未特指的肾衰竭
混浊 ~ 角膜瘢痕和混浊; 肾脏病 ~ 高血压心脏和肾脏病; 气管炎 ~ 急性喉炎和气管炎
type 1 diabetes ~ type 2 diabetes; factor VII deficiency ~ factor VIII deficiency
hepatitis A ~ hepatitis B; hepatitis A ~ hepatitis; hypertension ~ hypotension
hyperthyroidism ~ hypothyroidism; left heart failure ~ right heart failure
left to right shunt ~ right to left shunt; acute pancreatitis ~ chronic pancreatitis
Hodgkin lymphoma ~ non-Hodgkin lymphoma; benign neoplasm of colon ~ malignant neoplasm of colon
pulmonary hypertension ~ hypertension; diabetes insipidus ~ diabetes mellitus
dysphagia ~ dysphasia; microcytic anemia ~ macrocytic anemia; ureteritis ~ urethritis
perineal pain ~ peroneal pain; nitrate ~ nitrite; gastrotomy ~ gastrostomy; cystine ~ cysteine
prednisone ~ prednisolone; symptomatic bacteriuria ~ asymptomatic bacteriuria; AIDS ~ aid
急性肾损伤 ~ 肾损伤; acute kidney injury ~ injury of kidney; 肺结节 ~ 肺结节病; 纤维瘤 ~ 纤维瘤病
CKD stage 3a ~ CKD stage 3b
HIV ~ Encounter for screening for human immunodeficiency virus [HIV]
急性肝损伤 ~ 肝损伤; 肝转移 ~ 肝恶性肿瘤; 皮肤癌 ~ 皮肤病损; 血红蛋白 ~ 血红蛋白尿
ulcer with bleeding without perforation ~ ulcer with perforation without bleeding
"""


@pytest.mark.parametrize(("mention", "name"), pairs(SPELLINGS))
def test_spelling_makes_no_difference(mention, name):
    assert score(mention, name) == score(name, mention) == 1


@pytest.mark.parametrize(("mention", "name"), pairs(WORDINGS))
def test_another_wording_is_found_both_ways(mention, name):
    assert is_inexact(score(mention, name))
    assert is_inexact(score(name, mention))


@pytest.mark.parametrize(("mention", "name"), pairs(CASES_OF))
def test_a_mention_may_say_more_than_the_name_but_not_less(mention, name):
    assert is_inexact(score(mention, name))
    assert score(name, mention) is None


@pytest.mark.parametrize(
    ("mention", "name"),
    pairs(
        "癫痫 ~ 癫癎[癫痫];"
        "烟酸缺乏 ~ 烟酸缺乏[糙皮病]; 糙皮病 ~ 烟酸缺乏[糙皮病]; AKI ~ acute kidney injury (AKI);"
        "diabetes melitus ~ diabetes mellitus; pnuemonia ~ pneumonia; amoxicilin ~ amoxicillin"
    ),
)
def test_asides_and_slips_are_passed_over(mention, name):
    assert is_inexact(score(mention, name))


def test_what_is_only_a_detail_depends_on_the_kind():
    assert is_inexact(score("阿莫西林胶囊", "阿莫西林", Kind.DRUG))
    assert is_inexact(score("腹腔镜下左肾囊肿切除", "肾病损切除术", Kind.PROCEDURE))
    assert score("左肾囊肿切除", "肾切除术", Kind.PROCEDURE) is None
    assert score("左侧甲状腺全切", "甲状腺全部切除术", Kind.PROCEDURE) is None
    assert score("腹腔镜胆囊切除", "开腹胆囊切除术", Kind.PROCEDURE) is None
    assert score("血红蛋白", "血红蛋白病", Kind.TEST) is None


OPERATIONS = """
阑尾切除术 腹腔镜下阑尾切除术 单侧卵巢切除术 双侧卵巢切除术 卵巢病损切除术 腹腔镜卵巢病损切除术
胫骨内固定术 胫骨内固定装置去除术 腓骨内固定装置去除术
肺叶切除术 胸腔镜下肺叶切除术 胸腔镜下肺楔形切除术
"""


@pytest.mark.parametrize(
    ("mention", "name"),
    pairs(
        "单孔腹腔镜阑尾摘除 ~ 腹腔镜下阑尾切除术; 急诊阑尾切除 ~ 阑尾切除术;"
        "左卵巢切除 ~ 单侧卵巢切除术; 双卵巢切除 ~ 双侧卵巢切除术; 右卵巢囊肿剥除 ~ 卵巢病损切除术;"
        "左胫骨内固定物取出 ~ 胫骨内固定装置去除术; VATS右上肺叶切除 ~ 胸腔镜下肺叶切除术;"
        "胸腔镜下肺楔切 ~ 胸腔镜下肺楔形切除术"
    ),
)
def test_side_site_and_approach_choose_among_near_names(mention, name):
    terms = Terms([Term(str(code), each) for code, each in enumerate(OPERATIONS.split())])
    assert terms.link(mention, Kind.PROCEDURE).codes[0].display == name


@pytest.mark.parametrize(
    ("mention", "names"),
    [
        ("急性下壁ST段抬高型心梗", ["急性ST段抬高型心肌梗死", "急性下壁心肌梗死"]),
        ("stage 4 CKD", ["Chronic kidney disease", "Chronic kidney disease, stage 4 (severe)"]),
    ],
)
def test_of_two_names_that_fit_the_more_telling_wins(mention, names):
    terms = Terms([Term(name, name) for name in names])
    assert [code.code for code in terms.link(mention, Kind.DISEASE).codes] == names[1:]


def test_candidates_are_offered_where_nothing_is_sure():
    terms = Terms([Term(str(code), each) for code, each in enumerate(OPERATIONS.split())])
    link = terms.link("胫骨钢板松动断端拆除", Kind.PROCEDURE, count=3)
    scores = [code.score for code in link.candidates]
    assert link.codes == ()
    assert link.candidates[0].display == "胫骨内固定装置去除术"
    assert len(scores) >= 3
    assert scores == sorted(scores, reverse=True)


def test_more_candidates_change_none_of_the_first():
    terms = Terms(
        [Term(f"C{n}", f"{chr(0x4E10 + n)}{chr(0x5E10 + n % 7)}骨折") for n in range(200)]
    )
    few, many = (terms.link("左股骨折", Kind.DISEASE, count=n).candidates for n in (3, 100))
    assert many[:3] == few[:3]
    assert len({code.code for code in many}) >= 100


@pytest.mark.parametrize(("one", "other"), pairs(LOOK_ALIKES))
def test_no_code_is_better_than_a_wrong_one(one, other):
    assert score(one, other) is None
    assert score(other, one) is None


@pytest.mark.parametrize(
    ("mention", "heading"),
    pairs(
        "贫血 ~ 其他贫血; 呕吐 ~ 恶心和呕吐; 肺癌 ~ 支气管和肺恶性肿瘤;"
        "肝硬化 ~ 肝纤维化和肝硬变; 肾结石 ~ 肾和输尿管结石;"
        "croup ~ Acute obstructive laryngitis [croup]; 感冒 ~ 急性鼻咽炎[感冒];"
        "dizziness ~ Dizziness and giddiness"
    ),
)
def test_a_finding_falls_back_on_the_category_that_names_it(mention, heading):
    assert is_inexact(score(mention, heading))
    terms = Terms([Term("category", heading), Term("own", mention)])
    assert [code.code for code in terms.link(mention, Kind.DISEASE).codes] == ["own"]


def test_an_operation_on_two_organs_is_no_choice_of_either():
    assert score("子宫切除", "子宫和附件切除", Kind.PROCEDURE) is None
    assert score("恶心", "恶心和呕吐", Kind.PROCEDURE) is None
    assert is_inexact(score("剖宫产", "其他剖宫产", Kind.PROCEDURE))


def test_everyday_diagnoses_in_the_icd_10_table(corpora):
    terms = Terms(*read_tables([corpora / "terms/icd10-cn.tsv"]))
    expected = dict(
        pairs(
            "高血压病3级 ~ I10; 继发性高血压 ~ I15; 1型糖尿病 ~ E10; Ⅱ型糖尿病 ~ E11; 糖尿病 ~ E14;"
            "社区获得性肺炎 ~ J18; 慢阻肺 ~ J44; 支气管哮喘 ~ J45; 急性前壁心肌梗死 ~ I21;"
            "脑出血 ~ I61; 胃窦腺癌 ~ C16; 乙状结肠癌 ~ C18; 肝癌 ~ C22; 左肾结石 ~ N20; 發熱 ~ R50"
        )
    )
    found = {each: terms.link(each, Kind.DISEASE).codes for each in expected}
    assert {each: codes[0].code for each, codes in found.items() if codes} == expected


def test_a_body_part_gets_no_disease_code():
    assert score("甲状腺", "甲状腺疾病", Kind.ANATOMY) is None


def test_a_known_word_is_not_a_misspelling():
    terms = Terms([Term("1", "hepatic infarction"), Term("2", "rib infraction")])
    assert terms.link("rib infarction", Kind.DISEASE).codes == ()


def test_only_the_closest_name_counts_and_a_synonym_shows_its_codes_name():
    terms = Terms([Term("1", "胃炎"), Term("2", "慢性胃病"), Term("2", "慢性胃炎")])
    assert terms.link("慢性胃炎", Kind.DISEASE).codes == (Code("local", "2", "慢性胃病", 1.0),)


def test_a_labelled_row_serves_only_its_label():
    drug, test = Scope(label="drug"), Scope(label="lab_test")
    terms = Terms([Term("D1", "葡萄糖", scope=drug), Term("L1", "葡萄糖", scope=test)])
    mentions = [(Kind.DRUG, "medication"), (Kind.TEST, "lab_test"), (Kind.DISEASE, "disease")]
    found = [terms.link("葡萄糖", kind, label).codes for kind, label in mentions]
    assert [[code.code for code in codes] for codes in found] == [["D1"], ["L1"], []]


def test_two_codes_for_one_name_come_in_the_same_order_on_every_run(tmp_path):
    table = tmp_path / "terms.csv"
    table.write_text("S1,肺感染,肺炎\nJ18,肺炎\nA01,肺炎\nJ18,肺炎\nZ99,肺炎\n", encoding="utf-8")
    program = (
        "import sys, pathlib; from mner.clinical.codes import Terms, read_tables;"
        "terms = Terms(*read_tables([pathlib.Path(sys.argv[1])]));"
        "print(*(c.code for text in ('肺炎', '左肺炎') for c in terms.link(text, 'disease').codes))"
    )
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", program, table], env=environment)
        assert printed.split() == [b"J18", b"A01", b"Z99", b"S1"] * 2


@given(st.text(list("肺炎癌左型2Ⅱ ()[]-+性的aeinost\n"), max_size=12), st.text(max_size=12))
def test_a_name_finds_itself_and_any_text_may_be_asked(name, other):
    terms = Terms([Term("1", f"胃{name}")])
    assert terms.link(f"胃{name}", Kind.DISEASE).codes[0].score == 1
    link = terms.link(other, Kind.DISEASE, count=2)
    assert all(0 <= code.score <= 1 for code in link.candidates)
    assert set(link.codes) <= set(link.candidates)


@pytest.mark.parametrize(
    ("mention", "broad", "other", "is_sure"),
    [
        ("重度营养不良", "营养不良", "重度蛋白质-能量营养不良", False),
        (
            "left carpal tunnel syndrome",
            "carpal tunnel syndrome",
            "carpal tunnel syndrome, left arm",
            False,
        ),
        ("左侧胸腔积液", "胸腔积液", "右侧包裹性胸腔积液", True),
        ("右侧腹股沟斜疝", "腹股沟斜疝", "单侧复发性腹股沟斜疝", True),
        ("左肾积水", "肾积水", "左肾积水伴输尿管狭窄", True),
    ],
)
def test_a_detail_is_dropped_only_if_the_table_does_not_code_it(mention, broad, other, is_sure):
    assert is_inexact(score(mention, broad))
    codes = Terms([Term("X1", broad), Term("X2", other)]).link(mention, Kind.DISEASE).codes
    assert [code.code for code in codes] == ["X1"] * is_sure


def test_the_reranker_is_small_and_was_trained_on_these_words():
    assert WEIGHTS_FILE.stat().st_size < 2_000_000
    lexicon, reranker = standard_lexicon(), Terms().reranker
    unknown = [
        unit for unit in lexicon.broader if reranker.find_rows([unit]) == [lexicon.role(unit)]
    ]
    assert not unknown, "run python -m recipes.coding"
