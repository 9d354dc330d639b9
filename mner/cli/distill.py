"""`mner distill`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import Device, Encoding, GoldUnit, TrustGold
from mner.cli.progress import progress
from mner.cli.training_job import Assignments, DevPath, Epochs, Init, Output, Overwrite, TrainingJob
from mner.corpus.documents import Document
from mner.corpus.reading import read_gold
from mner.errors import MnerError
from mner.extras import import_extra
from mner.inputs.paths import find_files, read_records
from mner.models.catalogue import locate
from mner.records import Options
from mner.requests import Request
from mner.settings import DeviceName


def distill(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Unlabelled records, as `mner extract` takes them."
        ),
    ],
    teacher: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="The model that labels the records.")
    ],
    dev_path: DevPath,
    output: Output,
    train_path: Annotated[
        Path | None, typer.Option("--train", help="Annotations to learn from as well.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="The student, as `mner train` names it.")] = "abs-hdl",
    init: Init = None,
    epochs: Epochs = None,
    assignments: Assignments = None,
    overwrite: Overwrite = False,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
    offset_unit: GoldUnit = None,
    trust_gold: TrustGold = False,
) -> None:
    """Train a small, fast model on what a large one finds in your records."""
    from mner.training.gold import check_gold

    folder, dev = locate(teacher), read_gold(dev_path, encoding, offset_unit)
    gold = read_gold(train_path, encoding, offset_unit) if train_path else []
    check_gold(gold, dev, trust_gold)
    texts = list(_documents(inputs, encoding))

    import_extra("torch", needed_for="mner distill")
    from mner.models.storage import load_model
    from mner.ops.devices import choose_device, flushing_denormals
    from mner.training.distillation import label_with_teacher

    with flushing_denormals():  # this starts the threads that will train
        model = load_model(folder).to(choose_device(device))
        model.prepare_for_serving()

    def label_records() -> list[Document]:
        documents = [document.rename_labels(model.config.label_aliases) for document in gold]
        with progress(len(texts)) as update:
            for done, document in enumerate(label_with_teacher(model, texts), start=1):
                update(done, f"{done:,} of {len(texts):,} records labelled")
                documents.append(document)
        return documents

    dev = [document.rename_labels(model.config.label_aliases) for document in dev]
    TrainingJob(
        recipe=recipe,
        assignments=assignments or [],
        flags={"training.epochs": epochs},
        init=init,
        output=output,
        overwrite=overwrite,
        encoding=encoding,
        device=device,
        trust_gold=trust_gold,
        known_kinds=model.config.kinds,
        replaces_labels=True,
    ).run(
        label_records,
        dev,
        origin=f"{len(texts):,} of the documents are model-labelled by {teacher}",
    )


def _documents(inputs: list[Path], encoding: str) -> Iterator[Document]:
    for record in read_records(find_files(inputs), encoding):
        if (refusal := Request(record, Options()).refusal()) and refusal.error:
            raise MnerError(refusal.error.message)
        yield Document(record.text, ())
