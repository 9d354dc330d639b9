"""Brings two corpora to one label set, and fills in the symptoms that cehrner leaves out."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.spans import Span
from recipes.zh_clinical.sources import TERMS, repaired

CEHRNER_LABELS = {
    "疾病和诊断": "disease",
    "症状": "symptom",
    "解剖部位": "anatomy",
    "药物": "drug",
    "手术": "procedure",
    "实验室检验": "lab_test",
    "影像检查": "imaging",
}
_CMEDQANER_LABELS = {"disease": "disease", "symptom": "symptom", "body": "anatomy", "drug": "drug"}
# These are wider than any label of ours, so they only say what a stretch might be.
_CMEDQANER_HINTS = {"treatment": ("procedure", "drug"), "test": ("lab_test", "imaging")}
# cmedqaner calls these drugs. In a hospital record they are not.
_TOO_VAGUE = frozenset({"中药", "西药"})
# Nor are these symptoms there, though they are in cmedqaner.
_NO_SYMPTOMS = frozenset({"肿瘤", "不适", "排便", "情绪", "镇痛", "粘液", "黏液"})
_BRAT_DISEASE_ACRONYM = re.compile(r"\tDisease_disorder [\d ]+\t([A-Z]{3,6})$", re.MULTILINE)

_SYMPTOMS = frozenset(
    re.sub("#.*", "", Path(__file__).with_name("symptoms.txt").read_text("utf-8")).split()
)


def labelled_documents(data: Path, split: str) -> list[Document]:
    forum = [_from_forum(each) for each in read_corpus(data / f"cmedqaner/{split}.jsonl")]
    published = [
        each.rename_labels(CEHRNER_LABELS) for each in read_corpus(data / f"cehrner/{split}.jsonl")
    ]
    hospital = _with_symptoms([repaired(each) for each in published], _possible_symptoms(data))
    # The damaged text is learned too, so that scores on cehrner as published mean something.
    damaged = [
        replace(labelled, text=original.text)
        for labelled, original in zip(hospital, published, strict=True)
    ]
    return hospital + damaged + 2 * forum


def disease_acronyms(data: Path) -> list[Document]:
    """Makes examples of English acronyms, which Chinese notes use and cehrner hardly has.

    Each is a document of its own. Mention swapping then carries it into Chinese sentences.
    """
    annotations = [file.read_text("utf-8") for file in (data / "maccrobat/train").glob("*.ann")]
    acronyms = sorted(set(_BRAT_DISEASE_ACRONYM.findall("\n".join(annotations))))
    return [Document(acronym, (Span(0, len(acronym), "disease"),)) for acronym in acronyms]


def _from_forum(document: Document) -> Document:
    spans, uncertain = [], []
    for span in document.spans:
        mention = document.text[span.start : span.end]
        label = _CMEDQANER_LABELS.get(span.label)
        if mention in _TOO_VAGUE:
            continue
        if label and span not in document.misplaced:
            spans.append(replace(span, label=label))
        else:
            hints = (label,) if label else _CMEDQANER_HINTS.get(span.label, ())
            uncertain += [replace(span, label=hint) for hint in hints]
    return Document(document.text, tuple(spans), tuple(uncertain), origin=document.origin)


def _possible_symptoms(data: Path) -> set[str]:
    listed = {word for word in TERMS.words if "symptom" in TERMS.labels_of(word)}
    in_forum = {
        document.text[span.start : span.end]
        for document in map(_from_forum, read_corpus(data / "cmedqaner/train.jsonl"))
        for span in document.spans
        if span.label == "symptom"
    }
    return {word for word in listed | in_forum if len(word) > 1} - _NO_SYMPTOMS


def _with_symptoms(documents: list[Document], possible: Iterable[str]) -> list[Document]:
    """Labels our list's words where no entity stands, and leaves the `possible` ones open."""
    certain_pattern, possible_pattern = _any_of(_SYMPTOMS), _any_of({*_SYMPTOMS, *possible})
    filled = []
    for document in documents:
        spans = (*document.spans, *_unclaimed(certain_pattern, document.text, document.spans))
        uncertain = (*document.uncertain, *_unclaimed(possible_pattern, document.text, spans))
        filled.append(replace(document, spans=spans, uncertain=uncertain))
    return filled


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=lambda word: (-len(word), word))
    return re.compile("|".join(map(re.escape, longest_first)))


def _unclaimed(pattern: re.Pattern[str], text: str, claimed: Iterable[Span]) -> list[Span]:
    characters = list(text)
    for span in claimed:
        characters[span.start : span.end] = "\0" * (span.end - span.start)
    return [Span(*match.span(), "symptom") for match in pattern.finditer("".join(characters))]
