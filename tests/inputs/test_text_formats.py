import csv
import datetime
import io
import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import Entity, ErrorCode, MnerError, Record
from mner.inputs.paths import find_files, read_records
from tests.inputs.conftest import summary

CLEAN = [Record("1", "咳嗽,发热"), Record("2", "头痛")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,"咳嗽,发热"\n2,头痛\n'),
        ("a.CSV", '\ufeffID,Text\r\n1,"咳嗽,发热"\r\n\r\n,\r\n2,头痛'),
        ("a.csv", "sep=;\r出院记录;;\r;;\rward; id ;text\r东;1;咳嗽,发热\r西;2;头痛;;\r"),
        ("a.json", '[{"id": 1, "text": "咳嗽,发热"}, {"ID": "2", "Text": "头痛"}]'),
        ("a.json", '\r\n{\r\n"id": 1,\r\n"text": "咳嗽,发热"}\r\n{"id": 2, "text": "头痛"}'),
        ("a.json", '{"id": 1, "text": "咳嗽,发热"}\n{"id": 2, "text": "头痛"}'),
        ("a.tsv", "text\tid\n咳嗽,发热\t1\n头痛\t2\n"),
        ("a.csv", 'id, text\n1, "咳嗽,发热"\n2, 头痛\n'),
        ("a.jsonl", '\ufeff{"id": 1, "text": "咳嗽,发热"}\r\n\r\n{"ID": "2", "Text": "头痛"}'),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert read(name, content) == CLEAN


@given(st.lists(st.text(' ,;\t"\r\n\u2028咳a')), st.sampled_from(",;\t|"))
def test_any_text_survives_a_csv_writer(read, texts, delimiter):
    file = io.StringIO(newline="")
    csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    records = read("a.csv", file.getvalue())
    assert records == [Record(str(number), text) for number, text in enumerate(texts)]


def test_a_text_file_is_one_record_with_its_line_ends(read):
    assert read("note.txt", "\ufeff诊断：\r\n肺炎\r\n") == [
        Record("note.txt", "诊断：\r\n肺炎\r\n")
    ]


def test_a_text_file_over_the_limit_is_refused_and_not_cut(read):
    assert len(read("a.txt", "肺\n" * 500_000)[0].text) == 1_000_000
    assert read("a.txt", "肺\n" * 500_000 + "炎")[0].error.code == ErrorCode.RECORD_TOO_LARGE


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('9,"机密', "not closed"),
        ('9,"机"密', "text follows its quote"),
        ("9,机密,其余", "more cells"),
        ("机密,其余,再有", "more cells"),
        ("机密", "too few cells"),
        ("9,\udcff机密", "--encoding"),
    ],
)
def test_a_bad_row_costs_only_itself(read, row, cause):
    content = f'id,text\n1,"咳嗽,发热"\n{row}\n2,头痛\n'.encode(errors="surrogateescape")
    first, bad, last = read("a.csv", content)
    assert [first, last] == CLEAN
    assert bad.error.message.startswith("a.csv:3: ")
    assert cause in bad.error.message
    assert "机" not in bad.id + bad.error.message


@pytest.mark.parametrize(
    "line", ['{"text": "机密', '["机密"]', '{"text": 7}', '{"id": [], "text": ""}', "[" * 100_000]
)
def test_a_bad_line_costs_only_itself(read, line):
    first, last = (json.dumps({"id": each.id, "text": each.text}) for each in CLEAN)
    records = read("a.jsonl", f"{first}\n{line}\n{last}\n")
    assert records[::2] == CLEAN
    assert records[1].error.message.startswith("a.jsonl:2: ")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "咳嗽"),
        ("a.csv", "id,text\n2,咳嗽\n"),
        ("a.jsonl", '{"text": "咳嗽"}\n'),
        ("a.json", '[{"text": "咳嗽"}]'),
    ],
)
def test_another_encoding_must_be_named(read, name, content, encoding):
    assert all("--encoding" in message for message in summary(read(name, content.encode(encoding))))
    assert [each.text for each in read(name, content.encode(encoding), encoding)] == ["咳嗽"]


