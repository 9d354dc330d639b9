"""Columns are found by name, and mean the same in every kind of table."""

import csv
import gzip
import html
import io
import json

import openpyxl
import pytest
import xlwt

from mner import Record
from tests.inputs.conftest import refusal, summary

ROWS = [
    ["流水号", "病案号", "姓名", "入院日期", "主诉", "家族史"],
    ["007", "0012", "王某", "2024/3/5", "咳嗽,发热", "哮喘"],
    ["202403150001", "0013", "", "", "头痛\n2天", ""],
]
NAMED = {
    "id_column": "流水号",
    "patient_column": "病案号",
    "date_column": "入院日期",
    "text_columns": ("主诉", "家族史"),
    "other_columns": True,
}
EXPECTED = [
    Record("007", "主诉：咳嗽,发热\n家族史：哮喘", "0012", None, "2024-03-05", {"姓名": "王某"}),
    Record("202403150001", "主诉：头痛\n2天", "0013"),
]


def as_objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_csv(rows, delimiter=","):
    csv.writer(file := io.StringIO(newline=""), delimiter=delimiter).writerows(rows)
    return file.getvalue()


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_xls(rows):
    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(rows):
    pyarrow = pytest.importorskip("pyarrow", reason="needs pyarrow")
    from pyarrow import parquet

    objects = [{key: cell or None for key, cell in each.items()} for each in as_objects(rows)]
    parquet.write_table(pyarrow.Table.from_pylist(objects), file := io.BytesIO())
    return file.getvalue()


def as_html(rows):
    cells = [
        "".join(f"<td>{html.escape(c)}</td>" for c in row).replace("\n", "<br>") for row in rows
    ]
    return "<table>\n" + "".join(f"<tr>{each}</tr>\n" for each in cells) + "</table>"


def as_xml(rows):
    fields = ["".join(f"<{k}>{v}</{k}>" for k, v in each.items() if v) for each in as_objects(rows)]
    return "<all>\n" + "".join(f"<row>{each}</row>\n" for each in fields) + "</all>"


def as_spreadsheet_xml(rows):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    cell = '<Cell ss:Index="{}"><Data ss:Type="String">{}</Data></Cell>'
    cells = ["".join(cell.format(*each) for each in enumerate(row, 1) if each[1]) for row in rows]
    table = "".join(f"<Row>{each}</Row>" for each in cells)
    sheet = f'<Worksheet ss:Name="a"><Table>{table}</Table></Worksheet>'
    return f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">{sheet}</Workbook>'


GRIDS = [
    ("a.csv", as_csv),
    ("a.CSV.gz", lambda rows: gzip.compress(as_csv(rows).encode())),
    ("a.txt", lambda rows: as_csv(rows, "\t")),
    ("a.dat", lambda rows: as_csv(rows, "|")),
    ("a.xlsx", as_xlsx),
    ("a.xlsx.gz", lambda rows: gzip.compress(as_xlsx(rows))),
    ("a.csv", as_xlsx),
    ("a.xls", as_xls),
    ("a.xls", as_html),
    ("a.xls", as_spreadsheet_xml),
    ("a.xls", lambda rows: as_csv(rows, "\t")),
    ("a.html", as_html),
]
OTHERS = [
    ("a.parquet", as_parquet),
    ("a.xml", as_xml),
    ("a.json", lambda rows: json.dumps(as_objects(rows))),
    ("a.jsonl", lambda rows: "\n".join(map(json.dumps, as_objects(rows)))),
]


@pytest.mark.parametrize(("name", "save"), [*GRIDS, *OTHERS])
def test_every_format_gives_the_same_records(read, caplog, name, save):
    assert read(name, save(ROWS), **NAMED) == EXPECTED
    assert all("there is no field" in message for message in caplog.messages)


@pytest.mark.parametrize(("name", "save"), GRIDS)
def test_titles_empty_rows_and_a_repeated_header_are_passed_over(read, name, save):
    header, first, second = ROWS
    rows = [
        ["出院病历"],
        [],
        ["科室：内科", "", "制表：甲"],
        header,
        first,
        [""] * 6,
        header,
        second,
    ]
    assert read(name, save(rows), **NAMED) == EXPECTED


