"""Shows what fine-tuning `zh-clinical` on cEHRNER gains there, and loses on other wards.

    OMP_NUM_THREADS=1 python -m benchmarks.fine_tuning DATA/cehrner

It trains on the first records of the shuffled train split, and the dev split chooses the epoch.
The other wards are our held-out specialties. Scores are strict F1, in per cent.
"""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from mner.cli.training_job import TrainingJob
from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.models.catalogue import locate
from mner.models.model import Model
from mner.models.storage import load_model
from mner.tagger import MENTIONS
from mner.training import metrics
from recipes.clinical.corpus import dev_notes

START = "zh-clinical"
# More records get fewer epochs, so that the whole takes under ten minutes on one core.
EPOCHS = {10: 10, 50: 6, 200: 3}
# cEHRNER marks only those symptoms that name a body part, and marks that part as anatomy.
COMPARABLE_LABELS = ("疾病和诊断", "药物", "手术", "实验室检验", "影像检查")


def fine_tune(train: Sequence[Document], dev: Sequence[Document], settings: list[str]) -> Model:
    """Does what `mner train abs-hdl --init zh-clinical` does."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        TrainingJob(
            recipe="abs-hdl",
            assignments=settings,
            flags={},
            init=START,
            output=Path(folder),
            overwrite=False,
            encoding="utf-8",
            device="cpu",
            trust_gold=False,
        ).run(lambda: train, dev)
        return load_model(Path(folder))


def score_ward(model: Model, documents: Sequence[Document]) -> list[float]:
    """Returns the F1 over all of cEHRNER's labels, and over the comparable ones."""
    report, aliases = metrics.evaluate(model, documents), model.config.label_aliases
    marked = {span.label for document in documents for span in document.spans}
    return [
        report.restricted_to([aliases.get(label, label) for label in labels]).micro.f1
        for labels in (marked, COMPARABLE_LABELS)
    ]


def score_other_wards(model: Model, heads: Sequence[str]) -> list[float]:
    """Returns the F1 of each of these heads on the held-out specialties."""
    notes = dev_notes(model.config.language)
    found = model.tag([note.text for note in notes])
    scores = []
    for head in heads:
        aliases = model.config.label_aliases if head == MENTIONS else {}
        gold = (Document(note.text, tuple(note.spans[head])) for note in notes)
        answers = (
            (document.rename_labels(aliases), spans.get(head, ()))
            for document, spans in zip(gold, found, strict=True)
        )
        scores.append(metrics.score(answers).micro.f1)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cehrner", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="What to score.")
    parser.add_argument("--records", type=int, nargs="+", choices=EPOCHS, default=list(EPOCHS))
    parser.add_argument("--labels", nargs="+", default=["keep", "replace"])
    parser.add_argument("--set", action="append", default=[], help="As for `mner train`.")
    arguments = parser.parse_args()
    train, dev, scored = (
        list(read_corpus(arguments.cehrner / f"{split}.jsonl"))
        for split in ("train", "dev", arguments.split)
    )
    random.Random(0).shuffle(train)
    start = load_model(locate(START))
    heads = list(start.config.heads)

    def print_row(model: Model, *run: object, minutes: str = "") -> None:
        scores = [*score_ward(model, scored), *score_other_wards(model, heads)]
        cells = [*map(str, run), *(f"{100 * f1:.1f}" for f1 in scores), minutes]
        print(f"| {' | '.join(cells)} |", flush=True)

    columns = ["Records", "Epochs", "Labels", "cEHRNER", "Five labels"]
    columns += [*map(str.capitalize, heads), "Minutes"]
    print(f"| {' | '.join(columns)} |\n{'|--:' * len(columns)}|")
    print_row(start, 0, "", "")
    for labels in arguments.labels:
        for records in arguments.records:
            settings = [f"training.epochs={EPOCHS[records]}", f"fine_tuning.labels={labels}"]
            began = time.process_time()
            model = fine_tune(train[:records], dev, settings + arguments.set)
            minutes = f"{(time.process_time() - began) / 60:.1f}"
            print_row(model, records, EPOCHS[records], labels, minutes=minutes)


if __name__ == "__main__":
    main()
