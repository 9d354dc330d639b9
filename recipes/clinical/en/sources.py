"""Reads the public English data from the folder that holds all the corpora."""

import csv
import json
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from recipes.clinical.labelling import UnlabelledText, with_hints

_FINDINGS = ("disease", "symptom")
_MACCROBAT_LABELS = {
    "Disease_disorder": _FINDINGS,
    "Sign_symptom": _FINDINGS,
    "Medication": ("drug",),
    "Therapeutic_procedure": ("procedure",),
    "Diagnostic_procedure": ("test",),
}
_CHIA_LABELS = {
    "Condition": (*_FINDINGS, "habit"),
    "Drug": ("drug", "allergen"),
    "Procedure": ("procedure", "test"),
    "Device": ("procedure",),
    "Measurement": ("test",),
}
# A name as a clinician would write it, and not as only a classification does.
_PLAIN_NAME = re.compile(
    r"(?!.*\b(other|unspecified|specified|nos|elsewhere|or|and|with|without|due|in|symptom)\b)"
    r"[a-z][a-z0-9'-]{2,}( [a-z0-9'-]+){0,4}"
)


def texts(data: Path) -> dict[str, list[UnlabelledText]]:
    """Returns the texts for the teacher to label, by their source."""
    visits = [row["note"] for file in sorted(data.glob("aci-bench/*.csv")) for row in _rows(file)]
    consultations = [
        json.loads(file.read_bytes())["note"] for file in sorted(data.glob("primock57/*.json"))
    ]
    reports = read_corpus(data / "maccrobat/train")
    return {
        "aci-bench": list(map(UnlabelledText, visits)),
        "primock57": list(map(UnlabelledText, consultations)),
        "maccrobat": [with_hints(document, _MACCROBAT_LABELS) for document in reports],
        "chia": [with_hints(document, _CHIA_LABELS) for document in _trial_criteria(data)],
    }


def words(data: Path) -> list[str]:
    """Returns no words, since no English list without labels may join the lexicon."""
    return []


def names(data: Path) -> dict[str, list[str]]:
    """Returns names to swap into the notes, by their label. They never join the lexicon."""
    tables = data / "code-tables/en"
    found: defaultdict[str, list[str]] = defaultdict(list)
    for diagnosis in ElementTree.parse(tables / "icd10cm_tabular_2021.xml").iter("diag"):
        if (code := diagnosis.findtext("name", "")) < "U":  # the later chapters are circumstances
            terms = [*diagnosis.findall("desc"), *diagnosis.findall("inclusionTerm/note")]
            label = "symptom" if code.startswith("R") else "disease"
            found[label] += [re.sub(", unspecified$| NOS$", "", term.text or "") for term in terms]
    ontology = (tables / "symp.obo").read_text("utf-8")
    found["symptom"] += re.findall(r'^(?:name: |synonym: ")(?!obsolete)([^"\n]+)', ontology, re.M)
    found["drug"] += [row["label"] for row in _rows(tables / "ingredient.tsv", "\t")]
    products = (tables / "branded_drug.tsv").read_text("utf-8")
    found["drug"] += re.findall(r"\[(.+?)\]", products)
    plain = {
        label: set(filter(_PLAIN_NAME.fullmatch, map(str.lower, each)))
        for label, each in found.items()
    }
    # Dictation drops the hyphens of an eponym.
    plain["disease"] |= {name.replace("-", " ") for name in plain["disease"]}
    abbreviations = list(_abbreviations(data))
    return {
        label: sorted(each | {short for short, sense in abbreviations if sense in each})
        for label, each in plain.items()
    }


def _trial_criteria(data: Path) -> list[Document]:
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(data / "chia/chia_without_scope.zip") as archive:
            archive.extractall(folder)
        return read_corpus(Path(folder, "chia_without_scope"))


def _abbreviations(data: Path) -> Iterator[tuple[str, str]]:
    """Yields each abbreviation of three letters or more with its usual sense."""
    for file in sorted(data.glob("abbreviations/vanderbilt_*.txt")):
        for row in _rows(file, "\t"):
            if len(row["abbreviation"]) >= 3 and float(row["frequency"]) > 0.8:
                yield row["abbreviation"], row["sense"].lower()


def _rows(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))
