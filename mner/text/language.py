"""Tells Chinese records from English ones."""

import re
from typing import Literal

# Empty means that it is not known.
Language = Literal["zh", "en", ""]

_HAN_RUN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+")
_LATIN_WORD = re.compile("[A-Za-zＡ-Ｚａ-ｚ]+")


def is_chinese(text: str) -> bool:
    """Whether the text is Chinese. Such notes use Latin words too, as in `氨氯地平 5mg po qd`."""
    return 2 * sum(map(len, _HAN_RUN.findall(text))) >= len(_LATIN_WORD.findall(text))


def detect_language(text: str) -> Language:
    """Returns `zh` or `en`."""
    return "zh" if is_chinese(text) else "en"
