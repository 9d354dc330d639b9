"""Tells a file's format from its contents, because a suffix may be missing or wrong.

Each format is named by its usual suffix. One that mner does not read is refused by name.
"""

import csv
import itertools
import re
from collections.abc import Sequence

from mner.errors import MnerError
from mner.extras import import_extra
from mner.files import blame_file, open_archive
from mner.inputs.columns import (
    find_likely_header,
    fold_heading,
    is_header,
    looks_like_header,
    warn_of_table,
)
from mner.inputs.rows import parse_json
from mner.inputs.source import Source
from mner.tables.delimited import DELIMITERS, OPENING_LINES, split_line

_ENCRYPTED = "encrypted; save a copy without its password"
# How a file starts, and what it is. No note starts in any of these ways.
_REFUSED = {
    rb"\{\\rtf": "RTF; save it as .docx",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP": (
        "a picture; run OCR on it first"
    ),
    rb".{128}DICM\x02\0": "DICOM; export its report as text",
    rb"SQLite format 3\0": "a SQLite database; give it as sqlite:///FILE, with --query",
    rb"\x1f\x8b": "gzip inside gzip; unpack it once",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "bzip2, xz or zstd; unpack it, or pipe it in",
    rb"Rar!\x1a|7z\xbc\xaf|.{257}ustar[\0 ]": "an archive; unpack it",
    rb"%!PS": "PostScript; save it as PDF",
    rb"(?:[\w-]+: [^\n]*\n){0,20}?MIME-Version: ": "MHTML or an email; save it as .docx or .html",
    rb"\x0b?(?:MSH|FHS|BHS)\|\^~": "HL7 version 2; export its notes as a table",
    rb"ARROW1|Obj\x01|ORC[\0-\x1f]": "Arrow, Avro or ORC; save it as Parquet",
}
_REFUSED_PATTERNS = {re.compile(start, re.S): kind for start, kind in _REFUSED.items()}
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d")
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19]")