def test_an_array_keeps_what_stands_before_its_syntax_error(read):
    first, odd, cut = read("a.json", '[{"text": "头痛"}, 7,\n{"text": "机密')
    assert first == Record("a.json:1", "头痛")
    assert odd.error.message.startswith("a.json:1 (document 2): not a JSON object")
    assert cut.error.message.startswith("a.json:2: not valid JSON")
    assert "机" not in cut.error.message


def test_a_workbook_is_not_taken_for_another_encoding(read):
    assert "is damaged" in read("a.XLSX", b"PK\3\4\x14\0\xff")[0].error.message


def test_a_table_without_an_id_column_says_so(read, caplog):
    assert read("a.csv", "note_id,text\n7,头痛\n") == [Record("a.csv:2", "头痛")]
    assert "no column named id" in caplog.text


def test_a_folder_is_read_in_order_and_says_what_it_skips(tmp_path, caplog):
    for name in ("b.txt", "a/c.TXT", "old.doc", ".git/d.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files([tmp_path]) == [tmp_path / "a/c.TXT", tmp_path / "b.txt"]
    assert "skipping 1 files (.doc)" in caplog.text
    with pytest.raises(MnerError, match="does not exist"):
        find_files([tmp_path, tmp_path / "absent"])


def test_a_linked_folder_is_read_and_a_loop_only_once(tmp_path, caplog):
    for name in ("notes/a.txt", "elsewhere/b.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    notes = tmp_path / "notes"
    (notes / "link").symlink_to(tmp_path / "elsewhere")
    (notes / "loop").symlink_to(notes)
    assert find_files([notes]) == [notes / "a.txt", notes / "link/b.txt"]
    assert "loop: skipping" in caplog.text


def test_a_pipe_with_a_path_is_told_by_its_first_line():
    reading, writing = os.pipe()
    os.write(writing, "id,text\n2,头痛\n".encode())
    os.close(writing)
    assert list(read_records([Path(f"/dev/fd/{reading}")], "utf-8")) == CLEAN[1:]
    os.close(reading)


@pytest.mark.parametrize(
    "broken",
    [
        '9,"开头\n机密,其余\n他说"好"了"',
        '9,"他说"好"\n机密\n\n机密,其余\n机密,完"',
        '9,"start\nsecret,more\n2 secret doses,more',
        '9,"start\n7,row\nsecret,more\n"end',
    ],
)
def test_the_rest_of_a_wrongly_quoted_cell_becomes_no_record(read, broken):
    records = read("a.csv", f'id,text\n1,"咳嗽,发热"\n{broken}\n2,头痛\n')
    assert [records[0], records[-1]] == CLEAN
    assert not [each for each in records if "机密" in repr(each) or "secret" in repr(each)]


def test_ids_that_look_like_text_survive_wrong_quotes_if_the_others_do_too(read):
    records = read("a.csv", 'id,text\n张 三,"咳嗽\n李 四,头痛\n')
    assert records[1:] == [Record("李 四", "头痛")]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_is_dropped_in_any_encoding(read, encoding):
    for mark in ("\ufeff", ""):
        assert read("a.txt", f"{mark}咳嗽".encode(encoding), encoding) == [Record("a.txt", "咳嗽")]


def test_ids_as_pandas_writes_them(read):
    rows = '{"id": 3.0, "patient_id": 7.0, "text": ""}\n{"id": 4, "patient_id": NaN, "text": ""}'
    assert read("a.jsonl", rows) == [Record("3", "", "7"), Record("4", "")]
    rows = "id,Patient ID,text\n3.0,7.0,\n4.10,,"
    assert read("a.csv", rows) == [Record("3", "", "7"), Record("4.10", "")]


@pytest.mark.parametrize("value", ["1.5", "true", "1.1010519491231002e17"])
def test_a_bad_patient_id_is_named_and_the_id_kept(read, value):
    (bad,) = read("a.jsonl", f'{{"id": "r", "patient_id": {value}, "text": ""}}')
    assert bad.id == "r"
    assert '"patient_id" must be' in bad.error.message


@pytest.mark.parametrize("rest", [', "text": 42', ""])
def test_a_refused_row_keeps_its_patient(read, rest):
    (bad,) = read("a.jsonl", f'{{"id": "r", "patient_id": "p"{rest}}}')
    assert (bad.id, bad.patient_id, bad.error.code) == ("r", "p", ErrorCode.INVALID_RECORD)


def test_entities_are_read_only_on_request(read):
    row = '{"id": "r", "text": "头痛", "entities": [{"start": 0, "end": 2.0, "label": "x"}]}'
    assert read("a.jsonl", row) == [Record("r", "头痛")]
    assert read("a.jsonl", row, own_entities=True)[0].entities == [Entity(0, 2, "", "x")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"text": "头痛"}', 'no list of "entities"'),
        ("a.jsonl", '{"text": "头痛", "entities": [[0, 2]]}', "entities[0] needs"),
        ("a.txt", "头痛", "needs JSON Lines"),
    ],
)
def test_a_record_without_the_requested_entities_is_refused(read, name, content, cause):
    assert cause in read(name, content, own_entities=True)[0].error.message


