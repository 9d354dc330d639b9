"""A bad shape, type or index is a Python error, whichever argument has it."""

import os
import subprocess
import sys

import pytest
import torch
from torch.utils.dlpack import to_dlpack

from mner import _native
from mner.layers.packing import offsets_of
from mner.ops import crf, inter_attention, sru

OFFSETS = offsets_of([3, 2])
CHAIN = (torch.randn(5, 3), torch.randn(5, 3), OFFSETS)
SPANS = torch.tensor([[0, 2, 1, 2]])
STEPS = torch.randn(5, 2, 6)
RECURRENCE = (torch.randn(5, 2, 3, 6), STEPS, torch.randn(2, 4, 6), torch.ones(2, 2, 6), OFFSETS)
WORDS = inter_attention.Words(offsets_of([2, 1]), torch.tensor([0, 1, 0]), torch.tensor([2, 1, 2]))
KEYS, TABLE = torch.randn(4, 2, 6), torch.randn(2, 2, 6, 3)
ATTENTION = (STEPS, KEYS, KEYS, torch.randn(4, 2), TABLE, OFFSETS, *WORDS)

GOOD_CALLS = {
    "sru_forward": (*RECURRENCE, True),
    "sru_backward": (*RECURRENCE, STEPS, STEPS),
    "inter_attention_forward": ATTENTION,
    "inter_attention_backward": (*ATTENTION, STEPS),
    "crf_viterbi": CHAIN,
    "crf_forward": CHAIN,
    "crf_backward": (*CHAIN, torch.randn(5, 3), torch.ones(2), True),
    "crf_span_probabilities": (*CHAIN, torch.randn(5, 3), torch.rand(5, 3), SPANS),
}
DAMAGE = {
    "half": (lambda tensor: tensor.half(), TypeError),
    "extra axis": (lambda tensor: tensor[None], ValueError),
    "scalar": (lambda tensor: tensor.flatten()[0], ValueError),
    "short": (lambda tensor: tensor[..., :-1], (ValueError, IndexError)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", GOOD_CALLS)
def test_every_tensor_argument_is_checked(name, damage):
    op, good = getattr(torch.ops.mner, name), GOOD_CALLS[name]
    spoil, error = DAMAGE[damage]
    op(*good)
    for index, argument in enumerate(good):
        if isinstance(argument, torch.Tensor):
            with pytest.raises(error):
                op(*good[:index], spoil(argument), *good[index + 1 :])


@pytest.mark.parametrize(
    "offsets", [[], [0], [1, 5], [0, 6], [0, 4, 3, 5], [0, -1, 5], [0, 2**62, 5]]
)
def test_offsets_must_tile_the_rows(offsets):
    with pytest.raises(IndexError, match="offsets must rise from 0 to 5"):
        crf.viterbi(*CHAIN[:2], torch.tensor(offsets, dtype=torch.int64))


@pytest.mark.parametrize(
    "span", [(-1, 1, 0, 0), (1, 1, 0, 0), (2, 4, 0, 0), (4, 6, 0, 0), (0, 1, 3, 0), (0, 1, 0, -1)]
)
def test_spans_must_lie_in_one_sequence_and_name_real_tags(span):
    with pytest.raises(IndexError, match="span"):
        crf.span_probabilities(*CHAIN, torch.tensor([span]))


@pytest.mark.parametrize(
    "change",
    [
        {"starts": [1, 0, 0]},
        {"starts": [-1, 1, 0]},
        {"starts": [0, 1, 1]},
        {"starts": [0, 2**63 - 1, 0]},
        {"lengths": [0, 1, 2]},
        {"lengths": [3, 1, 2]},
        {"offsets": [0, 2, 4]},
    ],
)
def test_words_must_lie_in_their_sequence_and_in_the_table(change):
    words = WORDS._replace(**{field: torch.tensor(values) for field, values in change.items()})
    with pytest.raises(IndexError, match="word"):
        inter_attention.inter_attention(STEPS, KEYS, KEYS, TABLE, KEYS[:2], OFFSETS, words)


def test_shapes_that_torch_would_broadcast_are_refused():
    with pytest.raises(ValueError, match=r"biases \[2, heads, width\]"):
        inter_attention.inter_attention(STEPS, KEYS, KEYS, TABLE, KEYS[:2, :1], OFFSETS, WORDS)
    with pytest.raises(ValueError, match=r"allowed must be \[5, 3\]"):
        crf.crf_loss(*CHAIN, torch.ones(1, 3, dtype=torch.bool))


def test_a_message_names_the_argument_and_both_shapes():
    with pytest.raises(ValueError, match=r"skip must have shape \[5, 2, 6\], not \[4, 2, 6\]"):
        sru.bisru(RECURRENCE[0], STEPS[:4], RECURRENCE[2], OFFSETS)


@pytest.mark.parametrize(
    ("path", "threads", "error"),
    [
        (torch.empty(4, dtype=torch.int64), 1, "shape"),
        (torch.empty(10, dtype=torch.int64)[::2], 1, "contiguous"),
        (torch.empty(5, dtype=torch.int64), 0, "threads"),
    ],
)
def test_the_module_checks_outputs_too(path, threads, error):
    with pytest.raises(ValueError, match=error):
        _native.crf_viterbi(
            *map(to_dlpack, (*CHAIN, path, torch.empty(5, 3))), _native.Launch(threads)
        )


@pytest.mark.unsanitized
@pytest.mark.parametrize(("wanted", "shown"), [("baseline", "baseline"), ("sse9", "not 'sse9'")])
def test_the_environment_chooses_the_instruction_set(wanted, shown):
    program = "from mner.hardware import cpu_backend; print(cpu_backend())"
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"MNER_ISA": wanted},
        capture_output=True,
        text=True,
    )
    assert (done.stdout + done.stderr).strip().endswith(shown)
