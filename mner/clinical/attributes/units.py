"""Patterns for units as records spell them, and their codes in UCUM."""

import tomllib
from pathlib import Path

from mner.clinical.word_patterns import any_of
from mner.patterns import lazy_pattern

_TABLES = {
    name: {spelling: code for code, spellings in table.items() for spelling in spellings}
    for name, table in tomllib.loads(
        Path(__file__).with_name("units.toml").read_text("utf-8")
    ).items()
}
TIMES = _TABLES["times"]
AMOUNTS = _TABLES["amounts"]
_DOSES = _TABLES["doses"]
_MEASURES = _DOSES | _TABLES["measures"]
_DIVISORS = TIMES | _TABLES["divisors"]

# Chinese orders run together, as in 150mgivgttd1.
_ORDER_WORD = r"iv|po|im|ih|civ|[bt]id|q[\dndw]|d\d"
WORD_END = rf"(?:(?![a-z])|(?={_ORDER_WORD}))"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_BY = any_of(_DIVISORS)
_INVERSE = r"\^?[-−⁻][1¹2²]"
_PER = (
    rf"(?:(?: ?/ ?| per | an? (?=hour|min)|[·•.*](?=[dh]\b|min|kg{_INVERSE})){_BY}{WORD_END}"
    rf"(?:{_INVERSE}(?!\d))?|/\({_BY}[·•.*]{_BY}\))"
)
_EXPONENT = rf"[\d{_SUPERSCRIPTS}]{{1,2}}"
# Copying flattens 10⁹ to 109, but 12 x 105 mm is a size.
_POWER = (
    rf"(?:[x×*] ?)?10(?: ?(?:\*\*|[\^~*e])|(?=[{_SUPERSCRIPTS}])){_EXPONENT}"
    r"|[x×*] ?10 ?\d\d?(?= ?(?:/|iu|copies|cells|cfu|个|拷贝))"
)
_MULTIPLE = rf"{_POWER}|(?<![a-z ])e\+?\d\d?|万|million|k(?=/)|t(?=/l\b)|(?<![a-z ])k\b"
# What is left of a unit that we do not know. It stays in the text, which then has no code.
_UNKNOWN_REST = rf"(?:/(?!{_ORDER_WORD})[a-zμ]{{1,8}}+(?![ :]?\d))?"

# A dose is never per litre, which would be a concentration.
_PER_VOLUME = r" ?/ ?(?:[dmuμ]?l|mm|毫?升)"
DOSE_UNIT = (
    rf"(?:万|million )?{any_of(_DOSES)}{WORD_END}(?:(?!{_PER_VOLUME}){_PER}){{0,2}}+"
    rf"(?!{_PER_VOLUME}){_UNKNOWN_REST}"
)
_MEASURE = rf"{any_of(_MEASURES)}{WORD_END}"
UNIT = (
    rf"(?:(?:{_MULTIPLE}) ?)?(?:{_MEASURE}|{_PER})(?:{_PER}){{0,2}}{_UNKNOWN_REST}"
    rf"|{_MULTIPLE}"
)
_PARTS = lazy_pattern(
    rf"(?P<multiple>{_MULTIPLE})? ?(?P<measure>{_MEASURE})?(?P<divisors>(?:{_PER}){{0,3}})"
)
_DIVISOR = lazy_pattern(rf"(?:/[ (]?|per |an? |[·•.*])({_BY})")
_EXPONENTS = {"万": "4", "million": "6", "k": "3", "t": "12"}


def to_ucum(unit: str, is_dose: bool = False) -> str | None:
    """Returns the code for a unit, if all of it is known: `10*9/L` for `×10⁹/l`."""
    if not (parts := _PARTS.fullmatch(unit)):
        return None
    measure = parts["measure"]
    factors = [(is_dose and _DOSES.get(measure)) or _MEASURES.get(measure)]
    if multiple := parts["multiple"]:
        digits = multiple if multiple[0] == "e" else multiple.partition("10")[2]
        exponent = digits.translate(str.maketrans(_SUPERSCRIPTS, "0123456789")).lstrip(" ^~*e+")
        factors.insert(0, f"10*{_EXPONENTS.get(multiple) or int(exponent)}")
    divisors = [_DIVISORS[each] for each in _DIVISOR.findall(parts["divisors"])]
    return "/".join([".".join(filter(None, factors)), *divisors]) or None
