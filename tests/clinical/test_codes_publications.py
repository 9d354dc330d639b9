"""Invented rows, in the formats that publishers use."""

import json

import openpyxl
import pytest

from mner.clinical.codes import Terms
from mner.clinical.codes.loading import read_tables
from mner.clinical.codes.systems import system_uri
from mner.errors import MnerError
from mner.records import Kind

ICD10CM = """<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular><chapter><section><diag><name>J98</name><desc>Lung itch, unspecified</desc>
<diag><name>J98.9</name><desc>Lung itch, unspecified</desc>
<inclusionTerm><note>Tickly chest</note></inclusionTerm>
<excludes1><note>itchy throat (J39.2)</note></excludes1></diag></diag></section></chapter>
</ICD10CM.tabular>"""
OBO = """format-version: 1.2

[Term]
id: SYMP:0000901
name: elbow itch ! a comment
synonym: "\\"funny\\" itch" EXACT []
synonym: "itch" BROAD []

[Term]
id: SYMP:0000902
name: old itch
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
RXNORM = """901|ENG||||||1||||MTHSPL|SU|X|ZORBAMINE HCL||N||
901|ENG||||||2|2|901||RXNORM|IN|901|zorbamine||N|4096|
902|ENG||||||3|3|902||RXNORM|IN|902|oldamine||O||
"""
CONCEPT = """concept_id\tconcept_name\tdomain_id\tvocabulary_id\tconcept_class_id\t\
standard_concept\tconcept_code\tvalid_start_date\tvalid_end_date\tinvalid_reason
1\t"Funny" elbow\tCondition\tSNOMED\tDisorder\tS\t00123\t19700101\t20991231\t
2\tElbow\tSpec Anatomic Site\tSNOMED\tBody Structure\tS\t456\t19700101\t20991231\t
3\tOld elbow\tCondition\tSNOMED\tDisorder\t\t789\t19700101\t20010101\tD
"""
SYNONYM = "concept_id\tconcept_synonym_name\tlanguage_concept_id\n1\tElbow, odd\t4180186\n9\tX\t1\n"


@pytest.fixture
def read(tmp_path):
    def read_files(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, "utf-8", newline="")
        return read_tables([tmp_path / name for name in files])

    return read_files


def rows(terms):
    return [(term.system, term.code, term.name) for term in terms]


@pytest.mark.parametrize("start", ["", "\ufeff", "编码 名称\r\n"])
def test_codes_and_names_with_a_space_between(read, start):
    lines = ["A01.000x003+G01* 甲病，由于乙", "A02.100 丙 病", "I10.x05 丁病"]
    (terms,) = read({"a.dat": start + "\r\n".join(lines)})
    assert rows(terms) == [("ICD-10", *line.split(" ", 1)) for line in lines]


def test_a_crosswalk_gives_the_later_code_under_either_name(read):
    header = "旧版编码v7.0,旧版名称v7.0,新版编码2.0,附加代码,新版名称2.0,\n"
    (terms,) = read({"a.csv": header + 'A01.003,"甲病,轻型",A01.000x003,?G01*,乙病,\n'})
    assert rows(terms) == [("ICD-10", "A01.000x003+G01*", name) for name in ("乙病", "甲病,轻型")]


def test_a_workbook_keeps_leading_zeros_and_numbers_each_sheet_apart(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "西药"
    for sheet, drug in ((book.active, "甲片"), (book.create_sheet("中药"), "乙丸")):
        for row in (["目录"], ["分类", "编号", "药品名称"], ["消化"], [None, 7, drug]):
            sheet.append(row)
        sheet["B4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    (terms,) = read_tables([tmp_path / "a.xlsx"])
    assert rows(terms) == [("西药", "007", "甲片"), ("中药", "007", "乙丸")]
    assert terms[0].scope.usual_kind is Kind.DRUG


def test_a_list_of_brands_leads_to_the_generic_name(read):
    (terms,) = read({"a.json": json.dumps([{"name": "甲片", "brandName": "乙乐", "tags": ["丙"]}])})
    assert rows(terms) == [("local", "甲片", "甲片"), ("local", "甲片", "乙乐")]


def test_icd10cm_has_its_inclusion_terms_and_prefers_the_full_code(read):
    terms = Terms(*read({"a.xml": ICD10CM}))
    for mention in ("lung itch", "tickly chest"):
        assert terms.link(mention, Kind.SYMPTOM).codes[0].code == "J98.9"
    assert terms.link("itchy throat", Kind.SYMPTOM).codes == ()
    assert terms.link("lung", Kind.ANATOMY, count=5).candidates == ()


def test_obo_has_exact_synonyms_and_no_obsolete_terms(read):
    (terms,) = read({"a.obo": OBO})
    assert rows(terms) == [("SYMP", "SYMP:0000901", n) for n in ("elbow itch", '"funny" itch')]


def test_rxnorm_shows_its_own_name(read):
    terms = Terms(*read({"RXNCONSO.RRF": RXNORM}))
    assert terms.link("zorbamine hcl", Kind.DRUG).codes[0].display == "zorbamine"
    assert terms.link("oldamine", Kind.DRUG).codes == ()


def test_omop_synonyms_join_their_concepts_in_any_order(read):
    (terms,) = read({"CONCEPT_SYNONYM.csv": SYNONYM, "CONCEPT.csv": CONCEPT})
    assert [(term.code, term.name, term.scope.usual_kind) for term in terms] == [
        ("00123", '"Funny" elbow', Kind.DISEASE),
        ("456", "Elbow", Kind.ANATOMY),
        ("00123", "Elbow, odd", Kind.DISEASE),
    ]


def test_omop_gives_an_exact_match_to_any_label_and_skips_empty_cells(read):
    more = (
        "4\tStent\tDevice\tSNOMED\tObject\tS\t77\t1\t2\t\n5\tTablet\tDrug\tNFC\tNFC\tC\t\t1\t2\t\n"
    )
    (table,) = read({"CONCEPT.csv": CONCEPT + more, "CONCEPT_SYNONYM.csv": SYNONYM + "2\t\t1\n"})
    assert all(term.code and term.name for term in table)
    terms = Terms(table)
    for name, code in (("elbow", "456"), ("stent", "77")):
        assert [(c.code, c.score) for c in terms.link(name, Kind.DRUG).codes] == [(code, 1)]
    assert not terms.link("elbow rash", Kind.DRUG, count=3).candidates


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xls", "code\tname\nE53\tB12 deficiency\n"), ("a.csv", "B12 deficiency,E53\n")],
)
def test_delimited_text_is_not_taken_for_a_published_format(read, name, text):
    (terms,) = read({name: text})
    assert rows(terms) == [("local", "E53", "B12 deficiency")]


@pytest.mark.parametrize("name", ["Odd\telbow", "Odd\nelbow"])
def test_omop_as_a_spreadsheet_quotes_it(read, name):
    (terms,) = read({"CONCEPT.csv": CONCEPT.replace('"Funny" elbow', f'"{name}"')})
    assert rows(terms) == [("SNOMED", "00123", name), ("SNOMED", "456", "Elbow")]


def test_each_table_serves_its_own_kinds_and_gives_its_own_code(read):
    files = {"a.dat": "J98.900 lung itch\n", "b.dat": "33.9900 lung itch\n", "c.xml": ICD10CM}
    terms = Terms(*read(files))
    found = [terms.link("lung itch", kind).codes for kind in (Kind.DISEASE, Kind.PROCEDURE)]
    assert [[code.system for code in codes] for codes in found] == [
        ["ICD-10", "ICD-10-CM", "ICD-10-CM"],
        ["ICD-9-CM-3"],
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xml", "<ICD10CM.tabular>", "not well-formed"),
        ("a.xml", "<ClaML/>", "not the tabular list"),
        ("a.obo", "", "no row with both"),
        ("RXNREL.RRF", "1|2|3|\n", "no row of RxNorm"),
        ("a.json", '{"a": 1}', "not a JSON array"),
        ("a.xlsx", "text", "not an Excel workbook"),
        ("CONCEPT_SYNONYM.csv", SYNONYM, "also name OMOP's CONCEPT"),
        ("CONCEPT.csv", CONCEPT + "4\tCut", "fewer cells"),
    ],
)
def test_another_file_is_refused_with_its_cause(read, name, text, cause):
    with pytest.raises(MnerError, match=cause):
        read({name: text})


@pytest.mark.parametrize(
    ("system", "uri"),
    [
        ("ICD-10", "http://hl7.org/fhir/sid/icd-10"),
        ("ICD10CM", "http://hl7.org/fhir/sid/icd-10-cm"),
        ("ICD-9-CM-3", "http://hl7.org/fhir/sid/icd-9-cm"),
        ("snomed", "http://snomed.info/sct"),
        ("urn:oid:1.2.3", "urn:oid:1.2.3"),
        ("local", None),
        ("", None),
    ],
)
def test_a_system_has_its_uri_however_it_is_spelt(system, uri):
    assert system_uri(system) == uri


@pytest.mark.parametrize("name", ["en/symp.obo", "en/ingredient.tsv", "zh/ICD9CM3国临版v3.0.dat"])
def test_a_published_table_is_read_with_its_system(corpora, name):
    (terms,) = read_tables([corpora / "code-tables" / name])
    assert len(terms) > 1000
    assert all(system_uri(system) for system in {term.system for term in terms})
