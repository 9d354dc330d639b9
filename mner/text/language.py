"""Tells Chinese records from English ones."""

import re
from typing import Literal

# Empty means that it is not known.
Language = Literal["zh", "en", ""]

_HAN_RUN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+")
_LATIN_WORD = re.compile("[A-Za-zＡ-Ｚａ-ｚ]+")
_CHINESE_MARKS = "，、。；"


def is_chinese(text: str) -> bool:
    """Whether the text is Chinese. Such notes use Latin words too, as in `氨氯地平 5mg po qd`."""
    characters = sum(map(len, _HAN_RUN.findall(text)))
    # A list of results has few characters, and its marks give it away: 血脂：TC5.2mmol/L，…
    marks = sum(map(text.count, _CHINESE_MARKS)) if characters else 0
    return 2 * characters + 3 * marks >= len(_LATIN_WORD.findall(text))


def detect_language(text: str) -> Language:
    """Returns `zh` or `en`."""
    return "zh" if is_chinese(text) else "en"
