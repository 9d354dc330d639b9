"""Patterns for units as records spell them, and their codes in UCUM."""

import functools
import re
import tomllib
from pathlib import Path

from mner.clinical.word_patterns import any_of

_TABLES = {
    name: {spelling: code for code, spellings in table.items() for spelling in spellings}
    for name, table in tomllib.loads(
        Path(__file__).with_name("units.toml").read_text("utf-8")
    ).items()
}
TIMES = _TABLES["times"]
_DOSES = _TABLES["doses"]
_MEASURES = _DOSES | _TABLES["measures"]
_DIVISORS = TIMES | _TABLES["divisors"]

# Chinese orders run together, as in 150mgivgttd1.
WORD_END = r"(?:(?![a-z])|(?=iv|po|im|ih|civ|[bt]id|q[\dndw]|d\d))"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_BY = any_of(_DIVISORS)
_PER = rf"(?:(?: ?/ ?| per |[·.](?=[dh]\b|min)){_BY}{WORD_END}|/\({_BY}[·.*]{_BY}\))"
# Copying flattens 10⁹ to 109.
_POWER = (
    r"(?:[x×*] ?10 ?(?:[\^~*e]|\*\*)?|10 ?[\^~*e]"
    rf"|10(?=[{_SUPERSCRIPTS}]))[\d{_SUPERSCRIPTS}]{{1,2}}"
)
_MULTIPLE = rf"{_POWER}|(?<![a-z ])e\+?\d\d?|万|million|k(?=/)|(?<![a-z ])k\b"

# A dose is never per litre, which would be a concentration.
DOSE_UNIT = (
    rf"(?:万|million )?{any_of(_DOSES)}{WORD_END}(?:(?! ?/ ?(?:[dmuμ]?l|mm|毫?升)){_PER}){{0,2}}+"
)
UNIT = (
    rf"(?:(?:{_MULTIPLE}) ?)?(?:{any_of(_MEASURES)}{WORD_END}(?:{_PER}){{0,2}}|(?:{_PER}){{1,2}})"
    rf"|{_MULTIPLE}"
)
_PARTS = re.compile(rf"(?P<multiple>{_MULTIPLE})? ?(?P<measure>{any_of(_MEASURES)}{WORD_END})?")
_DIVISOR = re.compile(rf"(?:/[ (]?|per |[·.*])({_BY})")
_EXPONENTS = {"万": "4", "million": "6", "k": "3"}


@functools.lru_cache(maxsize=1024)
def to_ucum(unit: str) -> str | None:
    """Returns the code for a match of `UNIT` or `DOSE_UNIT`: `10*9/L` for `×10⁹/l`."""
    parts = _PARTS.match(unit)
    assert parts
    factors = [_MEASURES.get(parts["measure"])]
    if multiple := parts["multiple"]:
        digits = multiple if multiple[0] == "e" else multiple.partition("10")[2]
        exponent = digits.translate(str.maketrans(_SUPERSCRIPTS, "0123456789")).lstrip(" ^~*e+")
        factors.insert(0, f"10*{_EXPONENTS.get(multiple) or int(exponent)}")
    divisors = [_DIVISORS[each] for each in _DIVISOR.findall(unit, parts.end())]
    return "/".join([".".join(filter(None, factors)), *divisors]) or None
