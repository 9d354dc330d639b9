"""Trains zh-clinical from the pre-trained encoder and the lexicon."""

import logging
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from mner.models.pretrained import load_pretrained
from mner.models.storage import save_model
from mner.training.recipes import Ingredients, assemble
from mner.training.settings import TrainingSettings
from mner.training.trainer import Epoch, Trainer
from recipes.zh_clinical.labels import CEHRNER_LABELS, disease_acronyms, labelled_documents

SETTINGS = TrainingSettings(epochs=16)


def train(data: Path, encoder: Path, lexicon: Path, output: Path) -> None:
    words = (lexicon / "words.txt").read_text("utf-8").splitlines()
    vectors = load_file(lexicon / "vectors.safetensors")["vectors"]
    documents = labelled_documents(data, "train") + disease_acronyms(data)
    model = assemble(
        Ingredients(*load_pretrained(str(encoder)), words, vectors), documents, SETTINGS.seed
    )
    model.label_aliases = CEHRNER_LABELS

    def keep_if_best(epoch: Epoch) -> None:
        print(epoch)
        if epoch.is_best:
            save_model(model, output, torch.float16)

    Trainer(model, documents, labelled_documents(data, "dev"), SETTINGS).run(on_epoch=keep_if_best)


if __name__ == "__main__":
    logging.basicConfig()
    train(*map(Path, sys.argv[1:]))
