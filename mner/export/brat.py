"""Writes a folder in brat's standoff format, to be corrected by hand and trained on.

A folder cannot be appended to like a file, so each record's files are first spooled as a JSON line.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from mner.corpus.brat import to_type_name
from mner.errors import MnerError
from mner.export.facts import assertion_fields, list_details
from mner.export.json_lines import one_line, to_json_line
from mner.export.layouts import Conversion, Layout, Tally, encode
from mner.export.permissions import Permissions
from mner.records import Certainty, Entity, Experiencer, Record, Result, Temporality

# Lists what mner wrote, so that a later run can tell it from somebody's corrections.
_MANIFEST = ".written-by-mner"
_SPOOL = ".spool"
_NAME_CHARACTERS = 50  # of up to four bytes each, and most file systems allow 255 bytes
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_ATTRIBUTES = (Certainty, Experiencer, Temporality)


def _render(record: Record, result: Result, tally: Tally) -> str:
    """Returns a line of the spool: the record's id, its labels, and its files by suffix."""
    if result.error:  # an empty .ann would teach a model that the text holds nothing
        files = {".error": to_json_line(record, result)}
    else:
        annotations = "".join(
            line
            for number, entity in enumerate(result.entities, start=1)
            for line in _annotation_lines(number, entity)
        )
        files = {".txt": record.text, ".ann": annotations}
    labels = sorted({entity.label for entity in result.entities})
    return one_line({"id": result.id, "labels": labels, "files": files})


def _annotation_lines(number: int, entity: Entity) -> Iterator[str]:
    """Yields an entity's lines. One that crosses a line break is in fragments, as brat requires."""
    if not (fragments := list(_LINE.finditer(entity.text))):
        return
    ranges = ";".join(f"{entity.start + f.start()} {entity.start + f.end()}" for f in fragments)
    name = to_type_name(entity.label)
    yield f"T{number}\t{name} {ranges}\t{' '.join(f[0] for f in fragments)}\n"
    first = (number - 1) * len(_ATTRIBUTES) + 1
    for index, (field, value) in enumerate(assertion_fields(entity.assertion).items(), start=first):
        yield f"A{index}\t{field.title()} T{number} {value}\n"
    if note := ", ".join(map(" ".join, list_details(entity))):
        yield f"#{number}\tAnnotatorNotes T{number}\t{' '.join(note.split())}\n"


def _prepare(folder: Path, permissions: Permissions) -> None:
    folder.mkdir(exist_ok=True)
    _list_earlier_files(folder)
    permissions.restrict(folder)


def _convert(spool: Iterator[bytes], folder: Path, permissions: Permissions) -> None:
    # The folder is checked again, because somebody may have made corrections during the run.
    for path in _list_earlier_files(folder):
        path.unlink()
    (folder / _MANIFEST).write_bytes(b"")
    labels: set[str] = set()
    for position, line in enumerate(spool, start=1):
        document = json.loads(line)
        name = _choose_name(folder, document["id"], position)
        labels.update(document["labels"])
        for suffix, text in document["files"].items():
            _save(folder / f"{name}{suffix}", text)
    _save(folder / "annotation.conf", _configuration(labels))
    if any(to_type_name(label) != label for label in labels):
        _save(folder / "visual.conf", _visual_configuration(labels))
    for path in folder.iterdir():  # until now, the folder's own mode has guarded them
        permissions.restrict(path)


def _list_earlier_files(folder: Path) -> list[Path]:
    """Lists an earlier run's files. Raises `MnerError` if any file is new or has been changed."""
    manifest = folder / _MANIFEST
    written = set(manifest.read_bytes().splitlines(keepends=True) if manifest.exists() else ())
    present = [path for path in folder.iterdir() if not path.name.startswith(".")]
    for path in present:
        if not path.is_file() or _manifest_line(path, path.read_bytes()) not in written:
            raise MnerError(f"{path} is not as mner wrote it; choose an empty folder")
    return present


def _choose_name(folder: Path, record_id: str, position: int) -> str:
    """Returns a file name that is free. No id gives a name with `~`, so `~position` always is."""
    name = re.sub(r"[^\w-]", "_", record_id.removesuffix(".txt"))[-_NAME_CHARACTERS:] or "_"
    is_taken = any((folder / f"{name}{suffix}").exists() for suffix in (".txt", ".error"))
    return f"{name}~{position}" if is_taken or _WINDOWS_DEVICE.fullmatch(name) else name


def _save(path: Path, text: str) -> None:
    """Lists a file in the manifest, then renames it into place. A kill leaves no unknown file."""
    data = encode(text)
    with path.with_name(_MANIFEST).open("ab") as manifest:
        manifest.write(_manifest_line(path, data))
    partial = path.with_name(".partial")
    partial.write_bytes(data)
    partial.replace(path)


def _manifest_line(path: Path, data: bytes) -> bytes:
    return encode(f"{hashlib.sha256(data).hexdigest()[:32]} {path.name}\n")


def _configuration(labels: set[str]) -> str:
    attributes = [f"{each.__name__}\tArg:<ENTITY>, Value:{'|'.join(each)}" for each in _ATTRIBUTES]
    overlap = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
    lines = ["[entities]", *sorted(map(to_type_name, labels)), "[relations]", overlap, "[events]"]
    return "\n".join([*lines, "[attributes]", *attributes, ""])


def _visual_configuration(labels: set[str]) -> str:
    """Tells brat to show each type under its label. There `|` and `!` are syntax."""
    lines = ["[labels]"]
    for label in sorted(labels):
        shown = " ".join(label.split()).replace("|", "｜").replace("!", "！")
        lines.append(f"{to_type_name(label)} | {shown}")
    drawing = "SPAN_DEFAULT\tfgColor:black, bgColor:lightgreen, borderColor:darken"
    return "\n".join([*lines, "[drawing]", drawing, ""])


LAYOUT = Layout(
    name="brat",
    render=_render,
    conversion=Conversion(
        locate_spool=lambda folder: folder / _SPOOL, prepare=_prepare, convert=_convert
    ),
)
