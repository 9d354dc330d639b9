"""Turns a name into the keys by which it is retrieved and compared.

There are three sorts: units, pairs of neighbouring units, and pieces of units.
"""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from mner.clinical.codes.lexicon import Role, standard_lexicon

# A pair skips these, so that 左肾的多发囊肿 has the pair of 肾囊肿.
_SKIPPED = frozenset({Role.SIDE, Role.STAGE, Role.DETAIL, Role.LINK, Role.DEFAULT})
_PIECE_LETTERS = 4
_LONGEST_WORD = 40


class UnitKeys(NamedTuple):
    """The key of a unit, those of its pieces, and whether it takes part in pairs."""

    key: int
    pieces: tuple[int, ...]
    is_paired: bool


def _hash(text: str) -> int:
    """Returns 56 bits that are the same in every process."""
    data = text.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=7).digest())


@functools.lru_cache(1 << 17)
def _hash_piece(piece: str) -> int:
    return _hash(f"#{piece}")


@functools.lru_cache(1 << 17)
def unit_keys(unit: str) -> UnitKeys:
    """Returns a unit's keys. Its pieces are its Chinese characters, or else runs of letters."""
    pieces: Sequence[str] = unit
    if unit.isascii():
        word = f" {unit[:_LONGEST_WORD]} "
        starts = range(max(1, len(word) - _PIECE_LETTERS + 1))
        pieces = [word[start : start + _PIECE_LETTERS] for start in starts]
    is_paired = standard_lexicon().role(unit) not in _SKIPPED
    return UnitKeys(_hash(unit), tuple(map(_hash_piece, pieces)), is_paired)


def pair_key(first: int, second: int) -> int:
    """Returns the key of two units in this order."""
    return first * 31 + second


def list_grams(units: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
    """Returns the keys of the units, of their pairs and of their pieces. None comes twice."""
    keys = list(map(unit_keys, units))
    paired = [each.key for each in keys if each.is_paired]
    pieces = dict.fromkeys(itertools.chain.from_iterable([each.pieces for each in keys]))
    return [each.key for each in keys], list(map(pair_key, paired, paired[1:])), list(pieces)
