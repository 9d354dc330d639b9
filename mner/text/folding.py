"""Folds the spellings of a token into the one that a model knows."""

import functools
import unicodedata
from collections.abc import Callable

import opencc

_TYPOGRAPHY = str.maketrans("“”‘’–—−", "\"\"''---")


def fold(token: str, lowercase: bool = True) -> str:
    """`ＷＢＣ` becomes `wbc`, `發` `发` and `Ⅱ` `ii`. Lengths change: fold token by token."""
    plain = unicodedata.normalize("NFKC", token).translate(_TYPOGRAPHY)
    if not plain.isascii():
        plain = _traditional_to_simplified().convert(plain)
    return plain.lower() if lowercase else plain


@functools.cache
def folder(lowercase: bool) -> Callable[[str], str]:
    """`fold`, remembering its answers. A cache is fastest with one string for its key."""
    return functools.lru_cache(maxsize=1 << 16)(functools.partial(fold, lowercase=lowercase))


@functools.cache
def _traditional_to_simplified() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")
