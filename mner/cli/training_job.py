"""What `mner train` and `mner distill` share: their options, and running a job to its end."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.progress import progress
from mner.corpus.documents import Document
from mner.errors import MnerError
from mner.models.catalogue import CHECKPOINT_FILE, CONFIG_FILE, WEIGHTS_FILE
from mner.records import Kind

DevPath = Annotated[Path, typer.Option("--dev", help="Annotations to choose the best epoch by.")]
Output = Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="At most so many.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any setting of the recipe. May repeat."),
]
Init = Annotated[
    str | None, typer.Option(metavar="NAME|DIR", help="Start from this bundled or saved model.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the model or unfinished run in --output.")
]


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    """The options of one command that trains a model."""

    recipe: str
    # `--set`, then the flags that stand for a setting. A flag that was not given is `None`.
    assignments: Sequence[str]
    flags: dict[str, object]
    init: str | None
    output: Path
    overwrite: bool
    encoding: str
    device: str
    trust_gold: bool
    # Kinds that are known already, such as those of a teacher's labels. The recipe's win.
    known_kinds: Mapping[str, Kind] = field(default_factory=dict)
    # Whether `--init` by default gives just the labels of the data, free to follow its rules.
    replaces_labels: bool = False

    def run(
        self, get_train: Callable[[], Sequence[Document]], dev: Sequence[Document], origin: str = ""
    ) -> None:
        """Trains or resumes, and prints the dev scores. `origin` is a remark for the card."""
        from mner.ops.devices import choose_device, flushing_denormals
        from mner.training import assembly, recipes
        from mner.training.checkpoints import Epoch, read_checkpoint_files
        from mner.training.gold import check_fit
        from mner.training.process_group import join_process_group
        from mner.training.run import Run

        flags = [recipes.nest(*pair) for pair in self.flags.items() if pair[1] is not None]
        changes = [*map(recipes.parse_assignment, self.assignments), *flags]
        recipe = recipes.load_recipe(self.recipe, changes)
        if self.init and self.replaces_labels and recipe.fine_tuning.labels == "auto":
            recipe = recipes.load_recipe(
                self.recipe, [*changes, recipes.nest("fine_tuning.labels", "replace")]
            )
        with flushing_denormals(), join_process_group() as processes:
            if not processes.is_leader:
                logging.disable(logging.WARNING)
            device = choose_device(self.device)
            processes.from_leader(self._claim_output)
            train = processes.from_leader(get_train)
            checkpoint = self.output / CHECKPOINT_FILE
            files = processes.from_leader(
                lambda: (
                    read_checkpoint_files(checkpoint)
                    if checkpoint.exists() and not self.overwrite
                    else None
                )
            )
            if files is None:
                model, recipe, fine_tuning = assembly.start_run(
                    recipe, train, dev, init=self.init, encoding=self.encoding, device=device
                )
            else:
                model, recipe, fine_tuning = assembly.resume_run(
                    recipe, train, files, init=self.init, encoding=self.encoding, folder=self.output
                )
            check_fit(train, model.featurizer, self.trust_gold)
            labels = model.config.labels
            known = {label: kind for label, kind in self.known_kinds.items() if label in labels}
            assembly.override_kinds(model, known | recipe.kinds)
            lineage = ", ".join(
                filter(None, [self.init and f"fine-tuned from {self.init}", origin])
            )
            if fine_tuning and processes.is_leader:
                for subject, fact in fine_tuning.describe(recipe.fine_tuning).items():
                    print(f"{subject}: {fact}.", file=sys.stderr)
                print(f"before training: dev F1 {fine_tuning.before.micro.f1:.2%}", file=sys.stderr)
            epochs = recipe.training.epochs
            with progress(epochs) as update:

                def show(step: float | Epoch) -> None:
                    if isinstance(step, Epoch):
                        print(step, file=sys.stderr)
                    else:
                        update(step, f"{step:.1f} of {epochs} epochs")

                run = Run(
                    recipe=recipe,
                    train=train,
                    dev=dev,
                    folder=self.output,
                    lineage=lineage,
                    fine_tuning=fine_tuning,
                    processes=processes,
                )
                outcome = run.fit(model.to(device), show, afresh=self.overwrite)
        if outcome:
            saved = "the best epoch" if outcome.epoch else "the starting weights"
            print(f"Saved {saved} to {self.output}. On the dev set:\n\n{outcome.as_markdown()}")

    def _claim_output(self) -> None:
        """Creates the output folder, unless that would overwrite something unasked."""
        names = {path.name.removesuffix(".partial") for path in self.output.glob("*")}
        if names and names.isdisjoint({WEIGHTS_FILE, CHECKPOINT_FILE}):
            raise MnerError(f"{self.output} holds other files than a model's; choose a new folder")
        if CONFIG_FILE in names and CHECKPOINT_FILE not in names and not self.overwrite:
            raise MnerError(f"{self.output} holds a model; choose a new folder, or add --overwrite")
        self.output.mkdir(parents=True, exist_ok=True)
