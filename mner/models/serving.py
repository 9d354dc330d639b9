"""The `Tagger` that torch computes: on a GPU, or for a model that the engine cannot run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mner.batching import TOKEN_BUDGET
from mner.layers.crf import OUTSIDE
from mner.models.model import Model
from mner.models.storage import load_model
from mner.ops.accelerators import is_accelerator
from mner.ops.devices import choose_device
from mner.spans import Span
from mner.tagger import OUTSIDE_PENALTIES

# Several of the model's steps, so that preparing one overlaps with computing another.
_CHARACTERS_ON_ACCELERATOR = 32_768


class TorchTagger:
    """A `Tagger` that torch computes."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.kinds = {label: model.config.kinds[label] for label in model.config.labels}
        self.language = model.config.language
        accelerates = is_accelerator(model.device)
        self.batch_characters = _CHARACTERS_ON_ACCELERATOR if accelerates else TOKEN_BUDGET

    @property
    def threads(self) -> int:
        return torch.get_num_threads()

    def use_threads(self, count: int) -> None:
        if count != self.threads:  # OpenMP keeps this for each calling thread
            torch.set_num_threads(count)

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        return self._model.tag(texts)


def load_torch_tagger(folder: Path, device: str) -> TorchTagger:
    """Loads the model in `folder`, ready to serve on the device that `device` names."""
    model = load_model(folder).to(choose_device(device))
    for head in OUTSIDE_PENALTIES.keys() & model.config.heads.keys():
        model.head(head).emit.bias.data[OUTSIDE] -= OUTSIDE_PENALTIES[head]
    model.prepare_for_serving()
    return TorchTagger(model)
