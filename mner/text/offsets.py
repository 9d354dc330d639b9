"""Recounts code point offsets in the units that other languages index strings by."""

from collections.abc import Iterable

from mner.records import OffsetUnit

# The codec, and its bytes to a unit.
_ENCODINGS = {OffsetUnit.UTF16: ("utf-16-le", 2), OffsetUnit.UTF8: ("utf-8", 1)}


def recount(text: str, offsets: Iterable[int], unit: OffsetUnit) -> dict[int, int]:
    """Maps each offset to its value in `unit`, reading the text once."""
    if unit == OffsetUnit.CODE_POINT:
        return {offset: offset for offset in offsets}
    codec, unit_bytes = _ENCODINGS[unit]
    recounted = {}
    previous = total = 0
    for offset in sorted(offsets):
        total += len(text[previous:offset].encode(codec)) // unit_bytes
        recounted[offset], previous = total, offset
    return recounted