_BEFORE_ROOT = r"\s*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+"
_HTML = re.compile(
    rf"{_BEFORE_ROOT}<(?:(?:!doctype\s+html|html|head|body|meta|style|table|div)[\s>]"
    r"|(?:p|span|font|center)\b[^<>]*>\s*<[a-z])",
    re.I | re.S,
)
_XML = re.compile(rf"\s*<\?xml\s|{_BEFORE_ROOT}<(?:\w+:)?ClinicalDocument[\s>]", re.S)
_ROOT_TAG = re.compile(r"\s*<[A-Za-z][\w:.-]*(?:\s[^<>]*)?>\s*<[^\W\d]")
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*(?:"|$)|\s*\[\s*\]\s*$')
_ID_AND_TEXT = re.compile(rf'"?[A-Za-z_-]{{0,12}}[0-9]{{1,20}}"?[{DELIMITERS}]\S')
_SAMPLE_CHARACTERS = 20_000


def identify_binary(source: Source) -> str | None:
    """Returns the format of a file that is not text. Raises `MnerError` if it is not read."""
    start = source.peek_bytes()
    if _PDF.match(start):
        return ".pdf"
    if start.startswith(b"PAR1\x15"):
        return ".parquet"
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _identify_archive(source)
    if start.startswith(_COMPOUND_FILE):
        return _identify_compound_file(source)
    for pattern, kind in _REFUSED_PATTERNS.items():
        if pattern.match(start):
            raise MnerError(f"{source.name} is {kind}")
    return None


def _identify_archive(source: Source) -> str:
    with (
        source.open_bytes() as binary,
        blame_file(source.name, "an Office file or a ZIP archive"),
        open_archive(binary, source.name) as archive,
    ):
        parts = set(archive.namelist())
    if "xl/workbook.xml" in parts:
        return ".xlsx"
    if parts & {"word/document.xml", "word/document2.xml"}:
        return ".docx"
    kinds = {
        "xl/workbook.bin": "a binary workbook (.xlsb); save it as .xlsx",
        "content.xml": "an OpenDocument file; save it as .xlsx or .docx",
        "ppt/presentation.xml": "a PowerPoint file; save it as PDF",
        "OFD.xml": "an OFD document; save it as PDF",
    }
    kind = next((kinds[part] for part in kinds if part in parts), "a ZIP archive; unpack it")
    raise MnerError(f"{source.name} is {kind}")


def _identify_compound_file(source: Source) -> str:
    """Tells apart the older Office files, and the newer ones when they are encrypted."""
    olefile = import_extra("olefile", needed_for=f"reading {source.name}")
    with source.open_bytes() as binary, blame_file(source.name, "an Office file"):
        streams = {path[0].lower() for path in olefile.OleFileIO(binary).listdir()}
    if streams & {"workbook", "book"}:
        return ".xls"
    if "encryptedpackage" in streams:
        raise MnerError(f"{source.name} is {_ENCRYPTED}")
    kind = "Word file (.doc)" if "worddocument" in streams else "Office file"
    raise MnerError(f"{source.name} is an old {kind}; save it as .docx or .xlsx")


def identify_text(source: Source, *, is_pipe: bool) -> str:
    """Returns the format of a file whose suffix does not settle it.

    A live pipe of JSON or CSV is not waited on beyond its first line.
    """
    start = source.peek_bytes()
    if b"\0" not in "a".encode(source.encoding) and _is_binary(start):
        raise MnerError(f"{source.name} is not text, nor any format that mner reads")
    # Markup is told without being decoded, as it may declare its own encoding.
    head = start.decode(source.encoding, "ignore").lstrip("\ufeff")
    if _HTML.match(head):
        return ".html"
    if _XML.match(head) or _is_wrapped_in_tag(head):
        return ".xml"
    first = source.peek()
    if (is_pipe and first.lstrip().startswith("{")) or _starts_json(source, first):
        return ".json"
    return ".csv" if _is_table(source) else ".txt"


def _is_binary(start: bytes) -> bool:
    """Whether bytes are text in no encoding. UTF-16 is left to the message about encodings."""
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return False
    return len(_CONTROL_BYTES.findall(start)) > max(len(start) / 25, 1)


def _is_wrapped_in_tag(head: str) -> bool:
    """Whether a text starts as XML without a declaration does: with a tag, and a tag inside it."""
    return bool(_ROOT_TAG.match(head)) and ("</" in head or "/>" in head)


def _starts_json(source: Source, first: str) -> bool:
    if not first.lstrip().startswith(("{", "[")):
        return False
    return isinstance(parse_json(first), dict) or bool(_JSON.match("".join(_sample(source))))


def _is_table(source: Source) -> bool:
    """Whether the first lines hold a header. Warns of a table whose columns were not named."""
    for line in itertools.islice(source.peek_lines(), OPENING_LINES):
        for row in split_line(line):
            is_enough = source.options.text_columns or _is_default_header(row.cells)
            if is_enough and is_header(row.cells, source.options):
                return True
    if not (headings := _find_likely_header(source)):
        if _has_rows_with_ids(source):
            problem = "the file is read as one record, but looks like a table with no header"
            source.warnings.count(f"{problem}. If each row is a record, add one", source.name)
        return False
    if not source.options.text_columns:
        warn_of_table(source, headings)
    return bool(source.options.text_columns)


def _is_default_header(cells: list[str]) -> bool:
    """Whether a line with the word "text" is a header, and not a sentence or a title."""
    return len(cells) > 1 and (looks_like_header(cells) or "id" in map(fold_heading, cells))


def _find_likely_header(source: Source) -> Sequence[str] | None:
    lines = _sample(source)
    for delimiter in DELIMITERS:
        header = find_likely_header(csv.reader(lines, delimiter=delimiter))
        if header and not (delimiter == "," and header[1].startswith(" ")):  # that is a sentence
            return header
    return None


def _has_rows_with_ids(source: Source) -> bool:
    """Whether each of the first lines is an id, a delimiter and a text."""
    lines = [line for line in _sample(source) if line.strip()]
    return len(lines) > 1 and all(map(_ID_AND_TEXT.match, lines))


def _sample(source: Source) -> list[str]:
    lines = itertools.islice(source.peek_lines(), OPENING_LINES)
    return [line[:_SAMPLE_CHARACTERS] for line in lines]
