"""What every format and every destination has in common."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mner.records import Record, Result


class Tally(NamedTuple):
    """How much has been written."""

    records: int = 0
    entities: int = 0
    refused: int = 0

    def plus(self, result: Result) -> "Tally":
        return Tally(
            self.records + 1,
            self.entities + len(result.entities),
            self.refused + bool(result.error),
        )


@dataclass(frozen=True)
class Layout:
    """A format that is one stream of text. `render` gets the tally of the records before."""

    render: Callable[[Record, Result, Tally], str]
    head: str = ""
    tail: str = ""


def encoded(text: str) -> bytes:
    """A lone surrogate in a refused record's id is written as its JSON escape."""
    return text.encode(errors="backslashreplace")


class Writer(abc.ABC):
    """Call `begin`, then `write` for each record that it leaves, then `finish`."""

    tally = Tally()

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records that still need an answer."""
        return records

    def write(self, record: Record, result: Result) -> None:
        self._write(record, result)
        self.tally = self.tally.plus(result)

    @abc.abstractmethod
    def _write(self, record: Record, result: Result) -> None: ...

    @abc.abstractmethod
    def finish(self) -> None: ...


class StreamWriter(Writer):
    """Writes where there is no going back, as to standard output or a pipe."""

    def __init__(self, put: Callable[[str], object], layout: Layout) -> None:
        self._put = put
        self._layout = layout

    def begin(self, records: Iterator[Record]) -> Iterator[Record]:
        self._put(self._layout.head)
        return records

    def _write(self, record: Record, result: Result) -> None:
        self._put(self._layout.render(record, result, self.tally))

    def finish(self) -> None:
        self._put(self._layout.tail)
