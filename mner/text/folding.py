"""Folds the spellings of a token into the one that a model knows."""

import functools
import unicodedata
from collections.abc import Callable

import opencc

_TYPOGRAPHY = str.maketrans("“”‘’–—−", "\"\"''---")


def fold(token: str, lowercase: bool = True) -> str:
    """Normalises a token: `ＷＢＣ` to `wbc`, `發` to `发`, `Ⅱ` to `ii`. Its length may change."""
    plain = unicodedata.normalize("NFKC", token).translate(_TYPOGRAPHY)
    if not plain.isascii():
        plain = _traditional_to_simplified().convert(plain)
    return plain.lower() if lowercase else plain


@functools.cache
def cached_fold(lowercase: bool) -> Callable[[str], str]:
    """Returns `fold` with a cache. The cache is fastest when its key is a single string."""
    return functools.lru_cache(maxsize=1 << 16)(functools.partial(fold, lowercase=lowercase))


@functools.cache
def _traditional_to_simplified() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")
