"""Reads the JSON Lines that any release of `mner extract` wrote."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import UNSET, Struct, UnsetType

from mner.errors import MnerError
from mner.files import MAX_LINE_CHARACTERS, explain_undecodable
from mner.inputs.options import ReadOptions
from mner.inputs.source import RowWarnings, Source
from mner.records import Certainty, Experiencer, Temporality
from mner.requests import has_surrogate

_log = logging.getLogger(__name__)

# A file that starts with so many bad lines is of another kind, and is refused without reading on.
_MAX_BAD_START = 20


class StoredAssertion(Struct, frozen=True, gc=False):
    certainty: Certainty
    experiencer: Experiencer
    temporality: Temporality


class StoredAttribute(Struct, gc=False):
    kind: str
    start: int
    end: int
    text: str
    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None
    date: str | None = None


class StoredCode(Struct, frozen=True, gc=False):
    system: str
    code: str


class StoredEntity(Struct, gc=False):
    """An entity as it is written. The field of a stage that was off is `None`.

    Attributes:
        section: `None` under no known heading, so here `UNSET` marks the stage as off.
    """

    start: int
    end: int
    text: str
    label: str
    section: str | UnsetType | None = UNSET
    heading: str | None = None
    assertion: StoredAssertion | None = None
    attributes: list[StoredAttribute] | None = None
    codes: tuple[StoredCode, ...] | None = None


class StoredResult(Struct, gc=False):
    """A line of results.

    Attributes:
        entities: `None` if the record failed.
        model_version: `None` in the first release, which also wrote no patient, date or heading.
    """

    id: str
    entities: list[StoredEntity] | None = None
    error: dict[str, object] | None = None
    model_version: str | None = None
    patient_id: str | int | None = None
    date: str | None = None
    text: str | None = None


_decode_result = msgspec.json.Decoder(StoredResult).decode


class ResultFiles:
    """The results in some files. A damaged line is reported, counted and skipped."""

    def __init__(self, paths: Iterable[Path], encoding: str = "utf-8") -> None:
        self.paths = list(paths)
        self.damaged_lines = 0
        self._encoding = encoding

    def __iter__(self) -> Iterator[StoredResult]:
        for path in self.paths:
            with Source(
                path, encoding=self._encoding, options=ReadOptions(), warnings=RowWarnings()
            ) as source:
                yield from self._read(source.lines(), path)

    def _read(self, lines: Iterable[str], path: Path) -> Iterator[StoredResult]:
        good = bad = first_bad = 0
        undecodable = False
        for number, line in enumerate(lines, start=1):
            if line.isspace():
                continue
            if result := _parse(line):
                good += 1
                yield result
                continue
            bad += 1
            first_bad = first_bad or number
            undecodable = undecodable or has_surrogate(line) or "\0" in line
            if not good and bad == _MAX_BAD_START:
                break
        if bad and not good:
            if undecodable and path.suffix.lower() not in (".xlsx", ".parquet"):
                raise MnerError(explain_undecodable(path, self._encoding))
            raise MnerError(f"{path} does not hold results; write it with mner extract, as jsonl")
        if bad:
            advice = f" ({explain_undecodable('it', self._encoding)})" if undecodable else ""
            _log.warning(
                "%s: lines that are damaged or over %s characters: %d, first line %d%s; "
                "the table lacks their records",
                *(path, f"{MAX_LINE_CHARACTERS:,}", bad, first_bad, advice),
            )
        self.damaged_lines += bad


def _parse(line: str) -> StoredResult | None:
    try:
        result = _decode_result(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if result.error is not None:
        result.entities = None
    elif result.entities is None:
        return None
    return result