def with_cell(heading, cell):
    file = io.StringIO(newline="")
    csv.writer(file).writerows([("id", "text", heading), ("1", "头痛", cell)])
    return file.getvalue()


@pytest.mark.parametrize(
    ("written", "date"),
    [
        *(
            (written, "2024-03-05")
            for written in [
                *(
                    "2024-03-05",
                    " 2024/3/5 ",
                    "2024.03.05",
                    "2024年3月5日",
                    "２０２４年０３月０５号",
                ),
                *("20240305", 20240305, 20240305.0, "2024-03-05 00:00:00.000", "2024/3/5 0:00"),
                *("5 March 2024", "Mar. 5th, 2024", "05-MAR-2024", "05MAR2024"),
            ]
        ),
        *(
            (written, "2024-03-05T14:07:00")
            for written in [
                *("2024-03-05T14:07:00.123456", "2024/3/5 14:07", "2024/3/5 2:07:00 PM"),
                *("2024年3月5日14时7分", "2024年3月5日 下午2:07", "202403051407", 20240305140700),
            ]
        ),
        ("2024-03-05 12:10 am", "2024-03-05T00:10:00"),
        ("2024-03-05 14:07:09+08", "2024-03-05T14:07:09+08:00"),
        ("2024-03-05T00:00:00Z", "2024-03-05T00:00:00+00:00"),
        ("25/03/2024", "2024-03-25"),
        ("3/25/2024", "2024-03-25"),
        ("03.03.2024", "2024-03-03"),
        ("2024年3月", "2024-03"),
        (2024, "2024"),
        *((missing, "") for missing in ["", None, "NULL", "\\N", float("nan")]),
    ],
)
def test_a_date_becomes_iso_8601(read, caplog, written, date):
    row = json.dumps({"id": "1", "text": "头痛", "Date": written})
    expected = [Record("1", "头痛", date=date)]
    assert read("a.jsonl", row) == read("a.csv", with_cell("DATE", written)) == expected
    assert not caplog.text


@given(
    st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(["%Y/%-m/%-d %-H:%M:%S", "%Y%m%d%H%M%S", "%d %b %Y %I:%M:%S %p", "%FT%T.%f"]),
)
def test_what_strftime_writes_is_read_back(read, moment, spelling):
    (record,) = read("a.csv", with_cell("date", moment.strftime(spelling)))
    assert datetime.datetime.fromisoformat(record.date) == moment.replace(microsecond=0)


@pytest.mark.parametrize(
    "written",
    [
        *("03/04/2024", "24/3/5", "05-MAR-24", "2024-02-30", "2024-03-05 25:00", "0000-00-00"),
        *("2024-03-05至2024-03-09", "2024-03-051", "202403", "2024.1", 45356, 1801011200123),
        *("机密", True, ["2024-03-05"], "2024-03-05\ud800"),
    ],
)
def test_an_unclear_date_is_never_guessed_and_costs_no_record(read, caplog, written):
    row = json.dumps({"id": "1", "text": "头痛", "date": written})
    assert read("a.jsonl", row) == [Record("1", "头痛")]
    assert "in 1 record, at a.jsonl:1: the date is left out" in caplog.text


