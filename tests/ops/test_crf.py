import itertools

import pytest
import torch
import torchcrf
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import one_hot
from torch.nn.utils.rnn import pad_sequence

from mner.layers.packing import offsets_of
from mner.ops import crf
from tests.ops.parity import (
    assert_near,
    assert_parity,
    assert_same_on_any_thread_count,
    values_and_grads,
)

SHAPES = [([1], 1), ([2, 0, 5], 3), ([129, 1], 15), ([9, 17], 16), ([12, 30], 31), ([6], 70)]


def problem(lengths, tags, dtype=torch.float32, spread=2):
    """A third of the transitions are forbidden. Tag 0 stays open, so a path always exists."""
    transitions = torch.randn(tags + 2, tags)
    transitions[1:, 1:][torch.rand(tags + 1, tags - 1) < 1 / 3] = -torch.inf
    emissions = spread * torch.randn(sum(lengths), tags)
    return [emissions.to(dtype), transitions.to(dtype)], offsets_of(lengths)


def partial_labels(emissions):
    allowed = torch.rand(emissions.shape) < 0.4
    allowed[:, 0] = True
    return allowed


def all_paths(emissions, transitions):
    """Every path with its score, in the order in which ties are broken."""
    steps, tags = emissions.shape
    paths = torch.tensor(list(itertools.product(range(tags), repeat=steps))).flip(1)
    emissions, transitions = emissions.double(), transitions.double()
    scores = emissions[torch.arange(steps), paths].sum(1)
    scores += transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    return paths, scores + transitions[-2, paths[:, 0]] + transitions[-1, paths[:, -1]]


@pytest.mark.parametrize(("lengths", "tags"), SHAPES)
def test_viterbi_matches_the_reference(backend, dtype, lengths, tags):
    tensors, offsets = problem(lengths, tags, dtype)
    expected = crf.viterbi_reference(*(tensor.double() for tensor in tensors), offsets)
    assert crf.viterbi(*tensors, offsets).tolist() == expected.tolist()


@pytest.mark.parametrize(("lengths", "tags"), SHAPES)
def test_loss_and_gradients_match_the_reference(backend, dtype, lengths, tags):
    tensors, offsets = problem(lengths, tags, dtype)
    assert_parity(
        crf.crf_loss, crf.crf_loss_reference, tensors, offsets, partial_labels(tensors[0])
    )


def test_span_probabilities_match_the_reference(backend, dtype):
    tensors, offsets = problem([4, 0, 3], 3, dtype)
    bounds = [(0, 1), (0, 4), (1, 3), (3, 4), (4, 5), (4, 7)]
    spans = torch.tensor([(*ends, *tags) for ends in bounds for tags in [(0, 0), (1, 2), (2, 0)]])
    exact = [tensor.double() for tensor in tensors]
    expected = crf.span_probabilities_reference(*exact, offsets, spans)
    assert_near(crf.span_probabilities(*tensors, offsets, spans), expected)


def test_agrees_with_pytorch_crf(backend):
    lengths, tags = [40, 1, 17], 31
    peer = torchcrf.CRF(tags, batch_first=True).double()
    emissions = torch.randn(sum(lengths), tags)
    gold = torch.randint(tags, (sum(lengths),))
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    transitions = torch.randn(tags + 2, tags)

    def padded(rows):
        return pad_sequence(rows.split(lengths), batch_first=True)

    def peer_loss(emissions, transitions):
        del peer.transitions, peer.start_transitions, peer.end_transitions
        peer.transitions = transitions[:-2]
        peer.start_transitions, peer.end_transitions = transitions[-2:]
        return -peer(padded(emissions), padded(gold), mask, reduction="none")

    def our_loss(emissions, transitions):
        return crf.crf_loss(emissions, transitions, offsets_of(lengths), one_hot(gold, tags).bool())

    assert_parity(our_loss, peer_loss, [emissions, transitions])
    path = crf.viterbi(emissions, transitions, offsets_of(lengths))
    assert [part.tolist() for part in path.split(lengths)] == peer.decode(padded(emissions), mask)


