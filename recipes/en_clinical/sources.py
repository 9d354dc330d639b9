"""The public data behind en-clinical, read from the folder that holds all the corpora."""

from dataclasses import replace
from pathlib import Path

from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.training.metrics import restrict_labels
from recipes.terms import TermLists

MACCROBAT_LABELS = {
    "Disease_disorder": "disease",
    "Sign_symptom": "symptom",
    "Biological_structure": "anatomy",
    "Medication": "drug",
    "Therapeutic_procedure": "procedure",
    "Diagnostic_procedure": "test",
}
TERMS = TermLists(Path(__file__).with_name("terms"))

_HISTORIES = ("History", "Family_history")


def case_reports(data: Path, split: str) -> list[Document]:
    """Reads a split as published, except that the histories of the train split are labelled."""
    published = read_corpus(data / "maccrobat" / split)
    kept = restrict_labels(((document, ()) for document in published), MACCROBAT_LABELS)
    documents = [document.rename_labels(MACCROBAT_LABELS) for document, _ in kept]
    return list(map(_with_histories, documents, published)) if split == "train" else documents


def abstracts(data: Path) -> list[Document]:
    """Reads sentences full of diseases and drugs. Their labels, of other rules, are left out."""
    files = [data / corpus / "train.tsv" for corpus in ("ncbi-disease", "bc5cdr-chem")]
    return [Document(document.text, ()) for file in files for document in read_corpus(file)]


def _with_histories(document: Document, published: Document) -> Document:
    """Labels the terms within each history. MACCROBAT often marks a past illness only so."""
    histories = [span for span in published.spans if span.label in _HISTORIES]
    listed = [
        term
        for term in TERMS.unclaimed(document.text, document.spans)
        if any(history.start <= term.start and term.end <= history.end for history in histories)
    ]
    unlisted = [replace(history, label="disease") for history in histories]
    first_labels = {(term.start, term.end): term for term in reversed(listed)}.values()
    return replace(document, spans=(*document.spans, *first_labels), uncertain=tuple(unlisted))
