"""Says what the words of an `action` attribute do to a drug or a habit."""

import enum

from mner.clinical.characters import normalize_characters
from mner.clinical.word_patterns import meanings


class Action(enum.StrEnum):
    """What is done. A switch is the start of the new drug, and a hold is a stop."""

    START = "start"
    STOP = "stop"
    CHANGE = "change"


ACTIONS = {words: Action(action) for words, action in meanings("actions").items()}
# A line break in the source may have become a space, or nothing.
_WITHOUT_SPACES = {words.replace(" ", ""): action for words, action in ACTIONS.items()}


def classify_action(text: str) -> Action | None:
    """Returns what an `action` attribute's text does. Every one that mner reports has an answer."""
    return _WITHOUT_SPACES.get("".join(normalize_characters(text).split()))
