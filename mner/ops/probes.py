"""Small fixed problems that between them reach every kernel, for comparing devices."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from mner.ops.crf import crf_loss, span_probabilities, viterbi
from mner.ops.inter_attention import Words, inter_attention
from mner.ops.sru import bisru

Probe = Callable[[], Sequence[Tensor]]


def probes(device: torch.device, dtype: torch.dtype) -> dict[str, Probe]:
    """Returns a function for each op that runs it on fixed inputs, already on `device`."""
    generator = torch.Generator().manual_seed(0)
    rows, offsets = 80, torch.tensor([0, 70, 71, 80])

    def noise(*shape: int, scale: float = 1) -> Tensor:
        return (scale * torch.randn(shape, generator=generator)).to(device, dtype)

    def with_grads(op: Callable[..., Tensor], inputs: Sequence[Tensor], *rest: object) -> Probe:
        leaves = [tensor.requires_grad_() for tensor in inputs]

        def run() -> Sequence[Tensor]:
            output = op(*leaves, *rest)
            return output, *torch.autograd.grad(output, leaves, output.detach())

        return run

    def attention(width: int) -> Probe:
        words = Words(*map(torch.tensor, ([0, 3, 3, 4], [0, 5, 62, 2], [2, 1, 3, 2])))
        shapes = [(rows, 2, width), (5, 2, width), (5, 2, width), (2, 3, width, 13), (2, 2, width)]
        inputs = [noise(*shape, scale=width**-0.25) for shape in shapes]
        return with_grads(inter_attention, inputs, offsets, words)

    def crf(tags: int) -> dict[str, Probe]:
        chain = (noise(rows, tags), noise(tags + 2, tags))
        allowed = (torch.arange(rows * tags).view(rows, tags) % 4 == 0).to(device)
        spans = torch.tensor([[0, 1, 1, 2], [68, 70, 3, 4], [72, 74, 5, 6]])
        score_spans = functools.partial(span_probabilities, *chain, offsets, spans)
        return {
            f"the CRF loss over {tags} tags": with_grads(crf_loss, chain, offsets, allowed),
            f"Viterbi over {tags} tags": lambda: [viterbi(*chain, offsets)],
            f"span scoring over {tags} tags": lambda: [score_spans().log()],
        }

    recurrence = (noise(rows, 2, 3, 40), noise(rows, 2, 40), noise(2, 4, 40))
    # On CUDA, heads over 32 wide and more than 32 tags each take other code.
    return {
        "the SRU": with_grads(bisru, recurrence, offsets, noise(3, 2, 40)),
        "narrow inter-attention": attention(8),
        "wide inter-attention": attention(48),
        **crf(15),
        **crf(33),
    }
