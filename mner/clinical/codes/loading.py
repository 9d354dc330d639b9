"""Reads the files that `--terms` names, whatever their formats."""

from collections.abc import Sequence
from pathlib import Path

from mner.clinical.codes import publications
from mner.clinical.codes.entries import Scope, Term
from mner.clinical.codes.grids import Grid, open_grids
from mner.clinical.codes.publications import OMOP_CONCEPTS, OMOP_SYNONYMS, has_columns
from mner.clinical.codes.systems import find_system
from mner.clinical.codes.table import read_terms
from mner.errors import MnerError

_AUTOMATIC = "auto"
_READERS = {
    ".xml": publications.read_icd10cm,
    ".obo": publications.read_obo,
    ".rrf": publications.read_rxnorm,
}


def read_tables(
    paths: Sequence[Path], encoding: str = "utf-8", systems: Sequence[str] = ()
) -> list[list[Term]]:
    """Returns the terms of each file. OMOP's synonyms join its concepts.

    Raises:
        MnerError: If a file is unclear or has no terms, or `systems` does not have one for each.
    """
    if systems and len(systems) != len(paths):
        raise MnerError(
            f"give one --system for each --terms, in their order; use {_AUTOMATIC} to skip one"
        )
    tables: list[tuple[list[Term], str]] = []
    concepts: list[tuple[dict[str, Term], list[Term]]] = []
    synonyms: list[Grid] = []
    for path, system in zip(paths, systems or [_AUTOMATIC] * len(paths), strict=True):
        if reader := _READERS.get(path.suffix.lower()):
            terms = reader(path, encoding)
        elif (grids := open_grids(path, encoding)) and has_columns(grids[0], OMOP_SYNONYMS):
            synonyms.append(grids[0])
            continue
        elif grids and has_columns(grids[0], OMOP_CONCEPTS):
            by_id = publications.read_omop_concepts(grids[0])
            concepts.append((by_id, terms := list(by_id.values())))
        else:
            terms = read_terms(grids)
        if not terms:
            raise MnerError(f"{path} has no row with both a code and a name")
        tables.append((terms, system))
    for grid in synonyms:
        if not concepts:
            raise MnerError(
                f"{grid.place} has only synonyms; also name OMOP's CONCEPT with --terms"
            )
        by_id, terms = concepts[-1]
        terms += publications.read_omop_synonyms(grid, by_id)
    return [_name_system(terms, system) for terms, system in tables]


def _name_system(terms: list[Term], name: str) -> list[Term]:
    """Gives the terms a system. If mner knows it, those without a label serve only its kinds."""
    if name.lower() in (_AUTOMATIC, ""):
        return terms
    system = find_system(name)
    scope = Scope(kinds=system.kinds) if system and system.kinds else None
    return [
        term._replace(system=name, scope=term.scope if term.scope.label or not scope else scope)
        for term in terms
    ]
