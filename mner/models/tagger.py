"""What every model shares: windows in front of it, and one CRF pass over the record behind it."""

import abc
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from mner.batching import TOKEN_BUDGET, in_batches
from mner.layers.crf import ScoredSpan, SpanCRF
from mner.layers.packing import offsets_of
from mner.models.calibration import Calibration
from mner.ops.devices import serves_in_int8
from mner.text.tokens import Tokens, tokenize
from mner.text.windows import cover

# From a batch of windows to a row for each of their tokens.
Reading = Callable[[Sequence[Tokens]], Tensor]

# With more tokens at once, a CPU's activations leave its cache, and the allocator hands them back
# to the system between layers.
_TOKENS_IN_CACHE = 1024


class Tagger(nn.Module, abc.ABC):
    """A model reads windows of at most `capacity` pieces, and gives emissions for their tokens.

    Windows are joined before decoding, not after. So an entity that crosses an edge is never
    two halves or two copies to be reconciled, and its score is still exact.
    """

    def __init__(
        self, labels: Sequence[str], lowercase: bool, capacity: int, margin: int, crf: bool = True
    ) -> None:
        super().__init__()
        self.crf = SpanCRF(labels, crf)
        self.lowercase = lowercase
        self.capacity = capacity
        self.margin = margin
        self.precision = torch.float32
        self.calibration = Calibration()
        # Other names for the labels, such as those in the corpus that the model learned from.
        self.label_aliases: Mapping[str, str] = {}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.crf.labels

    @property
    def device(self) -> torch.device:
        return self.crf.scores.device

    @abc.abstractmethod
    def piece_counts(self, tokens: Tokens) -> list[int]:
        """How much of a window each token takes."""

    @abc.abstractmethod
    def forward(self, windows: Sequence[Tokens]) -> Tensor:
        """Emissions `[tokens of all windows, tags]`, computed in `self.precision`."""

    def emissions(self, texts: Sequence[Tokens]) -> Tensor:
        """`[tokens of all texts, tags]`, each row from the window whose core holds it."""
        return torch.cat([self.crf.scores.new_empty(0, self.crf.tags), *self._cores(texts, self)])

    def attention(self, text: str) -> list[tuple[int, int, float]] | None:
        """Each token's span and weight, of which 1 is average, if the model weighs its tokens."""
        return None

    def per_token(self, text: str, measure: Reading) -> list[tuple[int, int, float]]:
        tokens, places = tokenize(text, self.lowercase)
        with torch.inference_mode():
            values = [value for core in self._cores([tokens], measure) for value in core.tolist()]
        return list(zip(places.starts.tolist(), places.ends.tolist(), values, strict=True))

    def _cores(self, texts: Sequence[Tokens], read: Reading) -> list[Tensor]:
        windows = (
            (tokens[window.start : window.end], window)
            for tokens in texts
            for window in cover(self.piece_counts(tokens), self.capacity, self.margin)
        )
        cores = []
        is_serving_on_cpu = self.device.type == "cpu" and not self.training
        budget = _TOKENS_IN_CACHE if is_serving_on_cpu else TOKEN_BUDGET
        for batch in in_batches(windows, lambda pair: len(pair[0]), budget):
            parts = [tokens for tokens, _ in batch]
            outputs = read(parts).float().split([len(tokens) for tokens in parts])
            cores += [
                output[window.core_start - window.start : window.core_end - window.start]
                for output, (_, window) in zip(outputs, batch, strict=True)
            ]
        return cores

    def tag(self, texts: Sequence[str]) -> list[list[ScoredSpan]]:
        """The entities of each text, in order, at its own code point offsets."""
        tokenized = [tokenize(text, self.lowercase) for text in texts]
        with torch.inference_mode():
            emissions = self.emissions([tokens for tokens, _ in tokenized])
            offsets = offsets_of(len(tokens) for tokens, _ in tokenized)
            found = self.crf.decode(emissions, offsets, self.calibration)
        return [
            [
                ScoredSpan(int(places.starts[start]), int(places.ends[end - 1]), label, score)
                for start, end, label, score in spans
            ]
            for spans, (_, places) in zip(found, tokenized, strict=True)
        ]

    def prepare_for_serving(self) -> None:
        """Computes once what depends only on the weights. The model cannot train afterwards."""
        self.eval().requires_grad_(False)
        int8 = serves_in_int8(self.device)
        for module in self.modules():
            if freeze := getattr(module, "freeze", None):
                freeze(int8)
