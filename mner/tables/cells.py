"""Writes a workbook's cell as a person sees it."""

import datetime
import decimal
import re

# Excel keeps 15 digits. A float from here on has lost the rest.
_EXACT_NUMBERS = 10**15
_NOT_SHOWN = re.compile(r"\[[^]]*\]|[_*].")
_LITERAL = r'"[^"]*"|\\.|[- ]'
_DIGITS_AND_LITERALS = re.compile(rf"(?:0|{_LITERAL})+")
_DECIMALS = re.compile(r"(?:#,##)?0(?:\.(?P<places>0{1,15}))?(?P<percent>%?)")


class RoundedNumber(str):
    """A number too long for its cell, which kept only the first digits. As an id it is wrong."""


def format_cell(value: object, number_format: str = "") -> str:
    """Returns a cell's text. Dates are in ISO 8601, whatever their format."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and not abs(value) < _EXACT_NUMBERS:
        return RoundedNumber(f"{value:.15G}")
    # Excel saves a number of 16 digits without an exponent, but with 0 for its last digit.
    if isinstance(value, int) and value >= _EXACT_NUMBERS and not int(str(value)[15:]):
        return RoundedNumber(value)
    if isinstance(value, int | float):
        return _format_number(value, _NOT_SHOWN.sub("", number_format.partition(";")[0]))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def format_decimal(number: decimal.Decimal) -> str:
    """Returns a database's decimal in plain digits. An id that is stored as 12.000 is `12`."""
    return re.sub(r"\.0+$", "", f"{number:f}")


def _format_number(number: float, pattern: str) -> str:
    """Follows formats such as `000000`, `"ZY"0000`, `0.00` and `0%`. It never rounds.

    Thousands are not separated, so that an id stays an id.
    """
    exact = decimal.Decimal(number if isinstance(number, int) else f"{number:.15g}")
    if fixed := _DECIMALS.fullmatch(pattern):
        exact = exact.scaleb(2) if fixed["percent"] else exact
        places = max(len(fixed["places"] or ""), len(f"{exact:f}".partition(".")[2]))
        return f"{exact:.{places}f}{fixed['percent']}"
    plain = f"{exact:f}"
    if not plain.isdigit() or not _DIGITS_AND_LITERALS.fullmatch(pattern):
        return plain
    parts = re.findall(f"0|{_LITERAL}", pattern)
    if not (width := parts.count("0")):
        return plain
    # The first place takes the digits that the others have no room for.
    digits = plain.zfill(width)
    first = len(digits) - width + 1
    fillers = iter([digits[:first], *digits[first:]])
    return "".join(next(fillers) if part == "0" else part.lstrip("\\").strip('"') for part in parts)
