"""One backbone feeds several heads, in training, in the saved format and in serving."""

import msgspec
import pytest
import torch

from mner.loading import load_tagger
from mner.models.architectures import build_model
from mner.models.calibration import Calibration
from mner.models.config import HeadConfig
from mner.models.model import Target
from mner.models.storage import load_model, save_model
from mner.spans import Span
from mner.text.tokens import tokenize
from tests.models.saved import FORMATS

# Each character is a token. The side lies within a mention, which one head could not give.
TEXTS = ["检查见左肺正常", "口服布洛芬后好转"]
SPANS = [
    {"mentions": [Span(3, 5, "organ")], "attributes": [Span(3, 4, "side")]},
    {"mentions": [Span(2, 5, "药物")], "attributes": [Span(0, 2, "route")]},
]
TOKENS = [tokenize(text)[0] for text in TEXTS]
TARGETS = [{head: Target(spans) for head, spans in each.items()} for each in SPANS]


def two_heads():
    saved = load_model(FORMATS / "1/abs-hdl")
    heads = saved.config.heads | {"attributes": HeadConfig(labels=("route", "side", "dose"))}
    model = build_model(msgspec.structs.replace(saved.config, heads=heads), saved.featurizer)
    model.load_state_dict(saved.state_dict(), strict=False)
    return model


def train_two_heads():
    model = two_heads()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(60):
        optimizer.zero_grad()
        model.loss(TOKENS, TARGETS).backward()
        optimizer.step()
    return model


def test_two_heads_are_trained_saved_and_served_each_with_its_calibration(tmp_path):
    model = train_two_heads()
    model.set_calibration("attributes", Calibration(slope=1e-3))
    save_model(model, tmp_path)
    tagger = load_tagger(tmp_path, "cpu")
    *found, of_no_text = tagger.tag([*TEXTS, ""])
    assert found == SPANS
    assert of_no_text == {"mentions": [], "attributes": []}
    assert found[0]["mentions"][0].score > 0.9
    assert found[0]["attributes"][0].score == pytest.approx(0.5, abs=0.01)
    assert list(tagger.kinds) == ["organ", "药物"]


def test_the_encoder_runs_once_for_all_heads():
    model, passes = two_heads(), []
    model.backbone.encoder.register_forward_hook(lambda *_: passes.append(1))
    assert len(model.tag(TEXTS)[0]) == 2
    assert len(passes) == 1


def test_a_text_trains_only_the_heads_that_it_has_spans_for():
    model = two_heads()
    emit = model.head("attributes").emit.weight
    only_mentions = {"mentions": TARGETS[1]["mentions"]}
    together = model.loss(TOKENS, [TARGETS[0], only_mentions])
    first, second = model.loss(TOKENS[:1], TARGETS[:1]), model.loss(TOKENS[1:], [only_mentions])
    torch.testing.assert_close(together, first + second, atol=1e-4, rtol=1e-4)
    assert torch.autograd.grad(second, emit, allow_unused=True) == (None,)
    gradients = [torch.autograd.grad(loss, emit) for loss in (together, first)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
