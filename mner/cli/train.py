"""`mner train`"""

from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import Device, Encoding, GoldUnit, TrustGold
from mner.cli.training_job import Assignments, DevPath, Epochs, Init, Output, Overwrite, TrainingJob
from mner.corpus.reading import read_gold
from mner.extras import import_extra
from mner.settings import DeviceName

_RECIPES = "abs-hdl, lebert-bilstm-crf, textcnn-bisru-attention, bilstm-biaffine, or a TOML file."


def train(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help=_RECIPES)],
    train_path: Annotated[Path, typer.Option("--train", help="The annotations to learn from.")],
    dev_path: DevPath,
    output: Output,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME|DIR", help="A transformers encoder, or an mner model."),
    ] = None,
    lexicon: Annotated[
        str | None, typer.Option(metavar="FILE", help="A word list or a word2vec file.")
    ] = None,
    init: Init = None,
    epochs: Epochs = None,
    patience: Annotated[
        int | None, typer.Option(min=1, help="Stop after so many epochs without a better score.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Repeats a run on the same machine.")
    ] = None,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
    offset_unit: GoldUnit = None,
    trust_gold: TrustGold = False,
) -> None:
    """Train a model on your own annotations. The same command resumes a run that was stopped."""
    from mner.training.gold import check_gold

    documents = read_gold(train_path, encoding, offset_unit)
    dev = read_gold(dev_path, encoding, offset_unit)
    check_gold(documents, dev, trust_gold)
    import_extra("torch", needed_for="mner train")
    flags: dict[str, object] = {
        "encoder": encoder,
        "lexicon": lexicon,
        "training.epochs": epochs,
        "training.patience": patience,
        "training.seed": seed,
    }
    TrainingJob(
        recipe=recipe,
        assignments=assignments or [],
        flags=flags,
        init=init,
        output=output,
        overwrite=overwrite,
        encoding=encoding,
        device=device,
        trust_gold=trust_gold,
    ).run(lambda: documents, dev)
