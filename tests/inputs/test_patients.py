"""A patient's id joins records, so it is never shared by mistake, and never lost with a row."""

import pytest

from mner import Record


@pytest.mark.parametrize("mark", ["NULL", "\\N", "#N/A", "nan", "-", "不详", "1.10105E+17"])
def test_a_mark_that_many_rows_share_names_no_patient(read, mark, caplog):
    content = f"id,patient_id,text\n1,{mark},a\n2,Nan,b\n"
    assert read("a.csv", content) == [Record("1", "a"), Record("2", "b", "Nan")]
    assert "in 1 record, at a.csv:2" in caplog.text


@pytest.mark.parametrize(
    ("row", "patient_id"),
    [
        (b"2,p2,\xbf\xc8", "p2"),
        (b'2,p2,"cough" noted', "p2"),
        (b"2,p2,cough,fever", "p2"),
        (b"She denies fever, cough, pain", "p1"),  # it goes on with the text above
        (b"Denies fever,B12,folate,pain", ""),
    ],
)
def test_a_refused_row_of_csv_keeps_its_patient_and_invents_none(read, row, patient_id):
    _, refused, last = read("a.csv", b"id,patient_id,text\n1,p1,a\n" + row + b"\n3,p3,c\n")
    assert refused.error
    assert (refused.patient_id, last) == (patient_id, Record("3", "c", "p3"))


def test_a_line_of_json_in_another_encoding_keeps_its_patient(read):
    (refused,) = read("a.jsonl", '{"patient_id": 7, "text": "咳嗽"}'.encode("gbk"))
    assert "is not utf-8" in refused.error.message
    assert refused.patient_id == "7"
