from decimal import Decimal
from pathlib import Path

import pytest

pyarrow = pytest.importorskip("pyarrow", reason="needs the ray extra")
from pyarrow import parquet  # noqa: E402

from mner.cluster.inputs import check_rereadable, find_files, read_records  # noqa: E402
from mner.errors import MnerError  # noqa: E402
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


def test_a_folder_that_spark_wrote(tmp_path, caplog):
    for name in ("b.parquet", "a.parquet", "_SUCCESS", ".a.parquet.crc"):
        (tmp_path / name).touch()
    assert [file.name for file in find_files([tmp_path], Path("out"))] == ["a.parquet", "b.parquet"]
    assert not caplog.text


def test_a_pipe_is_refused():
    with pytest.raises(MnerError, match="not a file"):
        check_rereadable([Path("-")])