@pytest.mark.parametrize(("name", "save"), [*GRIDS, *OTHERS])
def test_a_wrong_name_lists_the_columns_and_no_cell(read, name, save):
    for message in summary(read(name, save(ROWS), text_columns=("现病史",))):
        assert "--text-column" in message
        assert "流水号, 病案号, 姓名, 入院日期, 主诉, 家族史" in message
        assert "王某" not in message


@pytest.mark.parametrize(("name", "save"), [*GRIDS, *OTHERS])
def test_unnamed_columns_are_pointed_out(read, caplog, name, save):
    messages = [each for each in summary(read(name, save(ROWS))) if isinstance(each, str)]
    said = " ".join([*messages, *caplog.messages])
    assert "--text-column" in said
    assert "入院日期, 主诉" in said


@pytest.mark.parametrize(
    "row", ["1,机密", "机密,患者机密，发热。", "a,The secret is a fever. It passed"]
)
def test_a_first_row_that_is_a_record_is_not_listed(read, row):
    message = refusal(read("a.csv", f"{row}\n2,头痛\n"))
    assert "no header row" in message
    assert "机密" not in message
    assert "secret" not in message


def test_a_missing_id_column_is_named(read):
    message = refusal(read("a.csv", as_csv(ROWS), text_columns=("主诉",), id_column="住院号"))
    assert "no column for --id-column 住院号; its columns are 流水号" in message


def test_a_heading_is_found_however_it_is_spaced(read):
    table = as_xlsx([["ＩＤ", "主\n诉 ", "Family_History"], [1, "头痛", "asthma"]])
    (record,) = read("a.xlsx", table, text_columns=("主诉", "family history"))
    assert record == Record("1", "主诉：头痛\nFamily History: asthma")


@pytest.mark.parametrize(
    ("heading", "cell", "options", "text"),
    [
        ("家族史", "哮喘", {}, "家族史：哮喘"),
        ("家族史", "家族史: 哮喘", {}, "家族史: 哮喘"),
        ("家族史", "哮喘", {"lone_heading": False}, "哮喘"),
        ("病历内容", " 哮喘", {}, " 哮喘"),
    ],
)
def test_a_lone_column_gets_its_heading_if_that_names_a_section(read, heading, cell, options, text):
    table = f"id,{heading}\n1,{cell}"
    assert read("a.csv", table, text_columns=(heading,), **options) == [Record("1", text)]


def test_metadata_is_the_named_columns_or_all_the_others(read, caplog):
    table = f"id,text,ward,,ward,scan\n1,头痛,7,x,8,{'a' * 10_001}\n"
    (record,) = read("a.csv", table, other_columns=True)
    assert record.metadata == {"ward": "7", "column 4": "x", "ward 5": "8"}
    assert "over 10,000 characters" in caplog.text
    (record,) = read("a.csv", as_csv(ROWS[:2]), text_columns=("主诉",), metadata_columns=("姓名",))
    assert record.metadata == {"姓名": "王某"}


def test_two_columns_of_one_name_are_refused(read):
    assert "several columns named text" in refusal(read("a.csv", "text,text\na,b"))


def test_ids_that_were_written_for_or_by_excel(read, caplog):
    kept, rounded = read("a.csv", 'id,text\n="007",a\n1.10105E+17,b\n')
    assert (kept.id, rounded.text) == ("007", "b")
    assert "at a.csv:3: the id has lost its last digits" in caplog.text


def test_files_that_were_joined_may_each_have_their_own_order(read):
    content = "id,text\n1,a\n\ufefftext,ward,id\nb,7,2\n"
    assert read("a.csv", content) == [Record("1", "a"), Record("2", "b")]


def test_a_first_row_with_a_sex_in_it_is_not_quoted_as_a_header(read):
    message = refusal(read("a.csv", "张三,男,肺癌\n李四,女,哮喘\n"))
    assert "no header row" in message
    assert "张三" not in message
