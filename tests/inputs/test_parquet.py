from datetime import date, datetime
from decimal import Decimal

import pytest

pyarrow = pytest.importorskip("pyarrow", reason="needs pyarrow")
from pyarrow import parquet  # noqa: E402

from mner.inputs.paths import read_records  # noqa: E402
from mner.records import Record  # noqa: E402


@pytest.fixture
def read(tmp_path):
    def records(**columns):
        parquet.write_table(pyarrow.table(columns), tmp_path / "part.parquet")
        return list(read_records([tmp_path / "part.parquet"], "utf-8"))

    return records


@pytest.mark.parametrize("ids", [["7"], [7], [7.0], [Decimal(7)]])
@pytest.mark.parametrize(
    "texts", [["头痛"], ["头痛".encode()], pyarrow.array(["头痛"]).dictionary_encode()]
)
def test_parquet_reads_the_same_whatever_wrote_it(read, ids, texts):
    assert read(ID=ids, Text=texts, patient_id=["p"], ward=[[1]]) == [Record("7", "头痛", "p")]


def test_a_bad_row_spoils_only_itself(read):
    broken = pyarrow.array([b"\xff", None, b"fine"]).view(pyarrow.string())
    undecodable, missing, fine = read(id=["a", "b", "c"], text=broken)
    assert undecodable.text == "\udcff"  # which the extractor refuses
    assert "part.parquet:2" in missing.error.message
    assert fine == Record("c", "fine")


def test_a_file_that_cannot_be_used_becomes_one_error(read, tmp_path):
    assert "column named text" in read(note=["头痛"])[0].error.message
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "part.parquet").read_bytes()[:-9])
    (record,) = read_records([tmp_path / "cut.parquet"], "utf-8")
    assert "damaged" in record.error.message


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ([date(2024, 3, 5)], "2024-03-05"),
        (["2024/3/5"], "2024-03-05"),
        ([20240305], "2024-03-05"),
        (pyarrow.array([datetime(2024, 3, 5, 14, 7)], "timestamp[ns]"), "2024-03-05T14:07:00"),
        (
            pyarrow.array([1709618820], pyarrow.timestamp("s", "+08:00")),
            "2024-03-05T14:07:00+08:00",
        ),
    ],
)
def test_dates_of_any_type(read, dates, expected):
    assert read(id=["7"], text=["头痛"], Date=dates) == [Record("7", "头痛", date=expected)]


@pytest.mark.parametrize(
    "metadata",
    [
        ['{"ward": "7"}'],
        [{"ward": "7", "bed": None}],
        pyarrow.array([[("ward", "7")]], pyarrow.map_(pyarrow.string(), pyarrow.string())),
    ],
)
def test_metadata_of_any_type(read, metadata):
    assert read(id=["7"], text=["头痛"], metadata=metadata)[0].metadata == {"ward": "7"}


def test_a_date_or_metadata_that_python_cannot_hold_costs_no_record(read, caplog):
    dates = pyarrow.array([2**31 - 1, 19787], pyarrow.date32())
    wards = pyarrow.array([b"\xff", b"7"]).view(pyarrow.string())
    metadata = pyarrow.StructArray.from_arrays([wards], ["ward"])
    assert read(id=["a", "b"], text=["", ""], date=dates, metadata=metadata) == [
        Record("a", ""),
        Record("b", "", date="2024-03-05", metadata={"ward": "7"}),
    ]
    assert len(caplog.messages) == 2


def test_an_id_that_is_a_decimal_has_no_places(read):
    ids = pyarrow.array([12, 0]).cast(pyarrow.decimal128(38, 10))
    assert read(id=ids, text=["a", "b"]) == [Record("12", "a"), Record("0", "b")]
