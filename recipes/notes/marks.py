"""Reads notes with inline marks, as GUIDE.md describes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

NOTE_TYPES = {
    *("admission", "progress", "operation", "discharge", "clinic", "emergency", "consultation"),
    *("nursing", "orders", "imaging", "pathology", "laboratory", "study", "letter", "review"),
}
FINDINGS = {"dis", "sym"}
TESTS = {"lab", "img", "test"}
FACTS = FINDINGS | TESTS | {"drug", "pro", "all", "hab", "org"}
MENTIONS = FACTS | {"ana"}
IDENTIFIERS = {"name", "id", "phone", "email", "url", "addr", "inst", "date", "age"}
ASSERTIONS = {"no", "maybe", "if", "other", "past"}
# The labels that take a link, and the mentions that each can belong to.
OWNERS = {
    **{label: {"drug"} for label in ("dose", "strength", "max", "freq", "route")},
    **dict.fromkeys(("size", "stage", "side", "ana"), FINDINGS),
    "start": {"drug"},
    "change": {"drug"},
    "stop": {"drug", "hab"},
    "val": TESTS,
    "range": TESTS,
    "amount": {"hab"},
    "dur": FINDINGS | {"drug", "pro", "hab"},
    "time": FACTS,
    "date": FACTS,
}

HEADER = re.compile(r"^==== *(.*)\n", re.MULTILINE)
MARK = re.compile(r"\{([^{}|]+)\|([a-z]+)([^{}|]*)\}")
COUNTED_LINK = re.compile(r"([<>])([1-9]\d*)?")


class MarkError(ValueError):
    """A note breaks the guide's rules."""


@dataclass(frozen=True)
class Mark:
    """A labelled span. `owners` holds the indexes of the marks that it belongs to."""

    start: int
    end: int
    text: str
    label: str
    assertion: frozenset[str] = frozenset()
    owners: tuple[int, ...] = ()


@dataclass(frozen=True)
class Note:
    """A note's plain text and its marks. `id` is its specialty, file and place in the file."""

    id: str
    specialty: str
    type: str
    text: str
    marks: tuple[Mark, ...]


def read_notes(path: Path) -> Iterator[Note]:
    """Yields the notes of one file. Raises `MarkError` with all faults of the first bad note."""
    preamble, *parts = HEADER.split(path.read_text(encoding="utf-8"))
    if preamble:
        raise MarkError(f"{path}: the file must begin with a line such as '==== admission'")
    specialty = path.parent.name
    for number, (note_type, marked) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        try:
            if note_type not in NOTE_TYPES:
                raise MarkError(f"{note_type!r} is not a type of note")
            text, marks = parse(marked.rstrip("\n"))
        except MarkError as error:
            raise MarkError(f"{path}, note {number}: {error}") from None
        yield Note(f"{specialty}/{path.stem}/{number}", specialty, note_type, text, marks)


def parse(marked: str) -> tuple[str, tuple[Mark, ...]]:
    """Splits a marked note into its plain text and its marks, with their links resolved."""
    text = MARK.sub(r"\1", marked)
    faults = [f"broken mark near {near!r}" for near in re.findall(r".{0,12}[{}].{0,20}", text)]
    matches = list(MARK.finditer(marked))
    marks, removed = [], 0
    for match in matches:
        start = match.start() - removed
        marks.append(Mark(start, start + len(match[1]), match[1], match[2]))
        removed += len(match[0]) - len(match[1])
    for index, match in enumerate(matches):
        try:
            marks[index] = _complete(marks, index, suffix=match[3].strip())
        except MarkError as error:
            faults.append(f"{match[0]} {error}")
    if faults:
        raise MarkError("; ".join(faults))
    return text, tuple(marks)


def _complete(marks: list[Mark], index: int, suffix: str) -> Mark:
    """Returns a mark with the assertion or the link that follows its label."""
    mark = marks[index]
    if mark.text != mark.text.strip():
        raise MarkError("begins or ends with a space")
    if mark.label in FACTS:
        words = frozenset(suffix.split())
        if not words <= ASSERTIONS or len(words & {"no", "maybe", "if"}) > 1:
            raise MarkError("has an unknown or contradictory assertion")
        return replace(mark, assertion=words)
    if mark.label in OWNERS:
        default = "-" if mark.label == "ana" else "<"
        return replace(mark, owners=_follow_link(marks, index, suffix or default))
    if mark.label not in IDENTIFIERS:
        raise MarkError("has an unknown label")
    if suffix:
        raise MarkError("takes nothing after its label")
    return mark


def _follow_link(marks: list[Mark], index: int, link: str) -> tuple[int, ...]:
    """Returns the indexes of the mentions that a link reaches."""
    if link == "-":
        return ()
    candidates = [i for i, mark in enumerate(marks) if mark.label in OWNERS[marks[index].label]]
    if link.startswith("@"):
        by_distance = sorted(candidates, key=lambda i: abs(i - index))
        nearest = {marks[i].text: i for i in reversed(by_distance)}
        names = link[1:].split("@")
        if not all(name in nearest for name in names):
            raise MarkError("names no mention that can have it")
        return tuple(sorted(nearest[name] for name in names))
    counted = COUNTED_LINK.fullmatch(link)
    if not counted:
        raise MarkError("has an unknown link")
    count = int(counted[2] or 1)
    if counted[1] == "<":
        owners = [i for i in candidates if i < index][-count:]
    else:
        owners = [i for i in candidates if i > index][:count]
    if len(owners) < count:
        raise MarkError("reaches too few mentions that can have it")
    return tuple(owners)
