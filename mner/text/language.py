"""Tells Chinese records from English ones."""

import re

_HAN_RUN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+")
_LATIN_WORD = re.compile("[A-Za-zＡ-Ｚａ-ｚ]+")


def is_chinese(text: str) -> bool:
    """Chinese notes borrow freely, so `氨氯地平 5mg po qd` counts."""
    return 2 * sum(map(len, _HAN_RUN.findall(text))) >= len(_LATIN_WORD.findall(text))
