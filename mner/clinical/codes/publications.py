"""Reads the terminologies that have a format of their own."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from mner.clinical.codes.entries import Scope, Term
from mner.clinical.codes.grids import Grid
from mner.clinical.codes.systems import (
    FINDINGS,
    INTERVENTIONS,
    LOCAL,
    MEASUREMENTS,
    MEDICINES,
    find_system,
)
from mner.errors import MnerError
from mner.files import TABLE_ENCODING_FLAG, open_bytes, read_lines
from mner.patterns import lazy_pattern
from mner.records import Kind
from mner.tables import WRONG_QUOTES

_OBO_VALUE = lazy_pattern(r"(?:[^\\!{]|\\.)*")
_OBO_EXACT_SYNONYM = lazy_pattern(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b')
_OBO_ESCAPE = lazy_pattern(r"\\(.)")

# The columns of RXNCONSO.RRF.
_RXCUI, _SOURCE, _TERM_TYPE, _STRING, _SUPPRESS = 0, 11, 12, 14, 16
_RXNORM_SYNONYM_TYPES = frozenset({"SY", "TMSY", "PSN", "ET"})

OMOP_CONCEPTS = ("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_code")
OMOP_SYNONYMS = ("concept_id", "concept_synonym_name")
# What the concepts of each domain are for. Any other, such as Device, is for no known kind.
_OMOP_DOMAINS = {
    "Condition": FINDINGS,
    "Observation": FINDINGS | {Kind.HABIT, Kind.ALLERGEN, Kind.ORGANISM, Kind.TEST},
    "Drug": MEDICINES,
    "Procedure": INTERVENTIONS,
    "Measurement": MEASUREMENTS,
    "Spec Anatomic Site": frozenset({Kind.ANATOMY}),
}


def read_icd10cm(path: Path, _encoding: str) -> list[Term]:
    """Reads the tabular list of ICD-10-CM. Inclusion terms are synonyms."""
    with open_bytes(path) as file:
        try:
            root = ElementTree.parse(file).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise MnerError(f"{path} is not well-formed XML: {error}") from None
    if root.tag != "ICD10CM.tabular":
        raise MnerError(f"{path} is XML, but not the tabular list of ICD-10-CM")
    scope = Scope(kinds=FINDINGS)
    terms = []
    # A code follows those that subdivide it, so that J18.9 wins over J18, which has its name.
    for diag in sorted(root.iter("diag"), key=lambda diag: f"{diag.findtext('name')}~"):
        code, name = diag.findtext("name", "").strip(), diag.findtext("desc", "").strip()
        notes = [*diag.iterfind("inclusionTerm/note"), *diag.iterfind("includes/note")]
        names = [name, *((note.text or "").strip() for note in notes)]
        terms += [
            Term(code, text, "ICD-10-CM", scope, is_synonym=index > 0)
            for index, text in enumerate(names)
            if code and text
        ]
    return terms


def read_obo(path: Path, encoding: str) -> list[Term]:
    """Reads an ontology's terms with their exact synonyms. A term's prefix is its system."""
    terms = []
    for tags in _read_stanzas(path, encoding):
        if not {"id", "name"} <= tags.keys() or tags.get("is_obsolete", [""])[0].startswith("true"):
            continue
        code, name = _to_obo_value(tags["id"][0]), _to_obo_value(tags["name"][0])
        exact = filter(None, map(_OBO_EXACT_SYNONYM.match, tags.get("synonym", [])))
        names = [name, *(_OBO_ESCAPE.sub(r"\1", synonym[1]) for synonym in exact)]
        prefix = code.partition(":")[0]
        scope = Scope(kinds=system.kinds) if (system := find_system(prefix)) else Scope()
        terms += [Term(code, text, prefix, scope, index > 0) for index, text in enumerate(names)]
    return terms


def _read_stanzas(path: Path, encoding: str) -> list[dict[str, list[str]]]:
    """Returns the values of each tag, for each stanza that is a term."""
    stanzas: list[dict[str, list[str]]] = []
    tags: dict[str, list[str]] = {}
    for line in map(str.strip, read_lines(path, encoding, flag=TABLE_ENCODING_FLAG)):
        if line.startswith("["):
            tags = {}
            if line == "[Term]":
                stanzas.append(tags)
        else:
            tag, _, value = line.partition(":")
            tags.setdefault(tag, []).append(value.strip())
    return stanzas


def _to_obo_value(text: str) -> str:
    """Returns a value without its modifiers, its comment and its escapes."""
    value = _OBO_VALUE.match(text)
    return _OBO_ESCAPE.sub(r"\1", value[0]).strip() if value else ""


def read_rxnorm(path: Path, encoding: str) -> list[Term]:
    """Reads RXNCONSO.RRF. Other sources' names for a concept of RxNorm are synonyms."""
    scope = Scope(kinds=MEDICINES)
    terms = []
    for number, line in enumerate(read_lines(path, encoding, flag=TABLE_ENCODING_FLAG), start=1):
        cells = line.rstrip("\r\n").split("|")
        if not line.strip():
            continue
        if len(cells) <= _SUPPRESS or not cells[_RXCUI].isdigit():
            raise MnerError(f"{path}:{number} is no row of RxNorm's RXNCONSO.RRF")
        if cells[_SUPPRESS] in ("N", ""):
            is_own = cells[_SOURCE] == "RXNORM" and cells[_TERM_TYPE] not in _RXNORM_SYNONYM_TYPES
            terms.append(Term(cells[_RXCUI], cells[_STRING], "RxNorm", scope, not is_own))
    named = {term.code for term in terms if not term.is_synonym}
    return [term for term in terms if term.code in named]


