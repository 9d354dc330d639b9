"""The public data behind zh-clinical, read from the folder that holds all the corpora."""

import csv
from dataclasses import replace
from pathlib import Path

from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.files import read_lines
from recipes.terms import TermLists

TERMS = TermLists(Path(__file__).with_name("terms"))

# cehrner was published with 上 and 下 exchanged, 双 and 两 exchanged, and 叒 for white space.
_CEHRNER_REPAIR = str.maketrans("上下双两叒", "下上两双 ")
# It also spells out control characters. Spaces of equal length keep the offsets.
_CEHRNER_ESCAPES = ("\\u0004", "\\u007f")

_SHINGLE = 16


def repaired(document: Document) -> Document:
    text = document.text.translate(_CEHRNER_REPAIR).replace('\\"', ' "')
    for escape in _CEHRNER_ESCAPES:
        text = text.replace(escape, " " * len(escape))
    return replace(document, text=text)


def pretraining_texts(data: Path) -> list[str]:
    hospital = [repaired(document) for document in read_corpus(data / "cehrner/train.jsonl")]
    forum = read_corpus(data / "cmedqaner/train.jsonl")
    return [document.text for document in hospital + forum] + _unlabelled_texts(data)


def listed_terms(data: Path) -> list[str]:
    thuocl = [row[0] for row in _rows(data / "terms/thuocl-medical.txt")]
    icd10 = [row[1] for row in _rows(data / "terms/icd10-cn.tsv")[1:]]
    return thuocl + icd10


def _unlabelled_texts(data: Path) -> list[str]:
    """Reads cMedQA, without the text that it shares with cmedqaner's held-out splits."""
    held_out = {
        shingle
        for split in ("dev", "test")
        for document in read_corpus(data / f"cmedqaner/{split}.jsonl")
        for shingle in _shingles(document.text)
    }
    files = sorted((data / "unlabelled-zh").glob("*.tsv"))
    texts = dict.fromkeys(text for file in files for row in _rows(file) for text in row[1:])
    return [text for text in texts if held_out.isdisjoint(_shingles(text))]


def _shingles(text: str) -> list[str]:
    return [text[start : start + _SHINGLE] for start in range(max(len(text) - _SHINGLE, 0) + 1)]


def _rows(path: Path) -> list[list[str]]:
    return [row for row in csv.reader(read_lines(path), delimiter="\t") if row]
