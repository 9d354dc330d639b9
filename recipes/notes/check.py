"""Checks the marks in files of notes, and prints each file's size."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from recipes.notes.marks import MarkError, Note, read_notes

SENTENCE_END = re.compile(r"[。\n]|\. ")


def describe_links(note: Note, only_distant: bool) -> Iterator[str]:
    """Yields a line for each link, or only for those that leave their sentence."""
    for mark in note.marks:
        owners = [note.marks[index] for index in mark.owners]
        gaps = (note.text[min(mark.end, o.end) : max(mark.start, o.start)] for o in owners)
        if owners and (not only_distant or any(SENTENCE_END.search(gap) for gap in gaps)):
            yield f"  {note.id}: {mark.label} {mark.text} → {', '.join(o.text for o in owners)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument(
        "--links", action="store_true", help="show all links, not only distant ones"
    )
    arguments = parser.parse_args()
    status = 0
    for path in arguments.files:
        try:
            notes = list(read_notes(path))
        except MarkError as error:
            print(error, file=sys.stderr)
            status = 1
            continue
        characters = sum(len(note.text) for note in notes)
        words = sum(len(note.text.split()) for note in notes)
        print(f"{path}: {len(notes)} notes, {characters} characters, {words} words")
        for note in notes:
            for line in describe_links(note, only_distant=not arguments.links):
                print(line)
    return status


if __name__ == "__main__":
    sys.exit(main())
