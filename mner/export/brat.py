"""A folder in brat's standoff format, to be corrected by hand and trained on."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from mner.errors import MnerError
from mner.export.json_lines import to_json_line
from mner.export.wording import aspects, details
from mner.export.writers import Writer, encoded
from mner.records import Certainty, Entity, Experiencer, Record, Result, Temporality

# Lists what mner wrote, so that a later run can tell it from somebody's corrections.
_MANIFEST = ".written-by-mner"
_NAME_CHARACTERS = 50  # of up to four bytes each, where most file systems allow 255
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_ASPECTS = (Certainty, Experiencer, Temporality)


class BratFolder(Writer):
    """Replaces an earlier run's files, unless any file in the folder is new or changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._labels: set[str] = set()

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        self._folder.mkdir(exist_ok=True)
        manifest = self._folder / _MANIFEST
        ours = set(manifest.read_bytes().splitlines(keepends=True) if manifest.exists() else ())
        present = [path for path in self._folder.iterdir() if not path.name.startswith(".")]
        for path in present:
            if not path.is_file() or _manifest_line(path.name, path.read_bytes()) not in ours:
                raise MnerError(f"{path} is not as mner wrote it; choose an empty folder")
        for path in present:
            path.unlink()
        manifest.write_bytes(b"")
        return records

    def _write(self, record: Record, result: Result) -> None:
        name = self._free_name(result.id)
        if result.error:  # an empty .ann would teach a model that the text holds nothing
            self._save(f"{name}.error", to_json_line(result))
            return
        self._labels.update(map(_label, result.entities))
        numbered = enumerate(result.entities, start=1)
        self._save(f"{name}.txt", record.text)
        self._save(f"{name}.ann", "".join(line for each in numbered for line in _lines(*each)))

    def finish(self) -> None:
        attributes = [f"{each.__name__}\tArg:<ENTITY>, Value:{'|'.join(each)}" for each in _ASPECTS]
        overlap = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"
        lines = ["[entities]", *sorted(self._labels), "[relations]", overlap, "[events]"]
        self._save("annotation.conf", "\n".join([*lines, "[attributes]", *attributes, ""]))

    def _free_name(self, record_id: str) -> str:
        """No id becomes a name with `~`, so the position after one settles any clash."""
        name = re.sub(r"[^\w-]", "_", record_id.removesuffix(".txt"))[-_NAME_CHARACTERS:] or "_"
        taken = any((self._folder / f"{name}{suffix}").exists() for suffix in (".txt", ".error"))
        clashes = taken or _WINDOWS_DEVICE.fullmatch(name)
        return f"{name}~{self.tally.records + 1}" if clashes else name

    def _save(self, name: str, text: str) -> None:
        """Listed first and then put in place whole, so that a kill leaves nothing unknown."""
        data = encoded(text)
        with (self._folder / _MANIFEST).open("ab") as manifest:
            manifest.write(_manifest_line(name, data))
        partial = self._folder / ".partial"
        partial.write_bytes(data)
        partial.replace(self._folder / name)


def _manifest_line(name: str, data: bytes) -> bytes:
    return encoded(f"{hashlib.sha256(data).hexdigest()[:32]} {name}\n")


def _label(entity: Entity) -> str:
    return "_".join(entity.label.split()) or "_"


def _lines(number: int, entity: Entity) -> Iterator[str]:
    """brat lets no span cross a line, so such an entity is written as fragments."""
    if not (fragments := list(_LINE.finditer(entity.text))):
        return
    ranges = ";".join(f"{entity.start + f.start()} {entity.start + f.end()}" for f in fragments)
    yield f"T{number}\t{_label(entity)} {ranges}\t{' '.join(f[0] for f in fragments)}\n"
    for index, (name, value) in enumerate(aspects(entity.assertion).items()):
        yield f"A{(number - 1) * len(_ASPECTS) + index + 1}\t{name.title()} T{number} {value}\n"
    if note := ", ".join(map(" ".join, details(entity))):
        yield f"#{number}\tAnnotatorNotes T{number}\t{' '.join(note.split())}\n"
