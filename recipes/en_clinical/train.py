"""Trains en-clinical on the case reports, and on abstracts that its teacher labels."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch

from mner.corpus.documents import Document
from mner.models.storage import load_model, save_model
from mner.training.distillation import label_with_teacher
from mner.training.recipes import load_recipe
from mner.training.run import Run
from recipes.en_clinical.sources import TERMS, abstracts, case_reports
from recipes.reporting import print_epochs

# The case reports are a fifth of the text, and the only part that people labelled.
REPEATS = 3
TRAINING = {
    "epochs": 4,
    "learning_rate": 1e-3,
    "encoder_learning_rate": 2e-4,
    "augmentation": {"swap_mention": 0.15, "hide_token": 0.01, "add_list": 0.03},
}


def train(data: Path, teacher_folder: Path, pretrained: Path, work: Path, output: Path) -> None:
    teacher = load_model(teacher_folder)
    teacher.prepare_for_serving()
    labelled = list(map(_with_terms, label_with_teacher(teacher, abstracts(data))))
    documents = REPEATS * case_reports(data, "train") + labelled
    model = load_model(pretrained)
    recipe = load_recipe("abs-hdl", [{"training": TRAINING}])
    run = Run(recipe=recipe, train=documents, dev=case_reports(data, "dev"), folder=work)
    run.fit(model, print_epochs)
    save_model(model, output, torch.float16)


def _with_terms(document: Document) -> Document:
    """Labels the listed terms that the teacher missed, so that the model learns to use them."""
    terms = list(TERMS.unclaimed(document.text, document.spans))
    readings = Counter(term.start for term in terms)
    return replace(
        document,
        spans=(*document.spans, *(term for term in terms if readings[term.start] == 1)),
        uncertain=(*document.uncertain, *(term for term in terms if readings[term.start] > 1)),
    )


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
