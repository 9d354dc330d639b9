"""Reads the public Chinese data from the folder that holds all the corpora."""

import csv
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import openpyxl

from mner.corpus.reading import read_corpus
from mner.tagger import IDENTIFIERS
from mner.text.lexicon import Lexicon
from mner.text.tokens import tokenize
from recipes.clinical.corpus import training_notes
from recipes.clinical.labelling import UnlabelledText, with_hints

_FINDINGS, _TESTS = ("disease", "symptom"), ("imaging", "lab_test", "test")
_CMEDQANER_LABELS = {
    "disease": _FINDINGS,
    "symptom": _FINDINGS,
    "drug": ("drug",),
    "treatment": ("drug", "procedure"),
    "test": _TESTS,
}
_CMEDQA_CHARACTERS = 150_000
# A name as a clinician would write it, and not as only a classification does.
_PLAIN_NAME = re.compile(r"(?!.*(其他|特指|分类|NEC|或|的))[\w-]{2,14}")
_DRUG_COLUMNS = ("药品名称", "产品名称")
_INVENTED_IDENTIFIERS = 20_000


def texts(data: Path) -> dict[str, list[UnlabelledText]]:
    """Returns the texts for the teacher to label, by their source."""
    questions = read_corpus(data / "cmedqaner/train.jsonl")
    return {
        "cmb-clin": list(map(UnlabelledText, _cases(data))),
        "cmedqaner": [with_hints(document, _CMEDQANER_LABELS) for document in questions],
        "cmedqa": list(map(UnlabelledText, _richest_answers(data))),
    }


def words(data: Path) -> list[str]:
    """Returns THUOCL's medical words, which have no labels."""
    lines = (data / "terms/thuocl-medical.txt").read_text("utf-8-sig").splitlines()
    return [line.split()[0] for line in lines]


def names(data: Path) -> dict[str, list[str]]:
    """Returns names to swap into the notes, by their label. They never join the lexicon."""
    tables = data / "code-tables/zh"
    found: defaultdict[str, set[str]] = defaultdict(set)
    for code, name in _coded_names(tables / "ICD10国临版v2.0.dat"):
        if code < "U":  # the later chapters are causes and circumstances
            found["symptom" if code.startswith("R") else "disease"].add(name)
    for code, name in _coded_names(tables / "ICD9CM3国临版v3.0.dat"):
        found[_procedure_label(code, name)].add(name)
    for product in json.loads((tables / "trade-names.json").read_bytes()):
        found["drug"] |= {product["name"], product.get("brandName", "")}
    for file in ("医保药品目录.xlsx", "进口药品本位码.xlsx"):
        found["drug"].update(_drug_names(tables / file))
    plain = {label: sorted(filter(_PLAIN_NAME.fullmatch, each)) for label, each in found.items()}
    return plain | _identifiers(data / "places-and-names")


def _cases(data: Path) -> Iterator[str]:
    for case in json.loads((data / "cmb-clin/CMB-test-qa.json").read_bytes()):
        yield case["description"]
        yield from (f"{pair['question']}\n{pair['answer']}" for pair in case["QA_pairs"])


def _richest_answers(data: Path) -> Iterator[str]:
    """Yields the answers of cMedQA that bring the most new medical words for their length."""
    answers = {
        row[-1]
        for file in data.glob("unlabelled-zh/cmedqa-*.tsv")
        for row in csv.reader(file.read_text("utf-8").splitlines(), delimiter="\t")
    }
    lexicon = Lexicon(words(data))
    unseen = {
        answer: set(lexicon.match(tokenize(answer)[0]).ids.tolist()) for answer in sorted(answers)
    }
    characters = 0
    while characters < _CMEDQA_CHARACTERS:
        best = max(unseen, key=lambda answer: len(unseen[answer]) / (len(answer) + 30))
        seen = unseen.pop(best)
        for others in unseen.values():
            others -= seen
        characters += len(best)
        yield best


def _coded_names(path: Path) -> Iterator[tuple[str, str]]:
    for line in path.read_text("utf-8-sig").splitlines():
        code, _, name = line.partition(" ")
        yield code, name.strip()


def _procedure_label(code: str, name: str) -> str:
    """ICD-9-CM-3 also holds examinations, which are not procedures here."""
    if code.startswith(("87", "88", "92.0", "92.1")) or name.endswith("造影"):
        return "imaging"
    is_test = code.startswith("89") or re.search("检查|活检|测定|测量|监测|试验|评估|评定", name)
    return "test" if is_test else "procedure"


def _drug_names(path: Path) -> Iterator[str]:
    """Yields the column of names in every sheet, without the forms and kinds in brackets."""
    for sheet in openpyxl.load_workbook(path, read_only=True):
        _, header, *rows = sheet.values
        column = next(index for index, cell in enumerate(header) if cell in _DRUG_COLUMNS)
        for row in rows:
            if isinstance(cell := row[column], str) and cell not in _DRUG_COLUMNS:
                yield re.split(r"[\s(（]", cell.strip())[0]


def _identifiers(folder: Path) -> dict[str, list[str]]:
    """Invents names, addresses and hospitals from real surnames and places."""
    rng = random.Random(0)
    _, *rows = openpyxl.load_workbook(folder / "surnames.xlsx").worksheets[0].values
    surnames, weights = [str(row[0]) for row in rows], [float(str(row[1])) ** 0.5 for row in rows]
    cities, areas, streets = (
        _places(folder / f"{level}.csv") for level in ("cities", "areas", "streets")
    )
    of_villages = [character for street in streets.values() for character in street[:2]]
    of_people = _given_name_characters()
    found = defaultdict(list)
    for code in rng.sample(sorted(streets), _INVENTED_IDENTIFIERS):
        places = [cities.get(code[:4], "").replace("市辖区", ""), areas.get(code[:6], "")]
        street = f"{streets[code]}{_pick(of_villages, 2, rng)}{rng.choice('村路街巷')}"
        number = rng.choice(["", f"{rng.randint(1, 300)}号"])
        hospital = rng.choice(["人民医院", "中医院", "妇幼保健院", "中心医院", "第二人民医院"])
        surname = rng.choices(surnames, weights)[0]
        # Villages are named with much the same characters as people are, and with rarer ones.
        given = rng.choice([of_people, of_people, of_villages])
        found["name"].append(surname + _pick(given, rng.choice([1, 2, 2]), rng))
        found["address"].append("".join(places[rng.randint(0, 2) :]) + street + number)
        found["organization"].append(rng.choice(places) + hospital)
    return found


def _given_name_characters() -> list[str]:
    """Returns the characters after the surname, of each three-character name in our notes."""
    found = {
        note.text[span.start : span.end]
        for note in training_notes("zh")
        for span in note.spans[IDENTIFIERS]
        if span.label == "name" and span.end - span.start == 3
    }
    return [character for name in sorted(found) if name.isalpha() for character in name[1:]]


def _pick(characters: Sequence[str], count: int, rng: random.Random) -> str:
    return "".join(rng.choices(characters, k=count))


def _places(path: Path) -> dict[str, str]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["code"]: row["name"] for row in csv.DictReader(file)}
