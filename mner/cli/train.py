"""`mner train`"""

import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import Device, DeviceName, Encoding
from mner.cli.progress import progress
from mner.corpus.json_lines import read_corpus
from mner.errors import MnerError
from mner.models.catalogue import CARD_FILE, WEIGHTS_FILE
from mner.training.settings import TrainingSettings


class Recipe(enum.StrEnum):
    ABS_HDL = "abs-hdl"


def train(
    recipe: Annotated[
        Recipe, typer.Argument(metavar="RECIPE", help="The model to train: abs-hdl.")
    ],
    train_path: Annotated[
        Path, typer.Option("--train", help="Annotated JSON Lines to learn from.")
    ],
    dev_path: Annotated[Path, typer.Option("--dev", help="The same, to choose the best epoch by.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")],
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|DIR", help="A transformers ALBERT or BERT. By default the bundled ALBERT."
        ),
    ] = None,
    epochs: Annotated[int, typer.Option(min=1, help="At most so many.")] = TrainingSettings.epochs,
    patience: Annotated[
        int, typer.Option(min=1, help="Stop after so many epochs without a better dev score.")
    ] = TrainingSettings.patience,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="Repeats a run on the same machine.")
    ] = TrainingSettings.seed,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
) -> None:
    """Train a model on your own annotations."""
    train_documents, dev_documents = (
        read_corpus(train_path, encoding),
        read_corpus(dev_path, encoding),
    )
    if not any(document.spans for document in dev_documents):
        raise MnerError(
            f"{dev_path} has no entities, so it cannot tell a good epoch from a bad one"
        )
    if output.is_dir() and any(output.iterdir()) and not (output / WEIGHTS_FILE).exists():
        raise MnerError(f"{output} holds other files than a model's; choose an empty or new folder")
    output.mkdir(parents=True, exist_ok=True)

    from mner.models.storage import save_model
    from mner.ops.devices import choose_device
    from mner.training.card import model_card
    from mner.training.recipes import assemble, default_ingredients, suited_to
    from mner.training.trainer import Epoch, Trainer

    model = assemble(default_ingredients(encoder), train_documents, seed).to(choose_device(device))
    settings = suited_to(
        model.encoder, TrainingSettings(epochs=epochs, patience=patience, seed=seed)
    )
    trainer = Trainer(model, train_documents, dev_documents, settings)

    def keep_if_best(epoch: Epoch) -> None:
        print(epoch, file=sys.stderr)
        if epoch.is_best:
            save_model(model, output)
            card = model_card(output.resolve().name, encoder, len(train_documents), settings, epoch)
            (output / CARD_FILE).write_text(card, encoding="utf-8")

    with progress(epochs) as update:
        best = trainer.run(
            lambda done: update(done, f"{done:.1f} of {epochs} epochs"), keep_if_best
        )
    print(f"Saved epoch {best.number} to {output}. On the dev set:\n\n{best.dev.as_markdown()}")
