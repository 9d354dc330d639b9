import pytest

from mner.clinical.codes import Terms
from mner.clinical.codes.loading import read_tables
from mner.errors import MnerError
from mner.records import Code, Kind


@pytest.fixture
def load(tmp_path):
    """Returns a function that loads a table, and gives the function that looks its codes up."""

    def load_table(text, saved_as="utf-8", read_as="utf-8", systems=()):
        path = tmp_path / "terms.csv"
        path.write_bytes(text.encode(saved_as))
        terms = Terms(*read_tables([path], read_as, systems))
        return lambda mention, kind="disease", label="": (
            terms.link(mention, Kind(kind), label).codes
        )

    return load_table


@pytest.mark.parametrize(
    "table",
    [
        "code,name,synonyms\nI21,心肌梗死,心梗|MI\n",
        "\ufeffCode\tName\tSynonyms\r\n\r\nI21\t心肌梗死\t心梗; MI\r\n\t\t\r\n",
        'code, name, synonyms\nI21, 心肌梗死, "心梗, MI"',
        "code,name,synonyms\nI21,心肌梗死,心梗,MI",
        "sep=;\nICD-10 code;Disease name;Alias 1;Alias 2\nI21;心肌梗死;心梗;MI;;",
        "某院疾病字典,,,\n,,,\n序号,疾病名称,疾病编码,别名,拼音码\n1,心肌梗死,I21,心梗、MI,XJGS",
        "id,章名称,診斷編碼,診斷名稱,简称,英文名称\n1,循环,I21,心肌梗死,心梗,MI",
        "code,label\nI21,心肌梗死\nI21,心梗\nI21,MI",
        "I21,心肌梗死,心梗,MI",
        "code,name,synonyms\nI21\0,心肌梗死\0\0,心梗|MI",
        "Terms, 2026\nI21\t心肌梗死\t心梗|MI",
        "心肌梗死,I21\r心梗,I21\rMI,I21",
        "甲,乙\nI21,心肌梗死\nI21,心梗\nI21,MI",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(load, table):
    find = load(table)
    for mention in ("心肌梗死", "心梗", "MI"):
        assert find(mention) == (Code("local", "I21", "心肌梗死", 1.0),)
    for mention in ("XJGS", "循环", "乙", "name"):
        assert find(mention) == ()


def test_system_and_label_columns(load):
    find = load("system,code,name,label\nATC,007,胰岛素,药物\nLOINC,20448-7,胰岛素,Lab_Test")
    assert find("胰岛素", "drug") == (Code("ATC", "007", "胰岛素", 1.0),)
    assert find("胰岛素", "test", "lab_test") == (Code("LOINC", "20448-7", "胰岛素", 1.0),)


def test_a_numeric_code_as_pandas_writes_it(load):
    find = load("code,name\n38341003.0,高血压\n250.0,糖尿病")
    found = [find(name)[0].code for name in ("高血压", "糖尿病")]
    assert found == ["38341003", "250.0"]


def test_a_comma_inside_a_synonym_makes_no_broader_one(load):
    find = load('code,name,synonyms\nE11,T2DM,"diabetes, type 2"')
    assert find("diabetes") == ()
    assert find("type 2 diabetes")


def test_another_encoding_is_named(load):
    assert load("J18,肺炎", "gb18030", "gb18030")("肺炎")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le"])
def test_an_unnamed_encoding_is_pointed_out(load, encoding):
    with pytest.raises(MnerError, match="--table-encoding"):
        load("J18,肺炎", encoding)


def test_incomplete_rows_are_counted(load, caplog):
    assert load("code,name\n第十章\nJ18,肺炎\nJ19,\n")("肺炎")
    assert "2 rows that lack a code or a name, first at line 2" in caplog.text


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "cannot tell the columns"),
        ("肺炎\n胃炎", "cannot tell the columns"),
        ("1,J18,肺炎", "cannot tell the columns"),
        ("甲,乙,丙\nJ18,肺炎,呼吸科", "cannot tell the columns"),
        ("code,system\nJ18,ICD", "cannot tell the columns"),
        ("code,name\n9.99E+17,肺炎", "csv:2: a spreadsheet has rounded"),
        ("code,name\n", "no row with both"),
        ("code,name\nJ18,肺炎\nE11,diabetes, type 2", "csv:3: more cells than the header"),
        ('code,name\nJ18,"肺炎\nK29,胃炎', "csv:2: a quoted cell is not closed"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(load, table, cause):
    with pytest.raises(MnerError, match=cause):
        load(table)


@pytest.mark.parametrize(
    ("synonyms", "fragment"),
    [
        (["霍乱，由于O1群所致", "痢疾"], "霍乱"),
        (["Anemia, Sickle Cell", "SCD|HbSS"], "Anemia"),
        (["Cholera, unspecified", "Anemia, Sickle Cell"], "Anemia"),
        (["肿胀、肿物和肿块", "包块"], "肿胀"),
    ],
)
def test_whether_a_comma_separates_is_decided_for_the_table(load, synonyms, fragment):
    rows = [f'C{number},name{number},"{cell}"' for number, cell in enumerate(synonyms)]
    find = load("\n".join(["code,name,synonyms", *rows]))
    assert find(fragment) == () or find(fragment)[0].score < 1
    assert all(find(cell.split("|")[0])[0].score == 1 for cell in synonyms)


def test_a_table_in_utf8_is_not_garbled_by_the_records_encoding(load):
    with pytest.raises(MnerError, match="--table-encoding utf-8"):
        load("J18,肺炎", "utf-8", "gb18030")


def test_a_plain_table_stays_local_and_serves_every_label_with_what_is_sure(load):
    find = load("code,name\nJ18.9,肺炎\nK29.7,胃炎")
    assert find("肺炎", "drug") == (Code("local", "J18.9", "肺炎", 1.0),)
    assert find("肺", "anatomy") == ()


def test_a_named_system_brings_its_kinds(load):
    find = load("code,name\nJ18.9,肺炎", systems=["ICD-10"])
    assert find("肺炎") == (Code("ICD-10", "J18.9", "肺炎", 1.0),)
    assert find("肺炎", "drug") == ()
    with pytest.raises(MnerError, match="one --system for each --terms"):
        load("code,name\nJ18.9,肺炎", systems=["ICD-10", "ATC"])
