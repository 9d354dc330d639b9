"""Rebuilds the lists of ordinary words, by which the rules tell a name from a word.

    python -m recipes.identifiers.ordinary

They come from the project's own training notes and terms, without the identifiers in those.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mner.clinical.characters import HAN, normalize_characters
from recipes.notes.marks import IDENTIFIERS, read_notes

_ROOT = Path(__file__).parents[2]
HELD_OUT = ("rheumatology", "urology", "ent")


def read_plain_text(language: str) -> Iterator[str]:
    """Yields the normalised text between the identifiers of the training notes, and the terms."""
    for path in sorted(_ROOT.glob(f"recipes/notes/{language}/*/*.txt")):
        for note in read_notes(path) if path.parent.name not in HELD_OUT else ():
            position = 0
            for mark in note.marks:
                if mark.label in IDENTIFIERS:
                    yield normalize_characters(note.text[position : mark.start])
                    position = mark.end
            yield normalize_characters(note.text[position:])
    for path in sorted(_ROOT.glob(f"recipes/clinical/{language}/terms/*.txt")):
        yield normalize_characters(path.read_text("utf-8"))


def list_english_words() -> set[str]:
    """Returns every word."""
    return {word for text in read_plain_text("en") for word in re.findall("[a-z]{2,}", text)}


def list_chinese_pairs() -> set[str]:
    """Returns the pairs of characters that recur. Many others only meet between two words."""
    pairs = Counter(
        pair for text in read_plain_text("zh") for pair in re.findall(f"(?=({HAN}{{2}}))", text)
    )
    return {pair for pair, count in pairs.items() if count > 1}


def main() -> None:
    for language, words, width in (
        ("en", list_english_words(), 100),
        ("zh", list_chinese_pairs(), 60),
    ):
        lines = textwrap.fill(" ".join(sorted(words)), width)
        content = f'# Written by `python -m {__spec__.name}`.\nwords = """\n{lines}\n"""\n'
        (_ROOT / f"mner/deidentification/{language}/ordinary.toml").write_text(content, "utf-8")


if __name__ == "__main__":
    main()
