import codecs
import csv
import sys

import duckdb
import openpyxl
import pytest

from mner import MnerError
from mner.records import Attribute
from tests.export.answers import DATED, DETAILED, EMPTY, FULL, REFUSED, answer, export, whole


def filled(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]


def test_a_row_for_each_entity_and_each_refusal(tmp_path):
    path = export("csv", tmp_path / "a.csv", [FULL, EMPTY, REFUSED])
    denied, relative, drug, test, wrapped, refused = filled(path)
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert denied.items() >= {"patient_id": "p1", "certainty": "absent", "cues": "否认"}.items()
    assert relative.items() >= {"experiencer": "other", "code": "J45.9"}.items()
    assert drug.items() >= {"dose": "0.5g", "route": "口服", "number": "0.5", "unit": "g"}.items()
    assert test.items() >= {"low": "4", "high": "6", "unit": "10*9/L"}.items()
    assert wrapped["text"] == "2型糖\n尿病"
    assert refused == {"id": "bad\\ud800", "error": "RECORD_TOO_LARGE: split the record"}


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(1)", " =1", "\t1", "＝1+1"])
def test_no_cell_is_a_formula(tmp_path, formula):
    entities = whole(formula, label=formula)[1].entities
    (row,) = filled(export("csv", tmp_path / "a", [answer(formula, formula, entities, formula)]))
    assert {row[name] for name in ("id", "patient_id", "text", "label")} == {f"'{formula}"}


def test_nor_where_excel_splits_at_semicolons(tmp_path):
    path = export("csv", tmp_path / "a", [whole("a;=1+1;b\n=2+2")])
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=";") for cell in row]
    assert [cell[:5] for cell in cells if "=" in cell] == ["'=1+1", "'=2+2"]


def test_a_negative_number_stays_a_number(tmp_path):
    value = Attribute("value", 0, 2, "-3", value=-3.0)
    (row,) = filled(export("csv", tmp_path / "a", [whole("-3", attributes=(value,))]))
    assert (row["value"], row["number"]) == ("'-3", "-3.0")


def test_the_version_date_and_metadata_come_after_the_older_columns(tmp_path):
    path = export("csv", tmp_path / "a", [DATED])
    assert path.read_text("utf-8").split("\n")[0].count(",error,model_version,date,metadata,")
    assert {tuple(row.values())[-3:] for row in filled(path)} == {
        ("0a1b", "2024-03-05T14:07:00", '{"病区": "七"}')
    }


def test_every_detail_has_a_column(tmp_path):
    expected = [
        {"heading": "出院诊断", "time": "3天前", "time_date": "2024-03-02", "side": "左"}
        | {"site": "肺上叶", "size": "3cm", "number": "3.0", "stage": "IIIA期"}
        | {"candidates": "C34.1 上叶肺癌 | C34.9 肺癌"},
        {"action": "stop", "strength": "200 mg", "number": "400.0", "max_dose": "1.2 g/day"},
        {"value": "130/85mmHg", "systolic": "130.0", "diastolic": "85.0", "unit": "mm[Hg]"},
        {"number": "48.0", "range": "<5", "range_high": "5.0"},
        {"amount": "20支/天", "number": "20.0", "duration": "30年"},
    ]
    rows = filled(export("csv", tmp_path / "a", DETAILED))
    for row, wanted in zip(rows, expected, strict=True):
        assert row.items() >= wanted.items()
    assert not {"code", "comparator", "range_low"} & {name for row in rows for name in row}


def test_excel_and_parquet_hold_the_cells_of_the_csv(tmp_path):
    answers = [DATED, EMPTY, REFUSED, *DETAILED]
    header, *from_excel = openpyxl.load_workbook(
        export("xlsx", tmp_path / "a.xlsx", answers)
    ).active.values
    parquet = duckdb.read_parquet(str(export("parquet", tmp_path / "a.parquet", answers)))
    assert (list(header), from_excel) == (parquet.columns, parquet.fetchall())
    as_text = filled(export("csv", tmp_path / "a.csv", answers))
    for cells, texts in zip(parquet.fetchall(), as_text, strict=True):
        typed = {name: cell for name, cell in zip(header, cells, strict=True) if cell is not None}
        assert typed == {name: type(typed[name])(text) for name, text in texts.items()}
    assert from_excel[0][:5] == ("41", "p1", "model", 3, 6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.parquet", "a.xlsx"]


@pytest.mark.parametrize(("name", "library"), [("xlsx", "xlsxwriter"), ("parquet", "pyarrow")])
def test_a_missing_library_is_named_before_any_work(tmp_path, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(MnerError, match=f"pip install {library}"):
        export(name, tmp_path / "a", [FULL])
    assert not list(tmp_path.iterdir())
