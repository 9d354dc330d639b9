import datetime
import io
import re
import zipfile

import openpyxl
import pytest
import xlwt

from mner import Record
from mner.tables import read_sheets
from tests.inputs.conftest import refusal


def save_xlsx(sheets, merges=(), hidden=()):
    """A cell is a value, or a value with its format. Merges are (top, bottom, left, right)."""
    (book := openpyxl.Workbook()).remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row, column, value, number_format in cells_of(rows):
            sheet.cell(row + 1, column + 1, value).number_format = number_format
        for top, bottom, left, right in merges:
            sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(file := io.BytesIO())
    return file.getvalue()


def save_xls(sheets, merges=(), hidden=()):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for row, column, value, number_format in cells_of(rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=number_format))
        for merge in merges:
            sheet.merge(*merge)
    book.save(file := io.BytesIO())
    return file.getvalue()


def cells_of(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def rewrite(archive, part, change):
    with zipfile.ZipFile(io.BytesIO(archive)) as old:
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                new.writestr(name, change(old.read(name)) if name == part else old.read(name))
        return file.getvalue()


@pytest.fixture(params=[save_xlsx, save_xls])
def save(request):
    return request.param


def test_cells_read_as_they_are_shown(save, tmp_path):
    shown = {
        "000123": (123, "000000"),
        "1234567": (1234567, "000000"),
        "ZY0042": (42, '"ZY"0000'),
        "012-3456": (123456, "000\\-0000"),
        "202403150001": 202403150001,
        "1234": (1234, "#,##0"),
        "38.50": (38.5, "0.00_ "),
        "38.55": (38.55, "0.0"),
        "0.3": 0.1 + 0.2,
        "-7": -7.0,
        "55%": (0.55, "0%"),
        "TRUE": True,
        "2024-03-05": (datetime.date(2024, 3, 5), 'yyyy"年"m"月"d"日"'),
        "2024-03-05 14:07:00": (datetime.datetime(2024, 3, 5, 14, 7), "m/d/yy h:mm"),
        "14:07:00": (datetime.time(14, 7), "h:mm"),
    }
    (tmp_path / "a").write_bytes(save({"a": [list(shown.values())]}))
    assert read_sheets(tmp_path / "a") == {"a": [list(shown)]}


def test_an_id_that_excel_has_rounded_is_refused(read, save):
    rows = [["id", "patient_id", "text"], [1, 1.10105194912310e17, "a"], [2, "110105", "b"]]
    rounded, fine = read("a.xls", save({"a": rows}))
    assert (rounded.id, fine) == ("1", Record("2", "b", "110105"))
    assert "lost its last digits" in rounded.error.message


def test_merged_cells_read_as_they_are_shown(read, save, caplog):
    rows = [
        ["出院病历"],
        ["id", "patient_id", "病史", None, "用药"],
        [None, None, "主诉", "既往史"],
        [1, "p", "咳嗽", "哮喘"],
        [2, None, "头痛", None, "甲"],
        [None, None, None, None, "乙"],
        ["制表人：某某"],
    ]
    merges = [(0, 0, 0, 4), (1, 2, 0, 0), (1, 2, 1, 1), (1, 1, 2, 3), (1, 2, 4, 4), (6, 6, 0, 4)]
    merges += [(3, 5, 1, 1), (3, 5, 3, 3), (4, 5, 0, 0), (4, 5, 2, 2)]
    assert read("a.xls", save({"a": rows}, merges), text_columns=("主诉", "既往史")) == [
        Record("1", "主诉：咳嗽\n既往史：哮喘", "p"),
        Record("2", "主诉：头痛\n既往史：哮喘", "p"),
    ]
    assert "a.xls:7: a row that is merged across the columns" in caplog.text


def test_every_visible_sheet_with_the_columns_is_read_unless_one_is_chosen(read, save, caplog):
    sheets = {"说明": [["见后"]], "一月": [["text"], ["a"]], "旧": [["text"], ["b"]], "空": []}
    book = save(sheets | {"二月": [["text"], ["c"]]}, hidden=["旧"])
    assert read("a.xls", book) == [Record("a.xls:一月:2", "a"), Record("a.xls:二月:2", "c")]
    assert "a.xls:说明 is skipped" in caplog.text
    for choice in ("旧", "3"):
        assert read("a.xls", book, sheet=choice) == [Record("a.xls:旧:2", "b")]
    assert "its sheets are 说明, 一月, 旧, 空, 二月" in refusal(read("a.xls", book, sheet="三月"))


def test_a_wrong_dimension_and_a_stray_cell_lose_no_row(read):
    book = save_xlsx({"a": [["id", "text"], [1, "a_x000D_\nb"], [2, "c"]]})
    stray = b'<row r="50000"><c r="XFD50000"><v>1</v></c></row></sheetData>'
    book = rewrite(
        book,
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace(b"A1:B3", b"A1:A1").replace(b"</sheetData>", stray),
    )
    assert read("a.xlsx", book) == [Record("1", "a\r\nb"), Record("2", "c")]


def test_a_formula_without_its_result_is_pointed_out(read, caplog):
    read("a.xlsx", save_xlsx({"a": [["id", "text"], [1, "=A2&A2"]]}))
    assert "formulas with no saved result" in caplog.text


def test_a_damaged_sheet_keeps_the_rows_before_the_damage(read):
    book = save_xlsx({"a": [["id", "text"], [1, "a"], [2, 12345]]})
    book = rewrite(book, "xl/worksheets/sheet1.xml", lambda xml: re.sub(b"12345", b"secret", xml))
    first, damaged = read("a.xlsx", book)
    assert first == Record("1", "a")
    assert damaged.error.message == "a.xlsx is damaged, or is not an Excel workbook"


def test_a_workbook_that_swells_is_refused_unread(read):
    book = rewrite(save_xlsx({"a": []}), "xl/worksheets/sheet1.xml", lambda _: b" " * 33_000_000)
    assert "500 times its size" in refusal(read("a.xlsx", book))


def test_a_row_of_too_many_cells_is_refused_unparsed(read):
    book = rewrite(save_xlsx({"a": []}), "xl/worksheets/sheet1.xml", lambda _: b"<c/>" * 2_100_000)
    assert "2,000,000 tags" in refusal(read("a.xlsx", book))


@pytest.mark.parametrize("built_in", [27, 31, 55, 58])
def test_a_date_in_a_built_in_chinese_format_is_a_date(read, built_in):
    book = save_xlsx(
        {"a": [["id", "date", "text"], [1, (datetime.date(2024, 3, 5), "d-mmm"), "a"]]}
    )
    chinese = b'numFmtId="%d"' % built_in
    book = rewrite(book, "xl/styles.xml", lambda xml: xml.replace(b'numFmtId="16"', chinese))
    assert read("a.xlsx", book) == [Record("1", "a", date="2024-03-05")]


def test_an_id_of_16_digits_that_excel_has_rounded_is_refused(read, save):
    (rounded,) = read("a.xls", save({"a": [["id", "text"], [6222021234567890, "a"]]}))
    assert "lost its last digits" in rounded.error.message


def test_a_second_table_on_a_sheet_has_its_own_order(read, save):
    rows = [["id", "patient_id", "text"], [1, "p", "a"], [], ["text", "id", "patient_id"]]
    records = read("a.xls", save({"a": [*rows, ["b", 2, "q"]]}))
    assert records == [Record("1", "a", "p"), Record("2", "b", "q")]
