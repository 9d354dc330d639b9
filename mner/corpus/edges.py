"""Judges by a span's edges whether its offsets are right, when no quote can tell."""

_SEPARATORS = frozenset("，。、；：！？,.;:!?")
_SPACES = " \t"


def is_ragged(text: str, start: int, end: int) -> bool:
    """Whether a span cuts a word or number, or has a separator or white space at an edge.

    Spaces at its end do not count, because a double click selects them with the word.
    """
    inside = text[start:end].rstrip(_SPACES)
    if not inside or _is_gap(inside[0]) or _is_gap(inside[-1]):
        return True
    return _is_in_word(text, start) or _is_in_word(text, start + len(inside))


def opens_cleanly(text: str, start: int) -> bool:
    """Whether the text begins here, or goes on after a separator or white space."""
    return start == 0 or (_is_gap(text[start - 1 : start]) and not _is_gap(text[start : start + 1]))


def closes_cleanly(text: str, end: int) -> bool:
    """Whether the text ends here, or a separator or white space comes next."""
    return not _is_gap(text[end - 1 : end]) and (end == len(text) or _is_gap(text[end : end + 1]))


def _is_gap(character: str) -> bool:
    return character in _SEPARATORS or character.isspace()


def _is_in_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and pair.isascii() and (pair.isalpha() or pair.isdigit())
