"""Gives each character one spelling, without changing the length of a text."""

import unicodedata

from mner.text.folding import fold

# A regular expression for one Chinese character.
HAN = r"[\u4e00-\u9fff]"


class _Spellings(dict[int, int]):
    """A table for `str.translate` that fills itself as characters are met."""

    def __missing__(self, code_point: int) -> int:
        character = chr(code_point)
        category = unicodedata.category(character)
        if character in "\r\n" or category == "No":  # the digits of 10⁹ and m² keep their meaning
            spelling = character
        elif character.isspace() or category in ("Cc", "Cf"):
            spelling = "\n" if character.splitlines() == [""] else " "
        else:
            spelling = fold(character)
        return self.setdefault(code_point, ord(spelling) if len(spelling) == 1 else code_point)


_SPELLINGS = _Spellings()


def normalize_characters(text: str) -> str:
    """Returns the text in lower case, half width and simplified characters."""
    return text.translate(_SPELLINGS)
