"""Turns a name into the keys by which it is retrieved and compared.

There are three sorts: units, pairs of neighbouring units, and pieces of units.
"""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mner.clinical.codes.lexicon import Role, standard_lexicon

Integers = NDArray[np.int64]
KeyT = TypeVar("KeyT", int, Integers)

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


def pair_key(first: KeyT, second: KeyT) -> KeyT:
    """Returns the key of two units in this order."""
    return first * 31 + second


def list_keys(units: Sequence[str], uses: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """Returns the keys of many names end to end, and how many of each sort each name has.

    A name's keys are its units from the last to the first, its pairs, and its distinct pieces.

    Args:
        units: Each distinct unit.
        uses: The names' units end to end, as places in `units`.
        lengths: How many units each name has.
    """
    described = list(map(unit_keys, units))
    owners = np.arange(len(lengths)).repeat(lengths)
    keys = np.array([each.key for each in described])[uses]

    is_paired = np.array([each.is_paired for each in described])[uses]
    paired, pair_owners = keys[is_paired], owners[is_paired]
    is_pair = pair_owners[:-1] == pair_owners[1:]
    pairs, pair_owners = pair_key(paired[:-1], paired[1:])[is_pair], pair_owners[1:][is_pair]

    counts = np.array([len(each.pieces) for each in described])
    pieces, numbers = np.unique([p for each in described for p in each.pieces], return_inverse=True)
    used = counts[uses]
    places = (counts.cumsum()[uses] - used.cumsum()).repeat(used) + np.arange(used.sum())
    owned = np.sort(owners.repeat(used) * len(pieces) + numbers[places])
    piece_owners, numbers = np.divmod(owned[np.diff(owned, prepend=-1) > 0], len(pieces))

    by_sort = [owners[::-1], pair_owners, piece_owners]
    order = np.concatenate(by_sort).argsort(kind="stable")
    sizes = np.column_stack([np.bincount(each, minlength=len(lengths)) for each in by_sort])
    return np.concatenate([keys[::-1], pairs, pieces[numbers]])[order], sizes
