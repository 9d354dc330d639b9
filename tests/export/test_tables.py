"""Excel is read back by calamine and openpyxl, and Parquet by DuckDB. None of them wrote it."""

import datetime
import os
import tracemalloc

import duckdb
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from mner import MnerError
from mner.export import excel, parquet
from mner.export.excel import write_excel
from mner.export.parquet import write_parquet
from mner.export.tables import Table

DAY = datetime.date(2024, 3, 5)
COLUMNS = {"text": str, "count": int, "score": float, "flag": bool, "day": datetime.date}
WRITERS = [lambda path, table: write_excel(path, [table]), write_parquet]


def texts(cells):
    return Table(name="notes", columns={"text": str}, rows=([cell] for cell in cells))


def read_excel(path):
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def read_parquet(path):
    return duckdb.read_parquet(str(path)).fetchall()


def test_cells_keep_their_types(tmp_path):
    rows = [("007", 7, 0.5, False, DAY), ("咳", None, None, None, None)]
    write_parquet(tmp_path / "a", Table(name="t", columns=COLUMNS, rows=rows))
    write_excel(tmp_path / "b", [Table(name="t", columns=COLUMNS, rows=rows), texts([])])
    assert read_parquet(tmp_path / "a") == rows
    assert read_excel(tmp_path / "b") == {
        "t": [list(COLUMNS), list(rows[0]), ["咳", "", "", "", ""]],
        "notes": [["text"]],
    }
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_text_is_never_a_formula_a_link_or_a_number(tmp_path):
    cells = ["=1+1", "{=1}", "http://example.org", "1e5", "110101199003070011", "<r>x</r>"]
    write_excel(tmp_path / "a.xlsx", [texts(cells)])
    _, *found = openpyxl.load_workbook(tmp_path / "a.xlsx")["notes"]["A"]
    assert [(c.value, c.data_type, c.hyperlink) for c in found] == [(c, "s", None) for c in cells]


def test_what_excel_would_round_or_refuse_becomes_text(tmp_path):
    row = ["a", 10**17 + 1, float("inf"), True, datetime.date(1899, 1, 2)]
    write_excel(tmp_path / "a", [Table(name="t", columns=COLUMNS, rows=[row])])
    assert read_excel(tmp_path / "a")["t"][1] == ["a", str(10**17 + 1), "inf", True, "1899-01-02"]


@settings(max_examples=25)
@given(st.lists(st.text(" \t\r\n\0\x1b<&_x0𠀀咳", min_size=1), max_size=5))
def test_any_text_comes_back(tmp_path, cells):
    write_parquet(tmp_path / "a", texts(cells))
    write_excel(tmp_path / "b", [texts(cells)])
    assert [cell for (cell,) in read_parquet(tmp_path / "a")] == cells
    assert [cell for (cell,) in read_excel(tmp_path / "b")["notes"][1:]] == cells


def test_a_lone_surrogate_is_spelt_out(tmp_path):
    write_parquet(tmp_path / "a", texts(["a\ud800", None]))
    write_excel(tmp_path / "b", [texts(["a\ud800"])])
    assert read_parquet(tmp_path / "a") == [("a\\ud800",), (None,)]
    assert read_excel(tmp_path / "b")["notes"][1] == ["a\\ud800"]


@pytest.mark.parametrize(("count", "sheets"), [(3, 1), (4, 2), (7, 3)])
def test_rows_past_a_sheet_go_on_to_the_next(tmp_path, monkeypatch, caplog, count, sheets):
    monkeypatch.setattr(excel, "_MAX_ROWS", 4)
    cells = [f"r{number}" for number in range(count)]
    write_excel(tmp_path / "a", [texts(cells)])
    book = read_excel(tmp_path / "a")
    assert list(book) == ["notes", "notes 2", "notes 3"][:sheets]
    assert all(rows[0] == ["text"] and len(rows) <= 4 for rows in book.values())
    assert [cell for rows in book.values() for (cell,) in rows[1:]] == cells
    assert (f"takes {sheets} sheets" in caplog.text) == (sheets > 1)


@pytest.mark.parametrize("long", ["咳" * 32_768, "𠀀" * 16_384], ids=["basic", "astral"])
def test_a_text_past_a_cell_is_marked_and_kept_whole(tmp_path, caplog, long):
    write_excel(tmp_path / "a", [texts([long[1:], long])])
    book = read_excel(tmp_path / "a")
    _, (fitting,), (cut,) = book["notes"]
    assert fitting == long[1:]
    assert cut.endswith("[whole on the sheet 'long texts']")
    assert {tuple(row[:2]) for row in book["long texts"][1:]} == {("notes", "A3")}
    assert "".join(row[3] for row in book["long texts"][1:]) == long
    assert "too long for a cell: 1;" in caplog.text


def test_too_many_columns_are_refused(tmp_path):
    wide = Table(name="t", columns=dict.fromkeys(map(str, range(16_385)), str), rows=[])
    with pytest.raises(MnerError, match="at most 16,384 columns"):
        write_excel(tmp_path / "a", [wide])


@pytest.mark.parametrize("write", WRITERS)
def test_rows_are_not_held_in_memory(tmp_path, monkeypatch, write):
    monkeypatch.setattr(parquet, "_GROUP_CHARACTERS", 100_000)
    write(tmp_path / "a", texts(["imports the library"]))
    tracemalloc.start()
    write(tmp_path / "a", texts(f"{number:10000}" for number in range(1000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000  # the rows take 10 MB


@pytest.mark.parametrize("write", WRITERS)
def test_a_failure_leaves_the_earlier_file_and_nothing_else(tmp_path, write):
    def fail():
        yield "a"
        raise MnerError("cut short")

    (tmp_path / "a").write_text("earlier")
    with pytest.raises(MnerError, match="cut short"):
        write(tmp_path / "a", texts(fail()))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("write", WRITERS)
def test_a_link_is_followed_and_a_pipe_or_folder_refused(tmp_path, write):
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link", texts(["a"]))
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").stat().st_size
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path):
        with pytest.raises(MnerError, match="is not a file"):
            write(path, texts(["a"]))
