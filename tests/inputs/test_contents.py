"""A file is read, or refused by name, whatever it is called."""

import bz2
import gzip
import io
import lzma
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlwt.CompoundDoc import XlsDoc

from mner import MnerError, Record
from mner.files import read_toml
from mner.inputs.paths import EmptyPipeError, read_records
from mner.tables import read_table
from tests.inputs.conftest import refusal
from tests.inputs.test_columns import as_xlsx


def archive(part):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        zipped.writestr(part, "a")
    return file.getvalue()


def compound_file(stream):
    """Makes an old Office file, by renaming the one stream of an empty workbook."""
    XlsDoc().save(file := io.BytesIO(), b"\0" * 4096)
    content, name = file.getvalue(), f"{stream}\0".encode("utf-16-le")
    start = content.index("Workbook".encode("utf-16-le"))
    entry = name.ljust(64, b"\0") + len(name).to_bytes(2, "little")
    return content[:start] + entry + content[start + 66 :]


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE notes (text)")
    return connection.serialize()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (rb"{\rtf1\ansi Denies fever.}", "RTF"),
        (b"\x89PNG\r\n\x1a\n", "a picture"),
        (b"\xff\xd8\xff\xe0", "a picture"),
        (bytes(128) + b"DICM\2\0", "DICOM"),
        (b"MSH|^~\\&|LAB\rOBX|1|TX|||Denies fever.", "HL7"),
        (b"From: a\r\nMIME-Version: 1.0\r\n\r\nDenies fever.", "MHTML"),
        (bz2.compress(b"a"), "bzip2"),
        (lzma.compress(b"a"), "xz"),
        (gzip.compress(gzip.compress(b"a")), "gzip inside gzip"),
        (archive("a.txt"), "a ZIP archive"),
        (archive("content.xml"), "OpenDocument"),
        (compound_file("WordDocument"), "old Word file"),
        (compound_file("EncryptedPackage"), "encrypted"),
        (database(), "sqlite:///"),
        (bytes(range(1, 128)), "not text"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.parametrize("name", ["a.txt", "a.xlsx", "a"])
def test_another_format_is_refused_by_name(read, name, content, kind):
    assert kind in refusal(read(name, content, "latin-1"))


@pytest.mark.parametrize(
    "text",
    [
        "BMI 31, denies fever.",
        "<主诉>咳嗽3天",
        "[Progress note] Denies fever.",
        "{name} denies fever.",
        "Reminded by phone, text, and letter about the visit on Monday.\nDenies fever.",
        "Text\nDenies fever.",
        "Denies fever, cough\nReports pain in the left knee since a fall, which is improving.",
        "\x1b[1mDenies fever.\x1b[0m\f",
    ],
)
def test_real_text_is_read_whatever_its_suffix(read, caplog, text):
    assert read("a.note", text) == [Record("a.note", text)]
    assert not caplog.text


def piped(content, encoding="utf-8"):
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    try:
        return list(read_records([Path(f"/dev/fd/{reading}")], encoding))
    finally:
        os.close(reading)


@pytest.mark.parametrize(
    "content",
    [
        b'[{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]',
        b'[\n  {\n"id": 1, "text": "a"},\n{"id": 2, "text": "b"}]',
        b'{"id": 1, "text": "a"}\n{"id": 2, "text": "b"}',
        b"Notes\n\nid\ttext\n1\ta\n2\tb\n",
        b'<all><r id="1" text="a"/><r id="2" text="b"/></all>',
        as_xlsx([["id", "text"], [1, "a"], [2, "b"]]),
    ],
    ids=["array", "indented", "lines", "table", "xml", "workbook"],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_records_are_found_without_a_suffix(read, content, pack):
    expected = [Record("1", "a"), Record("2", "b")]
    assert piped(pack(content)) == read("a.txt", pack(content), "latin-1") == expected


@pytest.mark.parametrize("table", ["编号,内容\n1,头痛\n", "r1\t咳嗽\nr2\t头痛\n"])
def test_a_piped_table_with_other_headings_or_none_is_pointed_out(caplog, table):
    piped(table.encode())
    assert "looks like a table" in caplog.text


@pytest.mark.parametrize("content", [b"", b"\n \n", gzip.compress(b"", mtime=0)])
def test_an_empty_pipe_stops_the_job(content):
    with pytest.raises(EmptyPipeError):
        piped(content)


def test_gzip_that_is_cut_short_keeps_its_whole_rows_and_says_so(read):
    rows = "id,text\n" + "".join(f"{number},{number**3}.\n" for number in range(9000))
    *kept, error = read("a.csv.gz", gzip.compress(rows.encode())[:-2000])
    assert kept == [Record(str(number), f"{number**3}.") for number in range(len(kept))]
    assert len(kept) > 8000
    assert "cut short" in error.error.message


def test_gzip_that_swells_is_refused(read):
    swelling = gzip.compress(b"{}\n" * 400_000) * 2000
    assert "500 times its size" in refusal(read("a.jsonl.gz", swelling))


@given(st.sampled_from(["txt", "csv", "json", "xml", "html", "xls", "docx"]), st.data())
def test_no_bytes_raise(read, suffix, data):
    pieces = [b"PK\3\4", b"\x1f\x8b", b"<a>", b"</a>", b"<table>", b"text", b",", b'"', b"\n", b"{"]
    content = b"".join(data.draw(st.lists(st.sampled_from(pieces) | st.binary(max_size=3))))
    assert all(isinstance(each, Record) for each in read(f"a.{suffix}", content))


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "gbk"])
def test_a_cue_file_is_utf8_or_else_in_the_named_encoding(tmp_path, saved_as):
    (tmp_path / "a").write_text('before = ["查毋"]', saved_as)
    assert read_toml(tmp_path / "a", "gb18030") == {"before": ["查毋"]}


def test_a_deeply_nested_cue_file_is_one_line(tmp_path):
    (tmp_path / "a").write_text("a = " + "[" * 5000 + "]" * 5000)
    with pytest.raises(MnerError, match="nested too deeply"):
        read_toml(tmp_path / "a")


@pytest.mark.parametrize("name", ["肺炎", "高血压"])  # as GBK, one decodes and the other does not
def test_a_utf8_table_beside_gbk_notes_names_its_own_option(tmp_path, name):
    (tmp_path / "a").write_text(f"J18,{name}\n", "utf-8")
    with pytest.raises(MnerError, match="--table-encoding utf-8"):
        read_table(tmp_path / "a", "gb18030")


def test_utf8_notes_under_another_encoding_are_pointed_out(read, caplog):
    read("a.txt", "咳嗽发热", "gb18030")
    assert "seems to be UTF-8" in caplog.text
