"""Regular expressions that are compiled when they are first used, and a backward search.

The grammars have hundreds, and compiling them all takes longer than the rest of starting up.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Keeps the compiled pattern's method, so that later calls cost nothing more."""
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Stands in for `re.compile`. Call its methods; `re`'s own functions do not take it."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))


def find_last_end(pattern: re.Pattern[str], text: str, floor: int, limit: int) -> int:
    """Returns where the last match in a range ends, or else the range's start."""
    return max((found.end() for found in pattern.finditer(text, floor, limit)), default=floor)
