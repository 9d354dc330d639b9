"""A broken or huge row costs only itself, and little time or memory."""

import csv
import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import ErrorCode, Record
from mner.inputs import source
from mner.tables import Table, delimited


@pytest.mark.parametrize(
    "rest", ["She denies fever, cough or pain", "Denies,  cough", "否认发热,咳嗽", "no fever,cough"]
)
def test_the_rest_of_an_unquoted_text_becomes_no_record(read, rest):
    first, broken, last = read("a.csv", f"id,text\n1,Seen today\n{rest}\n2,ok\n")
    assert (first.id, broken.id, last.id) == ("1", "a.csv:3", "2")
    assert "quote a text that holds a line break" in broken.error.message


@pytest.mark.parametrize("record_id", ["A", "门诊003", "bed 7", "=1+1", "张三", "<script>"])
def test_an_id_of_a_new_shape_is_still_an_id(read, record_id):
    assert read("a.csv", f"id,text\n1,a\n{record_id},b\n")[1] == Record(record_id, "b")


def split(lines):
    return list(Table(lines).rows(first_line=1, delimiter=",", skip_spaces=False))


def split_by_rescanning(lines):
    """The plain definition: a row that the csv module refuses costs its first line."""
    while lines:
        reader = csv.reader(lines, strict=True)
        try:
            yield next(reader)
            lines = lines[reader.line_num :]
        except csv.Error:
            yield None
            lines = lines[1:]


@given(st.lists(st.sampled_from(['"', '""', ",", "a", "\n", "\r\n", '","']), max_size=60))
def test_rows_are_those_of_the_csv_module(monkeypatch, pieces):
    monkeypatch.setattr(delimited, "_HELD_LINES", 2)
    lines = io.StringIO("".join(pieces), newline="").readlines()
    rows = split(lines)
    assert [None if r.has_wrong_quotes else r.cells for r in rows] == [*split_by_rescanning(lines)]
    assert "".join(row.raw for row in rows) == "".join(lines)


def test_no_line_is_split_more_than_twice(monkeypatch):
    given_lines, reader = [], csv.reader

    def count_lines(lines, *arguments, **options):
        return reader((given_lines.append(line) or line for line in lines), *arguments, **options)

    monkeypatch.setattr(csv, "reader", count_lines)
    rows = split(['7,2","wound noted\n'] * 4000)
    assert [row.has_wrong_quotes for row in rows] == [True] * 4000
    assert len(given_lines) <= 4 * 4000  # each line is given with a closing quote after it


@pytest.fixture
def low_limits(monkeypatch):
    for module in (source, delimited):
        monkeypatch.setattr(module, "MAX_LINE_CHARACTERS", 20_000)
    monkeypatch.setattr(delimited, "_HELD_CHARACTERS", 20_000)


@pytest.mark.parametrize(
    "cell",
    ["x" * 4_000_000, '"' + 'a,""' * 1_000_000 + '\n9,b"', '"' + f"9,{'a' * 98}\n" * 40_000 + '"'],
    ids=["plain", "quoted", "lines"],
)
def test_a_huge_cell_is_its_records_error_and_is_not_held(read, low_limits, cell):
    content = f"id,text\n1,a\n2,{cell}\n3,c\n".encode()
    tracemalloc.start()
    try:
        first, huge, last = read("a.csv", content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [first, last] == [Record("1", "a"), Record("3", "c")]
    assert (huge.id, huge.error.code) == ("2", ErrorCode.RECORD_TOO_LARGE)
    assert peak < len(content) / 4


def test_an_unclosed_quote_far_from_the_end_loses_no_other_row(read, low_limits):
    _, *rest = read("a.csv", 'id,text\n0,"a\n' + "".join(f"{n},b\n" for n in range(1, 9000)))
    assert rest == [Record(str(number), "b") for number in range(1, 9000)]


def test_a_huge_line_of_json_costs_only_itself(read, low_limits):
    huge, last = read("a.jsonl", f'{{"text": "{"a" * 90_000}"}}\r\n{{"text": "b"}}')
    assert (huge.error.code, last) == (ErrorCode.RECORD_TOO_LARGE, Record("a.jsonl:2", "b"))
