"""Prints the corpus's size, how much of it repeats, and how well two labellings agree."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

from recipes.notes.marks import IDENTIFIERS, MENTIONS, OWNERS, Mark, Note, read_notes

_FOLDER = Path(__file__).parent
# What each language's size is counted in, and how many of those make a repeated passage.
_UNITS = {"zh": (re.compile(r"\S"), 12), "en": (re.compile(r"\S+"), 6)}


def repeated_share(texts: Sequence[Sequence[str]], length: int) -> float:
    """Returns the share of units that lie in a passage of `length` which another text has too."""
    passages = [
        [tuple(text[start : start + length]) for start in range(len(text) - length + 1)]
        for text in texts
    ]
    texts_with = Counter(passage for each in passages for passage in set(each))
    repeated = sum(
        len({start + n for start, p in enumerate(each) if texts_with[p] > 1 for n in range(length)})
        for each in passages
    )
    return repeated / sum(map(len, texts))


def agreement(pairs: Sequence[tuple[Note, Note]], items: Callable[[Note], set[Hashable]]) -> float:
    """Returns the F1 of one labelling's items against the other's."""
    sets = [(items(first), items(second)) for first, second in pairs]
    return 2 * sum(len(a & b) for a, b in sets) / sum(len(a) + len(b) for a, b in sets)


def _place(mark: Mark) -> tuple[int, int, str]:
    return mark.start, mark.end, mark.label


# What must be the same in two labellings, for each row of the table.
_AGREEMENTS: dict[str, Callable[[Note], set[Hashable]]] = {
    "mentions": lambda note: {_place(m) for m in note.marks if m.label in MENTIONS},
    "mentions with their assertion": lambda note: {
        (_place(m), m.assertion) for m in note.marks if m.label in MENTIONS
    },
    "links of attributes and times": lambda note: {
        (_place(m), _place(note.marks[owner]))
        for m in note.marks
        if m.label in OWNERS
        for owner in m.owners
    },
    "identifiers": lambda note: {_place(m) for m in note.marks if m.label in IDENTIFIERS},
}


def _describe(language: str) -> Iterator[tuple[str, str]]:
    """Yields each row's name and its figure for one language."""
    notes = [note for path in _FOLDER.glob(f"{language}/*/*.txt") for note in read_notes(path)]
    unit, passage_length = _UNITS[language]
    texts = [unit.findall(note.text.lower()) for note in notes]
    labels = [mark.label for note in notes for mark in note.marks]
    yield "Notes", f"{len(notes):,}"
    yield "Specialties", f"{len({note.specialty for note in notes})}"
    yield "Characters (Chinese) or words (English), without spaces", f"{sum(map(len, texts)):,}"
    yield "Mentions", f"{sum(label in MENTIONS for label in labels):,}"
    yield "Identifiers", f"{sum(label in IDENTIFIERS for label in labels):,}"
    yield "Text that another note repeats", f"{repeated_share(texts, passage_length):.1%}"
    by_text = {note.text: note for note in notes}
    second = read_notes(_FOLDER / "second-labelling" / f"{language}.txt")
    pairs = [(by_text[note.text], note) for note in second]
    yield "Notes labelled twice", f"{len(pairs)}"
    for name, items in _AGREEMENTS.items():
        yield f"Agreement on {name}", f"{100 * agreement(pairs, items):.1f}"


def render_table() -> str:
    """Returns the table on the corpus's card."""
    rows = zip(_describe("zh"), _describe("en"), strict=True)
    lines = [f"| {name} | {chinese} | {english} |" for (name, chinese), (_, english) in rows]
    return "\n".join(["| | Chinese | English |", "|---|--:|--:|", *lines])


if __name__ == "__main__":
    print(render_table())
