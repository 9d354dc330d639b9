"""How often mner's codes are right, and how fast they come, beside TF-IDF.

python -m benchmarks.codes DATA [--split dev] [--only operations diagnoses ncbi speed]
"""

import argparse
import json
import random
import resource
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from mner import Entity, Extractor, Options, Record
from mner.clinical.codes import Terms, load_terms
from mner.clinical.codes.entries import Term
from mner.clinical.codes.examples import read_examples
from mner.clinical.codes.loading import read_tables
from mner.records import Kind
from mner.settings import Settings
from recipes.coding.wordings import Doctor

Case = tuple[str, set[str]]  # a field, and the standard names of its parts
_CHUNK = 100


def fit_tfidf(
    names: Sequence[str], *, is_english: bool = False
) -> Callable[[Sequence[str]], list[int]]:
    """Returns a function that finds each text's nearest name, by character n-grams."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]

    vectorizer = TfidfVectorizer(
        analyzer="char_wb" if is_english else "char", ngram_range=(3, 3) if is_english else (1, 2)
    )
    matrix = vectorizer.fit_transform(names).T.tocsr()

    def find_nearest(texts: Sequence[str]) -> list[int]:
        chunks = (texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK))
        scores = ((vectorizer.transform(chunk) @ matrix).toarray() for chunk in chunks)
        return [int(place) for each in scores for place in each.argmax(axis=1)]

    return find_nearest


def compute_f1(found: Sequence[set[str]], cases: Sequence[Case]) -> float:
    hits = sum(len(names & gold) for names, (_, gold) in zip(found, cases, strict=True))
    return 200 * hits / (sum(map(len, found)) + sum(len(gold) for _, gold in cases))


def report_fields(
    title: str, cases: list[Case], label: str, table: Path, examples: Path | None
) -> None:
    terms = load_terms(Settings(terms=(table,), examples=examples))
    assert terms
    texts = [text for text, _ in cases]
    options = Options(as_field=True, field_label=label, candidates=1)
    results = list(Extractor([], terms=terms).annotate_stream(texts, options))
    firsts = [[each.candidates[0] for each in r.entities if each.candidates] for r in results]
    sure = [{each.codes[0].display for each in r.entities if each.codes} for r in results]
    verdicts = [
        name in gold for names, (_, gold) in zip(sure, cases, strict=True) for name in names
    ]

    known = [(name, {name}) for name in terms.tables[0].displays.values()]
    for example in read_examples(examples, "utf-8", terms) if examples else []:
        known.append((example.text, {answer.term.name for answer in example.answers}))
    peer = [known[place][1] for place in fit_tfidf([name for name, _ in known])(texts)]
    figures = (
        compute_f1(peer, cases),
        compute_f1([{code.display for code in codes} for codes in firsts], cases),
        100 * sum(verdicts) / len(verdicts),
        100 * sum(map(bool, sure)) / len(sure),
    )
    bands: list[list[bool]] = [[], [], [], []]
    for codes, (_, gold) in zip(firsts, cases, strict=True):
        for code in codes:
            bands[min(int(4 * code.score), 3)].append(code.display in gold)
    shares = ", ".join(f"{100 * sum(band) / max(len(band), 1):.0f}" for band in bands)
    print(f"| {title} | {' | '.join(f'{figure:.1f}' for figure in figures)} | {shares} |")


def report_operations(data: Path) -> None:
    folder = data / "coding/operations"
    lines = (folder / "dev.tsv").read_text("utf-8").splitlines()[1:]
    cases = [(text, set(names.split("##"))) for text, names in (line.split("\t") for line in lines)]
    report_fields("Operations", cases, "procedure", folder / "table.tsv", None)
    report_fields("With examples", cases, "procedure", folder / "table.tsv", folder / "train.tsv")


def report_diagnoses(data: Path) -> None:
    folder = data / "coding/diagnoses"
    rows = json.loads((folder / "dev.json").read_text("utf-8"))
    cases = [(row["text"], set(row["normalized_result"].strip('"').split("##"))) for row in rows]
    report_fields("Diagnoses", cases, "disease", folder / "table.xlsx", None)


def read_abstracts(path: Path) -> list[tuple[Record, list[str]]]:
    """Returns each abstract with its gold mentions, and their concepts. Several count as one."""
    abstracts = []
    for block in path.read_text("utf-8").strip().split("\n\n"):
        title, body, *lines = block.splitlines()
        text = f"{title.split('|', 2)[2]} {body.split('|', 2)[2]}"
        rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[1]))
        spans = [(int(row[1]), int(row[2])) for row in rows]
        entities = [Entity(start, end, text[start:end], "disease") for start, end in spans]
        concepts = ["|".join(sorted(row[5].strip().split("|"))) for row in rows]
        abstracts.append((Record("", text, entities=entities), concepts))
    return abstracts


def report_ncbi(data: Path, split: str) -> None:
    folder = data / "ncbi-disease/pubtator"
    uses = Counter(
        (entity.text, concept)
        for record, concepts in read_abstracts(folder / "train.txt")
        for entity, concept in zip(record.entities or (), concepts, strict=True)
    )
    # The commonest come first, so that ties go to them for both methods.
    table = [Term(concept, name) for (name, concept), _ in uses.most_common()]
    abstracts = read_abstracts(folder / f"{split}.txt")
    records = [record for record, _ in abstracts]
    results = Extractor([], terms=Terms(table)).annotate_stream(records, Options(candidates=1))
    entities = [entity for result in results for entity in result.entities]
    gold = [concept for _, concepts in abstracts for concept in concepts]
    nearest = fit_tfidf([term.name for term in table], is_english=True)([e.text for e in entities])
    pairs = list(zip(entities, gold, strict=True))
    sure = [entity.codes[0].code == concept for entity, concept in pairs if entity.codes]
    counts = (
        sum(table[place].code == concept for place, concept in zip(nearest, gold, strict=True)),
        sum(
            concept in (code.code for code in entity.candidates or ()) for entity, concept in pairs
        ),
        len(sure),
        sum(map({term.code for term in table}.__contains__, gold)),
    )
    peer, first, coded, known = (f"{100 * count / len(gold):.1f}" for count in counts)
    print(f"| NCBI-disease | {peer} | {first} | {100 * sum(sure) / len(sure):.1f} | {coded} | |")
    print(f"\nThe table has the concept of {known}% of NCBI-disease's {len(gold)} mentions.")


def report_speed(data: Path) -> None:
    """Links invented wordings of diagnoses, against 100,000 Chinese and English names."""
    files = ("zh/ICD10国临版v2.0.dat", "en/icd10cm_tabular_2021.xml", "zh/ICD10医保版v2.0.dat")
    start = time.process_time()
    tables = read_tables([data / "code-tables" / name for name in files])
    table = [term for terms in tables for term in terms][:100_000]
    terms = Terms(table)
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"\n{len(table):,} names load in {seconds:.1f} s. The process has used {megabytes:.0f} MB."
    )

    rng = random.Random(0)
    doctor, names = Doctor(rng), [term.name for term in tables[0]]
    wordings = (doctor.reword(name, names, is_operation=False) for name in rng.sample(names, 4000))
    mentions = [text for text in dict.fromkeys(wordings) if not terms.has_name(text)]
    find_nearest = fit_tfidf([term.name for term in table])
    methods: dict[str, Callable[[], object]] = {
        "mner": lambda: [terms.link(text, Kind.DISEASE, count=1) for text in mentions],
        "TF-IDF": lambda: find_nearest(mentions),
    }
    for method, run in methods.items():
        start = time.process_time()
        run()
        rate = len(mentions) / (time.process_time() - start)
        print(f"{method}: {rate:,.0f} distinct mentions a second, none of them a name in the table")


def main() -> None:
    parts = ["speed", "operations", "diagnoses", "ncbi"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds coding, code-tables and ncbi-disease")
    parser.add_argument("--split", choices=["dev", "test"], default="dev", help="of NCBI-disease")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    data, wanted = arguments.data, arguments.only
    if "speed" in wanted:  # first, so that the memory is its own
        report_speed(data)
    print("\n| | TF-IDF | mner | Precision | Coverage | Right, by quarter of the score |")
    print("|---|--:|--:|--:|--:|---|")
    if "operations" in wanted:
        report_operations(data)
    if "diagnoses" in wanted:
        report_diagnoses(data)
    if "ncbi" in wanted:
        report_ncbi(data, arguments.split)


if __name__ == "__main__":
    main()
