"""Gathers the texts that the reranker learns from, each with its table and its right codes."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mner.clinical.codes.entries import Term
from mner.clinical.codes.loading import read_tables
from mner.records import Kind
from recipes.coding.wordings import Doctor

_HERE = Path(__file__).parent
# Stray words come from the names this near in the table.
_NEIGHBOURHOOD = 150
_EXTENSION = re.compile(r"(?:(?<=^\d\d\.\w\w)|(?<=^[A-Z]\d\d\.\w))\w\w.*")


class Lesson(NamedTuple):
    """A text to link.

    Attributes:
        codes: The right code, or several that are as good, with spaces between them.
        is_hidden: Whether the text is a name in the table, which must not be found.
        is_invented: Whether the pair was made by rule, so that another name may fit better.
    """

    text: str
    codes: str
    is_hidden: bool = False
    is_invented: bool = False


class Course(NamedTuple):
    """A table, with texts to learn from, and texts that are held out for calibration."""

    terms: list[Term]
    kind: Kind
    lessons: list[Lesson]
    held_out: list[Lesson]


def list_courses(data: Path, rng: random.Random) -> list[Course]:
    """Returns a course for operations, for diagnoses, and for each of two English tables."""
    chinese, english = data / "code-tables/zh", data / "code-tables/en"
    operations, diagnoses, icd10cm, *crosswalks = read_tables(
        [
            chinese / "ICD9CM3国临版v3.0.dat",
            chinese / "ICD10国临版v2.0.dat",
            english / "icd10cm_tabular_2021.xml",
            chinese / "ICD-9北京版8.0与医保版2.0对照.csv",
            chinese / "ICD-10北京版7.0与国临版2.0对照.csv",
            chinese / "ICD-10国临版2.0与医保版2.0对照.csv",
        ]
    )
    abstracts = _read_ncbi(data / "ncbi-disease/pubtator/train.txt")
    doctor = Doctor(rng)

    def teach(terms: list[Term], invented: int, hidden: int) -> list[Lesson]:
        own = [term for term in terms if not term.is_synonym]
        # Without its own name, an extension falls back on a broader name or on its heading.
        lessons = [
            Lesson(term.name, _EXTENSION.sub("00", term.code), is_hidden=True, is_invented=True)
            for term in rng.sample(own, hidden)
        ]
        return lessons + list(_invent(own, invented, doctor, rng, terms is operations))

    included = [Lesson(term.name, term.code, is_hidden=True) for term in icd10cm if term.is_synonym]
    return [
        Course(
            operations,
            Kind.PROCEDURE,
            teach(operations, 15_000, 3000) + _cross(crosswalks[:1], operations),
            _read_wordings("operations.tsv"),
        ),
        Course(
            diagnoses,
            Kind.DISEASE,
            teach(diagnoses, 13_000, 3000) + _cross(crosswalks[1:], diagnoses),
            _read_wordings("diagnoses.tsv"),
        ),
        Course(icd10cm, Kind.DISEASE, teach(icd10cm, 3500, 300) + rng.sample(included, 2000), []),
        Course(
            abstracts,
            Kind.DISEASE,
            teach(abstracts, 1000, 0) + [Lesson(term.name, term.code, True) for term in abstracts],
            [],
        ),
    ]


def _invent(
    terms: Sequence[Term], count: int, doctor: Doctor, rng: random.Random, is_operation: bool
) -> Iterator[Lesson]:
    """Yields wordings of the names. Short names are the common ones, and are chosen more often."""
    weights = [max(len(term.name), 5) ** -1.5 for term in terms]
    for place in rng.choices(range(len(terms)), weights, k=count):
        near = terms[max(0, place - _NEIGHBOURHOOD) : place + _NEIGHBOURHOOD]
        text = doctor.reword(terms[place].name, [t.name for t in near], is_operation=is_operation)
        yield Lesson(text, terms[place].code, is_invented=True)


def _cross(crosswalks: Sequence[list[Term]], terms: Sequence[Term]) -> list[Lesson]:
    """Returns the names that a crosswalk maps to a code of the table under another name."""
    codes = {term.name: term.code for term in terms}
    lessons = []
    for crosswalk in crosswalks:
        names = {term.code: term.name for term in crosswalk if not term.is_synonym}
        lessons += [
            Lesson(term.name, codes[names[term.code]], is_hidden=term.name in codes)
            for term in crosswalk
            if term.is_synonym and names[term.code] in codes
        ]
    return list(dict.fromkeys(lessons))


def _read_wordings(name: str) -> list[Lesson]:
    rows = (_HERE / name).read_text("utf-8").splitlines()[1:]
    return [Lesson(text, code) for text, code in (row.split("\t") for row in rows)]


def _read_ncbi(path: Path) -> list[Term]:
    """Returns each spelling of the corpus that is no abbreviation, with its concept."""
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    concepts = {
        row[3].lower(): row[5].strip() for row in rows if len(row) == 6 and not row[3].isupper()
    }
    return [Term(code, name) for name, code in concepts.items()]
