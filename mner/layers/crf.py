"""A CRF over BIO tags that can only give well-formed spans."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mner.layers.tables import legal_transitions
from mner.ops.crf import crf_backward, crf_forward, crf_loss, crf_span_probabilities, viterbi
from mner.ops.native import upload
from mner.spans import Span

OUTSIDE = 0

Calibrate = Callable[[NDArray[Any]], NDArray[Any]]


class Lattice(NamedTuple):
    """The best path, and all that the probability of any span depends on."""

    tags: Tensor
    emissions: Tensor
    transitions: Tensor
    arrivals: Tensor
    marginals: Tensor
    # The sequences that were decoded apart.
    offsets: Tensor


class SpanCRF(nn.Module):
    """Scores and decodes tags. Tag 0 is O, and label `n` has `2n + 1` for B and `2n + 2` for I.

    Without `is_learned` no transition has a score, and the loss is each token's own cross-entropy.
    """

    def __init__(self, labels: Sequence[str], is_learned: bool = True) -> None:
        super().__init__()
        self.labels = tuple(labels)
        self.tags = 1 + 2 * len(labels)
        self.is_learned = is_learned
        self.scores = nn.Parameter(torch.zeros(self.tags + 2, self.tags), is_learned)
        legal = torch.from_numpy(legal_transitions(len(labels)))
        self.legal: Tensor
        self.register_buffer("legal", legal, persistent=False)

    @property
    def transitions(self) -> Tensor:
        return self.scores.where(self.legal, -torch.inf)

    def loss(self, emissions: Tensor, offsets: Tensor, allowed: Tensor) -> Tensor:
        transitions = self.transitions if self.is_learned else self.scores
        return crf_loss(emissions, transitions, offsets, upload(allowed, emissions.device))

    def allowed_tags(
        self, length: int, spans: Sequence[Span], uncertain: Iterable[Span] = ()
    ) -> Tensor:
        """Returns a mask `[length, tags]` of the disjoint `spans`, and any within `uncertain`."""
        allowed = np.zeros((length + 1, self.tags), dtype=bool)
        allowed[:, OUTSIDE] = True
        for span in uncertain:
            begin = self.begin_tag(span.label)
            allowed[span.start : span.end, begin : begin + 2] = True
        for span in spans:
            begin = self.begin_tag(span.label)
            allowed[span.start : span.end] = allowed[span.end, begin + 1] = False
            allowed[span.start, begin] = allowed[span.start + 1 : span.end, begin + 1] = True
        return torch.from_numpy(allowed[:length])

    def decode(
        self, emissions: Tensor, offsets: Tensor, calibrate: Calibrate = np.asarray
    ) -> list[list[Span]]:
        """Returns each sequence's best spans, scored by the probability of the whole span."""
        return self.read_spans(self.queue_lattice(emissions, offsets), offsets, calibrate)

    def queue_lattice(self, emissions: Tensor, offsets: Tensor) -> Lattice:
        """Does the device's part of `decode`, and does not wait for it."""
        chain = (emissions.detach().float(), self.transitions.detach(), offsets)
        totals, arrivals = crf_forward(*chain)
        marginals, _ = crf_backward(*chain, arrivals, torch.ones_like(totals).float(), False)
        return Lattice(viterbi(*chain), chain[0], chain[1], arrivals, marginals, offsets)

    def read_spans(
        self, lattice: Lattice, offsets: Tensor, calibrate: Calibrate
    ) -> list[list[Span]]:
        """Waits for the lattice, and does the rest of `decode` on the CPU.

        `offsets` are those of the texts. A text may be several of the lattice's sequences.
        """
        path, emissions, transitions, arrivals, marginals, sequences = (
            each.cpu() for each in lattice
        )
        tags = path.numpy()
        starts = np.flatnonzero(tags % 2 == 1)
        stops = np.append(np.flatnonzero((tags % 2 == 1) | (tags == OUTSIDE)), len(tags))
        ends = stops[np.searchsorted(stops, starts, side="right")]
        queries = torch.from_numpy(np.stack([starts, ends, tags[starts], tags[starts] + 1], axis=1))
        chain = (emissions, transitions, sequences)
        scores = calibrate(crf_span_probabilities(*chain, arrivals, marginals, queries).numpy())

        firsts = offsets.tolist()
        owners = np.searchsorted(firsts, starts, side="right") - 1
        found: list[list[Span]] = [[] for _ in firsts[1:]]
        for owner, (start, end, tag, _), score in zip(
            owners.tolist(), queries.tolist(), scores.tolist(), strict=True
        ):
            first = firsts[owner]
            found[owner].append(
                Span(start=start - first, end=end - first, label=self.labels[tag // 2], score=score)
            )
        return found

    def begin_tag(self, label: str) -> int:
        """Returns the B tag of `label`. Its I tag is the next one."""
        return 1 + 2 * self.labels.index(label)
