"""Reads a corpus from a file or a folder, telling the format from what is there."""

import logging
from pathlib import Path

from mner.corpus import label_studio
from mner.corpus.brat import read_brat
from mner.corpus.columns import is_row, read_columns
from mner.corpus.documents import Document
from mner.corpus.json_shapes import read_json
from mner.corpus.pubtator import PASSAGE, read_pubtator
from mner.corpus.units import Unit
from mner.errors import MnerError
from mner.files import read_lines, visible_files

_log = logging.getLogger(__name__)

# A folder also holds licences and notes, so only there does a name matter.
_SUFFIXES = frozenset(
    ".txt .tsv .conll .iob .bio .bioes .bmes .pubtator .json .jsonl .ndjson".split()  # noqa: SIM905
)
_BRAT_PARTNERS = {".txt": ".ann", ".ann": ".txt"}


def read_corpus(path: Path, encoding: str = "utf-8", unit: Unit | None = None) -> list[Document]:
    """Reads every document in a file or a folder, in any known format.

    Offsets count `unit`, or else what the tool that writes the format counts.
    """
    files = _list_files(path) if path.is_dir() else [path]
    documents = [document for file in files for document in _read_file(file, encoding, unit)]
    if not documents:
        raise MnerError(f"{path} holds no documents")
    return documents


def read_gold(path: Path, encoding: str = "utf-8", unit: Unit | None = None) -> list[Document]:
    """Reads the documents to learn from or to score against: those that somebody annotated."""
    documents = [each for each in read_corpus(path, encoding, unit) if each.is_annotated]
    if not documents:
        raise MnerError(f"{path} has no annotated task; a prediction counts once it is submitted")
    return documents


def _list_files(folder: Path) -> list[Path]:
    files = visible_files(folder)
    if chosen := [path for path in files if path.suffix.lower() == ".ann"]:
        used = {*chosen, *map(_brat_partner, chosen)}
        skipped = [path for path in files if path not in used and path.suffix != ".conf"]
        reason = "with no .ann"
    else:
        chosen = [path for path in files if path.suffix.lower() in _SUFFIXES]
        skipped = [path for path in files if path.suffix.lower() not in _SUFFIXES]
        reason = "not named like a corpus"
    if skipped:
        _log.warning("skipping files %s: %d, such as %s", reason, len(skipped), skipped[0])
    return chosen


def _brat_partner(path: Path) -> Path | None:
    if suffix := _BRAT_PARTNERS.get(path.suffix.lower()):
        names = (path.with_suffix(suffix), path.with_suffix(suffix.upper()))
        return next(filter(Path.is_file, names), None)
    return None


def _read_file(path: Path, encoding: str, unit: Unit | None) -> list[Document]:
    is_annotations = path.suffix.lower() == ".ann"
    if partner := _brat_partner(path):
        text, annotations = (partner, path) if is_annotations else (path, partner)
        return [read_brat(text, annotations, encoding, unit or Unit.CODE_POINT)]
    lines = list(read_lines(path, encoding))
    if is_annotations:
        raise MnerError(f"{path} has no {path.stem}.txt beside it, which brat keeps the text in")
    first = next((line.strip() for line in lines if line.strip()), "")
    if PASSAGE.match(first):
        return read_pubtator(path, lines, unit or Unit.CODE_POINT)
    if first.startswith(("{", "[")) and ('":' in first or not is_row(first)):
        return read_json(path, "".join(lines), unit)
    if rows := label_studio.split_table(path, lines):
        return label_studio.read_tasks(rows, unit)
    if path.suffix.lower() == ".csv" and "," in first and not is_row(first):
        raise MnerError(
            f"{path} has no column annotation_id, so it is not Label Studio's CSV; "
            "export the annotations as JSON or JSON Lines"
        )
    return read_columns(path, lines)