def test_one_warning_counts_the_rows_of_every_file_and_quotes_none(tmp_path, caplog):
    for name in ("a.csv", "b.csv"):
        rows = "id,text,date,metadata\n1,头痛,,\n" + "2,头痛,机密,机密\n" * 600
        (tmp_path / name).write_text(rows, "utf-8")
    assert len(list(read_records(find_files([tmp_path]), "utf-8"))) == 1202
    dates, metadata = caplog.messages
    assert dates.startswith(f"in 1,200 records, first at {tmp_path}/a.csv:3: the date")
    assert metadata.startswith(f"in 1,200 records, first at {tmp_path}/a.csv:3: metadata")
    assert "机密" not in caplog.text


@pytest.mark.parametrize(
    ("written", "kept", "warns"),
    [
        ({"病区": "七", "bed": "", "absent": None}, {"病区": "七", "bed": ""}, False),
        ({"ward": "7", "beds": [1], "age": 70, "x": "\ud800"}, {"ward": "7"}, True),
        (["ward"], {}, True),
        (None, {}, False),
    ],
)
def test_metadata_is_an_object_of_strings(read, caplog, written, kept, warns):
    row = json.dumps({"id": "1", "text": "头痛", "metadata": written})
    table = with_cell("Metadata", json.dumps(written))
    assert read("a.jsonl", row) == read("a.csv", table) == [Record("1", "头痛", metadata=kept)]
    assert len(caplog.messages) == 2 * warns


def test_two_date_columns_cost_no_record(read, caplog):
    assert read("a.csv", "id,DATE,text,Date\n2,2024-01-02,头痛,2024-01-09") == CLEAN[1:]
    assert "several columns named date" in caplog.text


def test_parquet_without_pyarrow_names_the_package(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in read("a.parquet", b"PAR1")[0].error.message


def test_a_folder_that_spark_wrote(tmp_path, caplog):
    for name in ("b.parquet", "a.parquet", "_SUCCESS", ".a.parquet.crc"):
        (tmp_path / name).touch()
    assert [file.name for file in find_files([tmp_path])] == ["a.parquet", "b.parquet"]
    assert not caplog.text


@pytest.mark.parametrize(("prefer_parquet", "name"), [(False, "a.csv"), (True, "a.parquet")])
def test_a_table_and_its_parquet_copy_are_not_both_read(tmp_path, caplog, prefer_parquet, name):
    (tmp_path / "a.csv").touch()
    (tmp_path / "a.parquet").touch()
    assert find_files([tmp_path], prefer_parquet=prefer_parquet) == [tmp_path / name]
    assert "skipping 1" in caplog.text


def test_a_json_array_past_its_limit_is_refused(read, monkeypatch):
    content = '[{"text": "a"},\n{"text": "b"}]'
    monkeypatch.setattr("mner.inputs.json_objects._MAX_HELD_CHARACTERS", len(content))
    assert len(read("a.json", content)) == 2
    (refused,) = read("a.json", content + " ")
    assert "save it as JSON Lines" in refused.error.message


@pytest.mark.parametrize("tried", ["utf-8", "gb18030"])
def test_the_advice_on_encodings_leads_to_utf16(read, tried):
    (refused,) = read("a.csv", "id,text\n1,咳嗽\n".encode("utf-16"), tried)
    assert refused.error.message.endswith("or utf-16")


@pytest.mark.parametrize(
    "written", ["2024年3月5日 星期二", "2024/3/5（周二）", "Tuesday, March 5, 2024"]
)
def test_a_date_may_have_its_weekday(read, written):
    assert read("a.csv", f'id,date,text\n1,"{written}",a\n')[0].date == "2024-03-05"
