"""A file being read, and the records that its rows become."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from mner.errors import MnerError
from mner.files import undecodable
from mner.inputs.fields import entities, identifier
from mner.records import Record
from mner.requests import UnreadableRecord, has_surrogate


@dataclass(frozen=True)
class Source:
    """Bytes that do not decode reach `lines` as lone surrogates, and spoil only their row."""

    name: str
    encoding: str
    lines: Iterator[str]
    own_entities: bool = False

    def peeked(self) -> tuple[str, Self]:
        """The first line that is not blank, and a source that still has it."""
        opening = []
        for line in self.lines:
            opening.append(line)
            if line.strip():
                break
        return "".join(opening[-1:]), replace(self, lines=itertools.chain(opening, self.lines))

    def unreadable(self, line: int | str, problem: str, record_id: str = "") -> Record:
        place = f"{self.name}:{line}"
        return UnreadableRecord.because(f"{place}: {problem}", record_id or place)

    def undecodable(self, line: int, raw: str) -> Record | None:
        """NUL is how UTF-16 looks when it is read as anything else."""
        if not has_surrogate(raw) and "\0" not in raw[:2]:
            return None
        return self.unreadable(line, undecodable("this", self.encoding))

    def record(self, line: int | str, fields: Mapping[str, object]) -> Record:
        """A row without an id is named by its file and line."""
        record_id = ""
        try:
            record_id = identifier(fields, "id")
            patient_id = identifier(fields, "patient_id")
            if not isinstance(text := fields.get("text"), str):
                raise MnerError('there is no "text", or it is not a string')
            given = entities(fields) if self.own_entities else None
        except MnerError as error:
            return self.unreadable(line, str(error), record_id)
        return Record(record_id or f"{self.name}:{line}", text, patient_id, given)
