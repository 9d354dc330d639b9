"""Each kernel beside its peer, on the same data. Where both compute one thing, they must agree."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torchcrf
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from benchmarks import torch_attention
from benchmarks.measure import Work
from mner.layers.packing import offsets_of
from mner.layers.sru import BiSRU
from mner.ops.crf import crf_loss, viterbi
from mner.ops.inter_attention import Words, inter_attention
from mner.ops.sru import bisru

WIDTH = 256  # of one direction; the input is twice that
TAGS = 31
HEADS, HEAD_WIDTH, LONGEST_WORD = 8, 32, 4


@dataclass(frozen=True)
class Batch:
    lengths: Sequence[int]
    dtype: torch.dtype
    device: torch.device

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    @property
    def is_ragged(self) -> bool:
        return len(set(self.lengths)) > 1

    def noise(self, *shape: int) -> Tensor:
        return torch.randn(shape).to(self.device, self.dtype)

    def padded(self, rows: Tensor) -> Tensor:
        """Pads packed rows to `[steps, sequences, ...]`, as the peers take them."""
        return pad_sequence(list(rows.detach().split(list(self.lengths))))

    def present(self) -> Tensor:
        return self.padded(torch.ones(self.rows, dtype=torch.bool, device=self.device))

    def packed(self, padded: Tensor) -> Tensor:
        return padded.transpose(0, 1)[self.present().T]


@dataclass(frozen=True)
class Case:
    ours: Work
    peers: list[Work]  # the fastest counts
    # The least that the job takes, to set against the machine's limits.
    flops: float
    bytes_moved: float
    # Whether its arithmetic is matrix products in the batch's type, rather than float32.
    is_matrix_work: bool = False


def sru_recurrence(batch: Batch) -> Case | None:
    if batch.device.type != "cpu":
        return None
    import sru  # noqa: F401 - compiles its kernel, which is called directly so nothing can fall back

    projections, skip = batch.noise(batch.rows, 2, 3, WIDTH), batch.noise(batch.rows, 2, WIDTH)
    parameters, offsets = torch.randn(2, 4, WIDTH), offsets_of(batch.lengths)
    weights, biases = parameters.transpose(0, 1).reshape(2, -1)
    sequences, steps = len(batch.lengths), max(batch.lengths)
    peer = functools.partial(
        torch.ops.sru_cpu.cpu_bi_forward,
        batch.padded(projections.transpose(2, 3).flatten(1).float()),
        batch.padded(skip.flatten(1).float()),
        weights,
        biases,
        torch.zeros(sequences, 2 * WIDTH),
        ~batch.present() if batch.is_ragged else None,
        *(steps, sequences, WIDTH, 3, 0, True, 1.0, False),  # no activation; an unscaled skip
    )
    ours = functools.partial(bisru, projections, skip, parameters, offsets)
    _assert_agree(ours().flatten(1), batch.packed(peer()[0]), batch)
    return Case(ours, [peer], flops=0, bytes_moved=projections.nbytes + 2 * skip.nbytes)


def sru_train(batch: Batch) -> Case:
    layer = BiSRU(2 * WIDTH, WIDTH).to(batch.device)
    # torch packs an LSTM's weights for cuDNN in float16 but not bfloat16, so that is the fair peer.
    is_half = batch.device.type == "cuda" and batch.dtype == torch.bfloat16
    peer_dtype = torch.float16 if is_half else batch.dtype
    lstm = nn.LSTM(2 * WIDTH, WIDTH, bidirectional=True).to(batch.device, peer_dtype)
    rows, offsets = batch.noise(batch.rows, 2 * WIDTH).requires_grad_(), offsets_of(batch.lengths)
    ours = _with_backward(lambda: layer(rows, offsets), [rows, *layer.parameters()])
    padded = batch.padded(rows).to(peer_dtype).requires_grad_()
    peers = [_with_backward(lambda: lstm(padded)[0], [padded, *lstm.parameters()])]
    if batch.is_ragged:
        packed = pack_padded_sequence(padded.detach(), list(batch.lengths), enforce_sorted=False)
        leaves = [packed.data.requires_grad_(), *lstm.parameters()]
        peers.append(_with_backward(lambda: lstm(packed)[0].data, leaves))
    flops = 3 * 2 * batch.rows * layer.project.weight.numel()
    return Case(ours, peers, flops, bytes_moved=4 * rows.nbytes, is_matrix_work=True)


def attention(batch: Batch, backward: bool = False) -> Case | None:
    if batch.is_ragged:
        return None  # the torch forms take one length
    if backward and batch.lengths[0] > 1024:
        return None  # their gradients would take gigabytes
    sequences, steps = len(batch.lengths), batch.lengths[0]
    count = min(128, steps // 2)
    starts = torch.randint(steps - LONGEST_WORD + 1, (sequences, count)).sort().values
    lengths = torch.randint(1, LONGEST_WORD + 1, (sequences, count))
    tensors = [
        batch.noise(batch.rows, HEADS, HEAD_WIDTH) / HEAD_WIDTH**0.5,
        batch.noise(1 + sequences * count, HEADS, HEAD_WIDTH),
        batch.noise(1 + sequences * count, HEADS, HEAD_WIDTH),
        batch.noise(HEADS, LONGEST_WORD, HEAD_WIDTH, 2 * steps - 1).float(),
        batch.noise(2, HEADS, HEAD_WIDTH).float() / HEAD_WIDTH**0.5,
    ]
    queries, keys, values, table, biases = (each.requires_grad_(backward) for each in tensors)
    words = Words(offsets_of([count] * sequences), starts.flatten(), lengths.flatten())
    shared = (queries, keys, values, table, biases)
    places = (starts.to(batch.device), lengths.to(batch.device))
    forms: list[Callable[[], Tensor]] = [
        functools.partial(inter_attention, *shared, offsets_of(batch.lengths), words),
        functools.partial(
            torch_attention.attend, torch_attention.by_matrix_product, *shared, *places
        ),
        functools.partial(torch_attention.attend, torch_attention.by_gathering, *shared, *places),
    ]
    with torch.no_grad():
        for form in forms[1:]:
            _assert_agree(forms[0](), form(), batch)
    ours, *peers = (_with_backward(form, tensors) if backward else form for form in forms)
    # For each token, word and channel: an add and two multiply-adds, then five more going back.
    flops = (5 + 10 * backward) * batch.rows * (1 + count) * HEADS * HEAD_WIDTH
    return Case(ours, peers, flops, bytes_moved=2 * (queries.nbytes + keys.nbytes))


def _crfs(batch: Batch) -> tuple[Tensor, Tensor, torchcrf.CRF]:
    """Returns emissions, transitions and the peer, which needs float32 to sum correctly."""
    peer = torchcrf.CRF(TAGS).to(batch.device)
    edges = torch.stack([peer.start_transitions, peer.end_transitions])
    return batch.noise(batch.rows, TAGS), torch.cat([peer.transitions, edges]).detach(), peer


def crf_decode(batch: Batch) -> Case:
    emissions, transitions, crf = _crfs(batch)
    ours = functools.partial(viterbi, emissions, transitions, offsets_of(batch.lengths))
    crf.requires_grad_(False)
    peer = functools.partial(crf.decode, batch.padded(emissions).float(), batch.present())
    theirs = torch.tensor([tag for path in peer() for tag in path])
    # Not all: on long sequences the peer's growing scores round near-ties the other way.
    assert (ours().cpu() == theirs).float().mean() > 0.99
    # The peer gives Python lists, so ours pays for them too.
    return Case(
        lambda: ours().tolist(),
        [peer],
        flops=2 * batch.rows * TAGS**2,
        bytes_moved=emissions.nbytes,
    )


def crf_train(batch: Batch) -> Case:
    emissions, transitions, crf = _crfs(batch)
    gold = torch.randint(TAGS, (batch.rows,), device=batch.device)
    allowed = nn.functional.one_hot(gold, TAGS).bool()
    leaves = [emissions.requires_grad_(), transitions.requires_grad_()]
    padded = batch.padded(emissions).float().requires_grad_()
    ours = functools.partial(crf_loss, emissions, transitions, offsets_of(batch.lengths), allowed)
    peer = functools.partial(crf, padded, batch.padded(gold), batch.present(), reduction="none")
    _assert_agree(ours(), -peer(), batch)
    return Case(
        _with_backward(ours, leaves),
        [_with_backward(peer, [padded, *crf.parameters()])],
        flops=2 * 6 * batch.rows * TAGS**2,
        bytes_moved=2 * emissions.nbytes,
    )


def _with_backward(forward: Callable[[], Tensor], leaves: Sequence[Tensor]) -> Work:
    output_grad = torch.randn_like(forward())
    return lambda: torch.autograd.grad(forward(), leaves, output_grad)


def _assert_agree(ours: Tensor, theirs: Tensor, batch: Batch) -> None:
    tolerance = (1e-3 if batch.dtype == torch.float32 else 5e-2) * theirs.abs().max().item()
    torch.testing.assert_close(ours.float(), theirs.float(), atol=tolerance, rtol=0)
