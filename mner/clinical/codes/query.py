"""Prepares a mention for retrieval, and for comparison with many names at once."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from mner.clinical.codes.grams import UnitKeys, pair_key, unit_keys
from mner.clinical.codes.lexicon import Role, standard_lexicon
from mner.clinical.codes.names import is_operation, parse_name, remove_asides
from mner.clinical.codes.reranker import Reranker
from mner.patterns import lazy_pattern

# How much each sort of key counts in retrieval, where a unit counts 1.
PAIR_WEIGHT, PIECE_WEIGHT = 0.5, 0.25
_IMPLIED_WEIGHT, _SUGGESTED_WEIGHT = 0.8, 0.4
_DETAIL_WEIGHT = 0.5
# What a unit counts if it stands only in brackets.
_ASIDE_WEIGHT = 0.5
# How far a unit is covered by one that it only suggests.
_SUGGESTED_COVER = 0.49
_BACKBONE = frozenset({Role.SITE, Role.LESION, Role.HISTOLOGY, Role.ACTION})
_BRACKET = lazy_pattern(r"[(\[【]")


class Tally(NamedTuple):
    """What a name gains by having one of the mention's keys."""

    own: float = 0.0
    pairs: float = 0.0
    pieces: float = 0.0
    implied: float = 0.0
    suggested: float = 0.0
    steps: float = 0.0
    retrieval: float = 0.0


class _Key(NamedTuple):
    """A unit as a key of a mention. `cover` is how far it accounts for the unit that implies it."""

    unit: str
    keys: UnitKeys
    row: int
    cover: float
    tally: Tally


_PAIR = Tally(pairs=1, retrieval=PAIR_WEIGHT)
_PIECE = Tally(pieces=1, retrieval=PIECE_WEIGHT)
_OF_PAIRS_AND_PIECES = np.array([_PAIR, _PIECE], np.float32)


class Query:
    """A mention's keys: its units, the units that they imply, its pairs and its pieces.

    Attributes:
        units: The mention's own units, and then the implied ones. Their keys come first.
        rows: The reranker's row for each of those.
        tallies: A `Tally` for each key.
        cover: (units, own units). How far a name with that unit accounts for each own unit.
        presence: What each own unit counts if a name lacks it.
        totals: The mention's own weight, and its numbers of pairs and pieces.
        traits: What the reranker knows of the mention beyond its units.
    """

    def __init__(self, folded: str, reranker: Reranker) -> None:
        self.text = folded
        self.name = name = parse_name(folded)
        in_operation = is_operation(name)
        expansions = [_expand_unit(unit, in_operation, reranker) for unit in name.units]
        chosen = {keys[0].unit: keys[0] for keys in expansions}
        for keys in expansions:
            for each in keys[1:]:
                if chosen.setdefault(each.unit, each).cover < each.cover:
                    chosen[each.unit] = each
        self.units = list(chosen)
        pairs = _list_pairs(expansions)
        pieces = dict.fromkeys([piece for keys in expansions for piece in keys[0].keys.pieces])
        own_keys = [each.keys.key for each in chosen.values()]
        self.keys = np.array([*own_keys, *pairs, *pieces], np.int64)
        self.rows = np.array([each.row for each in chosen.values()], np.intp)
        others = _OF_PAIRS_AND_PIECES.repeat((len(pairs), len(pieces)), axis=0)
        tallies = [value for each in chosen.values() for value in each.tally]
        of_units = np.array(tallies, np.float32).reshape(-1, len(_PAIR))
        self.tallies = np.concatenate([of_units, others])

        self.cover = np.zeros((len(chosen), len(expansions)), np.float32)
        places = {unit: place for place, unit in enumerate(chosen)}
        for column, keys in enumerate(expansions):
            for each in keys:
                self.cover[places[each.unit], column] = each.cover
        outside = parse_name(remove_asides(folded)) if _BRACKET.search(folded) else name
        presence = [1 if unit in outside.units else _ASIDE_WEIGHT for unit in name.units]
        self.presence = np.array(presence, np.float32)
        weight = sum(keys[0].tally.own for keys in expansions)
        paired = sum(keys[0].keys.is_paired for keys in expansions)
        self.totals = (weight, max(paired - 1, 0), len(pieces))
        self.traits = (in_operation, folded.isascii(), weight / 4)


@functools.lru_cache(1 << 15)
def _expand_unit(unit: str, in_operation: bool, reranker: Reranker) -> tuple[_Key, ...]:
    """Returns the unit as a key, and then each unit that it implies."""
    implications = standard_lexicon().implications(unit, in_operation)
    row, *rows = reranker.find_rows([unit, *(each.unit for each in implications)])
    own = unit_keys(unit)
    retrieval = 1 if own.is_paired else _DETAIL_WEIGHT
    keys = [_Key(unit, own, row, 1, Tally(float(reranker.rarities[row]), retrieval=retrieval))]
    for (other, steps, is_sure), row in zip(implications, rows, strict=True):
        rarity = float(reranker.rarities[row])
        if is_sure:
            tally = Tally(implied=rarity, steps=steps / 2, retrieval=_IMPLIED_WEIGHT)
        else:
            tally = Tally(suggested=rarity, steps=steps / 2, retrieval=_SUGGESTED_WEIGHT)
        cover = 1 if is_sure else _SUGGESTED_COVER
        keys.append(_Key(other, unit_keys(other), row, cover, tally))
    return tuple(keys)


def _list_pairs(expansions: list[tuple[_Key, ...]]) -> list[int]:
    """Returns the mention's pairs, where any unit may be replaced by a broader one."""
    role = standard_lexicon().role
    paired = [keys for keys in expansions if keys[0].keys.is_paired]
    # Between two listed words, a doctor may put any others.
    listed = [keys for keys in paired if role(keys[0].unit) in _BACKBONE]
    pairs: dict[int, None] = {}
    for units in (paired, listed) if len(listed) < len(paired) else (paired,):
        choices = [[each.keys.key for each in keys if each.cover == 1] for keys in units]
        for first, second in itertools.pairwise(choices):
            for one in first:
                for other in second:
                    pairs[pair_key(one, other)] = None
    return list(pairs)
