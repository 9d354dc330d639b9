"""Reads brat's standoff format: a `.txt` file, and its annotations in an `.ann` file beside it."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from mner.corpus.documents import Document
from mner.corpus.standoff import AnnotatedText, Annotation, build_document, choose_text
from mner.corpus.units import Unit
from mner.errors import MnerError
from mner.files import read_lines

_RANGE = r"\d{1,9} +\d{1,9}"
_ENTITY = re.compile(rf"T\S*\s+([^\t]+?)[ \t]+({_RANGE}(?: *; *{_RANGE})*)(?:\s(.*))?")
# Relations, events, attributes, normalisations, notes and equivalences.
_NO_ENTITY = re.compile(r"([REAMN]\d\S*|#\S*|\*)(\s|$)")
# brat turns every other character of a type's name into `_`, and reads a line of `-` as a rule.
_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9_-]|^-|_(?=x[0-9A-F]{4})")
_ESCAPE = re.compile(r"_x([0-9A-F]{4,5}|10[0-9A-F]{4})_")


def to_type_name(label: str) -> str:
    """Returns a name that brat accepts, such as `_x75C7__x72B6_` for 症状. Reading reverses it."""
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", label) or "_"


def _to_label(type_name: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), type_name)


def read_brat(text_path: Path, annotations_path: Path, encoding: str, unit: Unit) -> Document:
    annotations = list(_annotations(annotations_path, encoding))
    text = "".join(read_lines(text_path, encoding))
    # Tools disagree on whether offsets count a carriage return or a byte order mark.
    readings = [text, text.replace("\r\n", "\n")]
    if annotations and text_path.read_bytes().startswith(codecs.BOM_UTF8):
        readings = [f"\ufeff{reading}" for reading in readings] + readings
    text = choose_text(readings, annotations, unit)
    return build_document(AnnotatedText(text, annotations, str(annotations_path)), [unit])


def _annotations(path: Path, encoding: str) -> Iterator[Annotation]:
    for number, raw in enumerate(read_lines(path, encoding), start=1):
        line = raw.strip()
        if entity := _ENTITY.fullmatch(line):
            label, ranges, quote = entity.groups()
            bounds = [int(bound) for bound in ranges.replace(";", " ").split()]
            pairs = list(zip(bounds[::2], bounds[1::2], strict=True))
            yield Annotation(pairs, _to_label(label), quote, f"{path}:{number}")
        elif line and not _NO_ENTITY.match(line):
            raise MnerError(
                f"{path}:{number}: not a brat annotation; an entity is T1, a tab, "
                "its label, start and end, a tab and its text"
            )