@given(st.integers(1, 5), st.integers(1, 4), st.sampled_from([0.1, 3, 300]), st.integers(0, 9999))
def test_agrees_with_brute_force(backend, steps, tags, spread, seed):
    torch.manual_seed(seed)
    tensors, offsets = problem([steps], tags, spread=spread)
    paths, scores = all_paths(*tensors)
    assert crf.viterbi(*tensors, offsets).tolist() == paths[scores.argmax()].tolist()

    allowed = partial_labels(tensors[0])
    is_gold = allowed[torch.arange(steps), paths].all(dim=1)
    loss = scores.logsumexp(0) - scores[is_gold].logsumexp(0)
    assert crf.crf_loss(*tensors, offsets, allowed).item() == pytest.approx(
        loss.item(), abs=2e-4, rel=1e-5
    )

    bounds = itertools.combinations(range(steps + 1), 2)
    spans = [(*ends, first, tags - 1) for ends in bounds for first in range(tags)]
    found = crf.span_probabilities(*tensors, offsets, torch.tensor(spans))
    for (begin, end, first, inside), probability in zip(spans, found.tolist(), strict=True):
        has_span = (paths[:, begin] == first) & (paths[:, begin + 1 : end] == inside).all(dim=1)
        has_span &= (paths[:, end : end + 1] != inside).all(dim=1)
        assert probability == pytest.approx(scores.softmax(0)[has_span].sum().item(), abs=2e-4)


@pytest.mark.parametrize("seed", range(5))
def test_ties_go_to_the_lowest_tag(backend, seed):
    torch.manual_seed(seed)
    emissions, transitions = torch.randint(2, (3, 20)).float(), torch.randint(2, (22, 20)).float()
    paths, scores = all_paths(emissions, transitions)
    assert (scores == scores.max()).sum() > 1
    best = crf.viterbi(emissions, transitions, offsets_of([3]))
    assert best.tolist() == paths[scores.argmax()].tolist()


def test_a_path_through_an_underflowing_tag_still_counts(backend):
    """Tag 2 can only follow tag 1, whose probability of e^-200 is zero in float32."""
    emissions = torch.tensor([[0.0, -200, 0], [0, 0, 500], [0, 0, 0]])
    transitions = torch.zeros(5, 3)
    transitions[[0, 3], 2] = -torch.inf
    allowed = one_hot(torch.tensor([0, 0, 1]), 3).bool()
    assert_parity(
        crf.crf_loss, crf.crf_loss_reference, [emissions, transitions], offsets_of([3]), allowed
    )


def test_labels_that_allow_no_path_give_an_infinite_loss_and_finite_gradients(backend):
    tensors, offsets = problem([3], 4)
    allowed = partial_labels(tensors[0])
    allowed[1] = False
    loss, *grads = values_and_grads(crf.crf_loss, tensors, offsets, allowed)
    assert loss.item() == torch.inf
    assert all(grad.isfinite().all() for grad in grads)


@pytest.mark.parametrize("poison", [torch.nan, torch.inf, -torch.inf])
def test_viterbi_gives_real_tags_whatever_the_scores(backend, poison):
    (emissions, transitions), offsets = problem([6], 5)
    emissions[2] = poison
    assert set(crf.viterbi(emissions, transitions, offsets).tolist()) <= set(range(5))


def test_precision_does_not_decay_along_a_long_sequence(backend):
    """Tag 0 is certain between copies of one short problem, so each copy has the same answers."""
    (unit, transitions), _ = problem([4], 5)
    unit[[0, -1], 1:] = -torch.inf
    copies = 200 if backend == "emulated-cuda" else 50_000  # the emulator is slow
    emissions, offsets = unit.repeat(copies, 1) + 30, offsets_of([4 * copies])
    path = crf.viterbi(emissions, transitions, offsets).view(copies, 4)
    assert (path == crf.viterbi(unit, transitions, offsets_of([4]))).all()
    spans = torch.tensor([[row + 1, row + 2, path[0, 1], 4] for row in (0, 4 * copies - 4)])
    expected = crf.span_probabilities_reference(unit, transitions, offsets_of([4]), spans[:1])
    assert_near(crf.span_probabilities(emissions, transitions, offsets, spans), expected.repeat(2))


def test_threads_do_not_change_the_result():
    tensors, offsets = problem([30, 4, 11, 7], 9)
    assert_same_on_any_thread_count(crf.crf_loss, tensors, offsets, partial_labels(tensors[0]))