def has_columns(grid: Grid, columns: tuple[str, ...]) -> bool:
    """Whether the grid's first row has all these headings."""
    return _find_delimiter(grid, columns) is not None


def read_omop_concepts(grid: Grid) -> dict[str, Term]:
    """Returns the valid concepts of OMOP's CONCEPT, by their ids.

    Like any delimited text with a plain header, it withholds no sure code from any label.
    """
    scopes = {name: Scope(kinds=kinds, is_loose=True) for name, kinds in _OMOP_DOMAINS.items()}
    other = Scope(kinds=frozenset({Kind.UNKNOWN}), is_loose=True)
    concepts = {}
    for row in _read_omop_rows(grid, OMOP_CONCEPTS):
        code, name = row["concept_code"], row["concept_name"]
        if code and name and row.get("invalid_reason") not in ("D", "U"):
            scope = scopes.get(row["domain_id"].partition("/")[0], other)
            concepts[row["concept_id"]] = Term(code, name, row["vocabulary_id"] or LOCAL, scope)
    return concepts


def read_omop_synonyms(grid: Grid, concepts: Mapping[str, Term]) -> list[Term]:
    """Returns the rows of OMOP's CONCEPT_SYNONYM that belong to the concepts."""
    return [
        term._replace(name=row["concept_synonym_name"], is_synonym=True)
        for row in _read_omop_rows(grid, OMOP_SYNONYMS)
        if (term := concepts.get(row["concept_id"])) and row["concept_synonym_name"]
    ]


def _find_delimiter(grid: Grid, columns: tuple[str, ...]) -> str | None:
    headers = (row for row in grid.opening if row.line == 1)
    fitting = (row for row in headers if {cell.lower() for cell in row.cells} >= set(columns))
    return next((row.delimiter for row in fitting), None)


def _read_omop_rows(grid: Grid, columns: tuple[str, ...]) -> Iterator[dict[str, str]]:
    """Yields each row by its headings. Athena separates with tabs, and a quote there is text."""
    rows = grid.rows(1, _find_delimiter(grid, columns) or "")
    header = next(rows)
    headings = [cell.strip().lower() for cell in header.cells]
    is_unquoted = header.delimiter == "\t" and '"' not in header.raw
    for row in rows:
        if row.has_wrong_quotes and not is_unquoted:
            raise MnerError(f"{grid.place}:{row.line}: {WRONG_QUOTES}")
        lines = [line.split("\t") for line in row.raw.split("\n") if line.strip()]
        # A spreadsheet quotes a name that holds a tab or a line break, and then the widths differ.
        is_literal = row.has_wrong_quotes or all(len(cells) == len(headings) for cells in lines)
        for cells in lines if is_unquoted and is_literal else [row.cells]:
            values = dict(zip(headings, map(str.strip, cells), strict=False))
            if all(map(values.__contains__, columns)):
                yield values
            elif any(values.values()):
                raise MnerError(f"{grid.place}:{row.line}: fewer cells than the header names")
