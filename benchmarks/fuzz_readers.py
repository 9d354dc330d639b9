"""Fuzzes the readers of records with atheris. No input may raise, crash or hang.

    python -m benchmarks.fuzz_readers TARGET -max_total_time=40

Further arguments go to libFuzzer. An input that fails is saved as `crash-...` or `timeout-...`, and
giving that file as an argument runs it again.
"""

import io
import logging
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["mner.inputs", "mner.tables", "mner.files"]):
    from mner.inputs.dates import parse_date
    from mner.inputs.options import ReadOptions
    from mner.inputs.paths import read_records
    from mner.requests import check_date
    from mner.tables.cells import format_cell

_OPTIONS = [
    ReadOptions(),
    ReadOptions(text_columns=("text", "b"), patient_column="p", other_columns=True),
    ReadOptions(own_entities=True),
]
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_SPREADSHEET = "urn:schemas-microsoft-com:office:spreadsheet"
# Each target starts from these inputs.
_SEEDS = {
    "text": [
        'Title\r\nid,text,b,p,date,metadata\r\n1,"咳嗽,\n""a""",x,="07",2024/3/5,"{""a"":""b""}"\n',
        '{"id": 1, "text": "a", "b": 2.0, "p": null, "entities": [{"start":0,"end":1,"label":""}]}',
        '[{"text": "a", "date": 20240305, "metadata": {"a": "b"}},\n{"text": "b"}]',
        "编号\t内容\n1\t头痛\n",
    ],
    "html": [
        "<html><meta charset=gbk><p style='display:none'>a<li>b<sup>9</sup><input type=radio><pre>",
        "<table><tr><th>id<th>text<th>b<th>p<tr><td rowspan=2>1<td colspan=2>a<br><tr><td>b",
    ],
    "xml": [
        '<a p="1"><r id="1"><text>a<sup>2</sup></text><field name="b"/></r><r text="b"/></a>',
        '<ClinicalDocument><effectiveTime value="20240305"/><section><title>a</title><text><item>b'
        '</item></text><entry><value unit="g" value="1"/><name>a</name></entry></section>'
        "</ClinicalDocument>",
        f'<Workbook xmlns="{_SPREADSHEET}" xmlns:s="{_SPREADSHEET}"><Worksheet><Row s:Index="2">'
        '<Cell s:MergeDown="1" s:Index="2"><Data>text</Data></Cell></Row><Row><Cell '
        's:MergeAcross="1"><Data>a</Data></Cell></Row></Worksheet></Workbook>',
    ],
    "word": [
        f'<d xmlns="{_WORD}" xmlns:w="{_WORD}"><tr><tc><p><r><rPr><rFonts w:ascii="Symbol"/></rPr>'
        '<t>m</t><sym w:font="Symbol" w:char="F06D"/><checkBox><checked/></checkBox></r></p></tc>'
        "</tr></d>",
        "<d><tr><tc>主诉</tc><tc>家族史</tc></tr><tr><tc><t>a</t></tc><tc/></tr></d>",
    ],
    "values": [
        "2024年3月5日 下午2:07",
        "5 Mar 2024 1:02:03 PM+08",
        '"ZY"000\\-0_ ;[Red]0',
        "0.00%",
    ],
}


def _read(content: bytes, path: Path) -> None:
    path.write_bytes(content)
    for options in _OPTIONS:
        for _ in read_records([path], "utf-8", options):
            pass


def _pack_word(xml: bytes) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", xml)
    return packed.getvalue()


def _read_values(content: bytes) -> None:
    text = content.decode(errors="replace")
    assert check_date(parse_date(text) or "") is None
    for number in (0, 42, -7.5, 1e-9, 10**30, float("nan")):
        format_cell(number, text)


def main() -> None:
    if len(sys.argv) < 2 or (target := sys.argv[1]) not in _SEEDS:
        sys.exit(f"name a target: {', '.join(_SEEDS)}")
    logging.disable()
    folder = Path(tempfile.mkdtemp(prefix="mner-fuzz-"))  # libFuzzer exits without cleaning up
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(_SEEDS[target]):
        (corpus / str(number)).write_text(seed, "utf-8")
    targets: dict[str, Callable[[bytes], None]] = {
        "text": lambda content: _read(content, folder / "notes"),
        "html": lambda content: _read(content, folder / "notes.html"),
        "xml": lambda content: _read(content, folder / "notes.xml"),
        "word": lambda content: _read(_pack_word(content), folder / "notes.docx"),
        "values": _read_values,
    }
    given = sys.argv[2:]
    has_input = any(not argument.startswith("-") for argument in given)
    arguments = [sys.argv[0], "-timeout=10", *given, *([] if has_input else [str(corpus)])]
    atheris.Setup(arguments, targets[target])
    atheris.Fuzz()


if __name__ == "__main__":
    main()
