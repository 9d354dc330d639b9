"""A model in torch: one backbone, and named heads that each find spans in its output."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from mner.batching import TOKEN_BUDGET
from mner.cancellation import checkpoint
from mner.hardware import FLOAT_KERNEL, choose_linear_kernel
from mner.layers.crf import Lattice, SpanCRF
from mner.layers.linear import Linear
from mner.layers.packing import offsets_of
from mner.models.backbone import Backbone
from mner.models.calibration import Calibration
from mner.models.config import ModelConfig
from mner.models.repeats import pool_repeats
from mner.ops.accelerators import choose_accelerator_precision, is_accelerator
from mner.spans import Span
from mner.tagger import MENTIONS
from mner.text.features import Features, Featurizer
from mner.text.tokens import Tokens

# With more tokens at once, a CPU's activations leave its cache, and the allocator hands them back
# to the system between layers.
_TOKENS_IN_CACHE = 1024
# A GPU takes this many at once. It computes them while the features of the next are prepared.
_TOKENS_ON_ACCELERATOR = 8192


class Target(NamedTuple):
    """What one head should find in one text. Spans count tokens."""

    spans: Sequence[Span]
    # Stretches where any spans of their label are accepted, or none.
    uncertain: Sequence[Span] = ()


class Head(nn.Module):
    """A linear layer that gives each token's emissions, and a CRF over them."""

    def __init__(self, input_width: int, labels: Sequence[str], learns_transitions: bool) -> None:
        super().__init__()
        self.crf = SpanCRF(labels, learns_transitions)
        self.emit = Linear(input_width, self.crf.tags)


class Model(nn.Module):
    """Finds spans in texts. One pass of the backbone feeds every head.

    Windows are joined before decoding, not after. So a span that crosses the edge of a window is
    never cut or doubled, and its score is still exact.
    """

    def __init__(self, config: ModelConfig, featurizer: Featurizer, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.featurizer = featurizer
        self.backbone = backbone
        self.heads = nn.ModuleDict(
            {
                name: Head(backbone.output_width, head.labels, config.settings.crf)
                for name, head in config.heads.items()
            }
        )

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    def head(self, name: str) -> Head:
        """Returns the head of that name."""
        head = self.heads[name]
        assert isinstance(head, Head)
        return head

    def forward(self, features: Features) -> dict[str, Tensor]:
        """Returns each head's emissions `[tokens, tags]` for the tokens in the windows' cores."""
        hidden = self.backbone(features)
        core_rows = self.backbone.to_device(features.core_rows)
        return {
            name: self.head(name).emit(hidden).float().index_select(0, core_rows)
            for name in self.heads
        }

    def emissions(self, texts: Sequence[Tokens]) -> dict[str, Tensor]:
        """Returns each head's emissions `[tokens of all texts, tags]`.

        They are allocated first. Keeping each batch's part would fragment a long record's heap.
        """
        rows = sum(len(tokens) for tokens in texts)
        emissions = {
            name: torch.empty(rows, self.head(name).crf.tags, device=self.device)
            for name in self.heads
        }
        start = 0
        for features in self._batches(texts):
            checkpoint()
            end = start + len(features.core_rows)
            for name, part in self(features).items():
                emissions[name][start:end] = part
            start = end
        return emissions

    def loss(self, texts: Sequence[Tokens], targets: Sequence[Mapping[str, Target]]) -> Tensor:
        """Returns the loss summed over texts and heads. A text trains the heads that it names."""
        return self.loss_of(self.emissions(texts), [len(tokens) for tokens in texts], targets)

    def loss_of(
        self,
        by_head: Mapping[str, Tensor],
        lengths: Sequence[int],
        targets: Sequence[Mapping[str, Target]],
    ) -> Tensor:
        """Returns `loss` from each head's emissions for texts of these lengths."""
        total = torch.zeros((), device=self.device)
        for name, emissions in by_head.items():
            if not any(name in target for target in targets):
                continue
            crf = self.head(name).crf
            # Where every tag is allowed, the loss is zero.
            allowed = [
                crf.allowed_tags(length, target[name].spans, target[name].uncertain)
                if name in target
                else torch.ones(length, crf.tags, dtype=torch.bool)
                for length, target in zip(lengths, targets, strict=True)
            ]
            total = total + crf.loss(emissions, offsets_of(lengths), torch.cat(allowed)).sum()
        return total

    @torch.inference_mode()
    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        """Returns the spans of each text by the name of their head, in code points."""
        tokenized = [self.featurizer.tokenize(text) for text in texts]
        offsets = offsets_of(len(tokens) for tokens, _ in tokenized)
        found: list[dict[str, list[Span]]] = [{} for _ in texts]
        for name, lattice in self.queue_lattices([tokens for tokens, _ in tokenized]).items():
            calibration = self.config.heads[name].calibration
            decoded = self.head(name).crf.read_spans(lattice, offsets, calibration)
            for by_head, spans, (_, places) in zip(found, decoded, tokenized, strict=True):
                by_head[name] = [places.to_code_points(span) for span in spans]
        return found

    def queue_lattices(self, texts: Sequence[Tokens]) -> dict[str, Lattice]:
        """Gives the device all of its work for these texts and every head, and never waits."""
        offsets = offsets_of(len(part) for each in texts for part in self.featurizer.parts(each))
        by_head = self.emissions(texts)
        if reach := self.config.settings.repeat_reach:
            by_head[MENTIONS] = pool_repeats(by_head[MENTIONS], texts, reach)
        return {
            name: self.head(name).crf.queue_lattice(emissions, offsets)
            for name, emissions in by_head.items()
        }

    @torch.inference_mode()
    def attention(self, text: str) -> list[Span]:
        """Returns each token's span, with the attention on it as the score, where 1 is average.

        The list is empty if the backbone has no such attention.
        """
        tokens, places = self.featurizer.tokenize(text)
        weights: list[float] = []
        for features in self._batches([tokens]):
            if (of_batch := self.backbone.token_weights(features)) is None:
                return []
            weights += of_batch.float()[self.backbone.to_device(features.core_rows)].tolist()
        return [
            places.to_code_points(Span(start=index, end=index + 1, score=weight))
            for index, weight in enumerate(weights)
        ]

    def set_calibration(self, name: str, calibration: Calibration) -> None:
        """Replaces the calibration of the head of that name."""
        head = msgspec.structs.replace(self.config.heads[name], calibration=calibration)
        self.config = msgspec.structs.replace(self.config, heads=self.config.heads | {name: head})

    def prepare_for_serving(self) -> None:
        """Computes once what depends only on the weights. The model cannot train afterwards."""
        self.eval().requires_grad_(False)
        accelerates = is_accelerator(self.device)
        kernel = FLOAT_KERNEL if accelerates else choose_linear_kernel()
        for module in self.modules():
            if freeze := getattr(module, "freeze", None):
                freeze(kernel)
        if accelerates:  # only now, so that the frozen tables come from float32 weights
            self.backbone.precision = choose_accelerator_precision()
            for module in self.modules():
                if cast := getattr(module, "cast", None):
                    cast(self.backbone.precision)

    def _batches(self, texts: Sequence[Tokens]) -> Iterator[Features]:
        serving_budget = _TOKENS_ON_ACCELERATOR if is_accelerator(self.device) else _TOKENS_IN_CACHE
        return self.featurizer.batches(texts, TOKEN_BUDGET if self.training else serving_budget)
