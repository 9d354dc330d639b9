"""The results that go in, and the tables that come out."""

import gzip
import json
import os
import stat
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
import typer

from mner.cli.tabulate import tabulate
from mner.errors import MnerError
from tests.tabulation.studies import fact, line, read, run, value

FEVER = '[fever]\nnames = "fever"\n'
HB = '[hb]\nnames = "Hb"\ntake = "lowest value"\n'
WARD = [
    line(fact("Hb", value(120, "g/L")), fact("fever", "absent"), patient="007", id="=1+1"),
    line(patient="8", id="b"),
    line(fact("Hb", value(95, "g/L")), patient="007", id="c", text="Hb\nwas 95"),
]


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def test_the_evidence_leads_to_the_words_behind_each_cell():
    run(WARD, FEVER + HB)
    assert pick(read(), "patient_id", "records", "fever", "hb") == [
        ("007", "2", "denied", "95.0"),
        ("8", "1", "not mentioned", ""),
    ]
    columns = "variable", "use", "record_id", "start", "end", "text", "value_text", "context"
    assert pick(read("study.evidence.csv"), *columns) == [
        ("fever", "denied", "'=1+1", "0", "5", "fever", "", ""),
        ("hb", "taken", "c", "0", "2", "Hb", "95", "Hb was 95"),
        ("hb", "counted", "'=1+1", "0", "2", "Hb", "120", ""),
    ]


def test_each_record_may_have_a_row():
    run(WARD, f'rows = "record"\n{HB}')
    assert pick(read(), "patient_id", "record_id", "record_date", "hb") == [
        ("007", "'=1+1", "2024-03-05", "120.0"),
        ("8", "b", "2024-03-05", ""),
        ("007", "c", "2024-03-05", "95.0"),
    ]


def test_excel_keeps_text_as_text():
    run(WARD, HB, "study.XLSX")
    book = openpyxl.load_workbook("study.XLSX")
    assert [cell.value for cell in book["patients"][2]][:5] == ["007", 2, 0, 95, "g/L"]
    assert (book["evidence"]["D3"].value, book["evidence"]["D3"].data_type) == ("=1+1", "s")


def test_parquet_has_typed_columns():
    run(WARD, HB, "study.parquet")
    table = pyarrow.parquet.read_table("study.parquet").to_pydict()
    assert (table["patient_id"], table["hb"]) == (["007", "8"], [95.0, None])
    evidence = pyarrow.parquet.read_table("study.evidence.parquet").to_pydict()
    assert evidence["record_id"] == ["c", "=1+1"]


def test_results_of_the_first_release_get_a_row_for_each_record(caplog):
    lines = [json.loads(each) for each in (line(fact("fever"), id="a"), line(id="b"))]
    old = [json.dumps({k: each[k] for k in ("id", "model", "entities")}) + "\n" for each in lines]
    run(old, FEVER + '[final]\nnames = "fever"\nheadings = "Discharge diagnosis"')
    assert pick(read(), "record_id", "fever", "final", "final_note") == [
        ("a", "yes", "unknown", "results lack headings"),
        ("b", "not mentioned", "not mentioned", ""),
    ]
    assert "2 of 2 records have no patient_id" in caplog.text


def test_a_failed_record_with_no_patient_has_its_own_row(caplog):
    run([WARD[1], line(failed=True, patient="", id="lost")], FEVER)
    assert pick(read(), "patient_id", "record_id", "failed_records", "fever") == [
        ("8", "", "0", "not mentioned"),
        ("", "lost", "1", "unknown"),
    ]
    assert "may be missing from any patient's row" in caplog.text


@pytest.mark.parametrize("damage", [WARD[0][:50], "[" * 10**5, '{"id": "a", "entities": [1]}'])
def test_a_damaged_line_costs_only_itself(damage, caplog):
    with pytest.raises(typer.Exit) as stop:
        run(["\ufeff", WARD[0], "\r\n", damage, "\n", WARD[1]], FEVER)
    assert stop.value.exit_code == 3
    assert "characters: 1, first line 3" in caplog.text
    assert pick(read(), "patient_id") == [("007",), ("8",)]


@pytest.mark.parametrize(
    ("lines", "output", "message"),
    [
        ([], "study.csv", "there are no results"),
        (['{"id": "a", "text": "a record"}\n'], "study.csv", "does not hold results"),
        (["id,text\n"] * 30, "study.csv", "does not hold results"),
        (["\0".join(WARD[0])], "study.csv", "name its encoding"),
        (WARD, "study.sav", r"end it in \.csv"),
        (WARD, "missing/study.csv", "no such folder"),
    ],
)
def test_a_refusal_leaves_no_file(lines, output, message):
    with pytest.raises(MnerError, match=message):
        run(lines, FEVER, output)
    assert sorted(os.listdir()) == ["results.jsonl", "variables.toml"]


def test_a_patients_records_may_lie_in_several_files():
    run(WARD[:1], HB)
    Path("more.jsonl.gz").write_bytes(gzip.compress(WARD[2].encode()))
    tabulate([Path("results.jsonl"), Path("more.jsonl.gz")], Path("variables.toml"), Path("2.csv"))
    assert pick(read("2.csv"), "patient_id", "records", "hb") == [("007", "2", "95.0")]


def test_the_output_never_replaces_the_results():
    run(WARD, FEVER)
    with pytest.raises(MnerError, match="would replace"):
        tabulate([Path("study.csv")], Path("variables.toml"), Path("study.csv"))


def test_the_output_is_as_private_as_the_results_and_its_folder_may_have_any_name():
    Path("results.jsonl").touch(mode=0o600)
    (folder := Path("record=1/it's [a]*")).mkdir(parents=True)
    run(WARD, FEVER, folder / "study.csv")
    assert [stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()] == [0o600] * 2
    assert len(read(folder / "study.csv")) == 2


def test_warnings_name_their_variables(caplog):
    other_unit = line(fact("Hb", value(9.5, "g/dL")), patient="8", id="b")
    run([*WARD, other_unit], FEVER + HB + '[cough]\nnames = "cough"\n[drugs]\nlabels = "drugs"')
    assert caplog.messages == [
        "record ids that are repeated: 1; every copy was counted",
        "[fever] matches nothing that counts (denied: 1)",
        "[hb] its column mixes g/L and g/dL; choose one with unit",
        "[cough] matches nothing",
        "[drugs] matches nothing",
        "[drugs] no fact has the label drugs; the results have disease",
    ]


def test_the_results_of_a_broken_run_are_refused():
    Path("results.jsonl.unfinished").touch()
    with pytest.raises(MnerError, match="is unfinished"):
        run(WARD, FEVER)
