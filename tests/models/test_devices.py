"""The code that runs on a GPU: its numbers on the CPU, and its waits on the meta device."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from mner.layers.packing import offsets_of
from mner.layers.soft_attention import SoftAttention
from mner.loading import load_tagger
from mner.models.catalogue import locate
from mner.models.model import Target
from mner.models.serving import TorchTagger
from mner.models.storage import load_model
from mner.ops import accelerators
from mner.ops.devices import cuda_obstacle
from mner.ops.self_attention import PaddedAttention, self_attention_reference
from mner.text.tokens import tokenize
from tests.models.saved import FORMATS
from tests.ops.parity import assert_near, assert_parity

ARCHITECTURES = ["abs-hdl", "bilstm-biaffine", "lebert-bilstm-crf", "textcnn-bisru-attention"]
MODELS = [*(FORMATS / "1" / name for name in ARCHITECTURES), locate("zh-clinical")]
every_model = pytest.mark.parametrize("folder", MODELS, ids=lambda folder: folder.name)
needs_gpu = pytest.mark.skipif(bool(cuda_obstacle()), reason="needs a GPU and a CUDA build")

TEXTS = ["患者因发热、咳嗽入院，胸部CT示肺炎，予阿莫西林口服。" * 12, "", "头痛"]


class OneDeviceACall(TorchFunctionMode):
    """The meta device tolerates CPU indices that CUDA refuses. This does not."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor) and each.dim()]
        if not str(function).startswith("mner."):
            assert len({tensor.device for tensor in tensors}) <= 1, function
        return function(*arguments, **options or {})


class Launches(TorchFunctionMode):
    """Counts the calls that give a tensor on the meta device, and the casts of parameters."""

    def __init__(self):
        super().__init__()
        self.calls, self.casts = Counter(), 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if isinstance(result, torch.Tensor) and result.is_meta:
            self.calls[function] += 1
            if function is torch.Tensor.to and isinstance(arguments[0], torch.nn.Parameter):
                self.casts += result.dtype != arguments[0].dtype
        return result


@pytest.fixture
def as_on_gpu(monkeypatch):
    """Returns a function that makes the CPU take a GPU's code from then on."""
    return lambda: monkeypatch.setattr(accelerators, "_HOST_TYPES", set())


def served(folder, device="cpu"):
    model = load_model(folder).to(device)
    model.prepare_for_serving()
    return model


def tokenized(model, texts=TEXTS):
    return [model.featurizer.tokenize(text)[0] for text in texts]


def loss_and_grads(model):
    texts = [tokenize(text)[0] for text in TEXTS]
    loss = model.loss(texts, [dict.fromkeys(model.heads, Target(spans=[]))] * len(texts))
    return loss, torch.autograd.grad(
        loss, [each for each in model.parameters() if each.requires_grad]
    )


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_training_step_leaves_no_tensor_behind_on_the_cpu(precision):
    model = load_model(locate("zh-clinical")).train().to("meta")
    model.backbone.precision = precision
    with OneDeviceACall():
        loss, grads = loss_and_grads(model)
    assert {tensor.device.type for tensor in (loss, *grads)} == {"meta"}


@given(st.lists(st.integers(0, 70), min_size=1, max_size=6).filter(any), st.booleans())
def test_padded_attention_matches_one_sequence_at_a_time(lengths, is_reduced):
    offsets, dtype = offsets_of(lengths), torch.bfloat16 if is_reduced else torch.float32
    assert_parity(
        PaddedAttention(offsets, torch.device("cpu")),
        lambda projected: self_attention_reference(projected, offsets),
        [torch.randn(sum(lengths), 3, 2, 8, dtype=dtype)],
    )


def test_padding_keeps_a_nan_within_its_own_sequence():
    projected = torch.randn(9, 3, 1, 8)
    projected[3:6] = torch.nan
    attended = PaddedAttention(offsets_of([3, 3, 3]), torch.device("cpu"))(projected)
    assert attended.isnan().any(dim=2).flatten().tolist() == [False] * 3 + [True] * 3 + [False] * 3


def test_padded_soft_attention_matches_one_sequence_at_a_time(as_on_gpu):
    layer, offsets = SoftAttention(4, 3), offsets_of([2, 0, 30, 1])
    layer.context.data.normal_()
    hidden = torch.randn(33, 4, requires_grad=True)

    def output_and_grad():
        output = layer(hidden, offsets)
        return output, *torch.autograd.grad(output.square().sum(), hidden)

    expected = output_and_grad()
    as_on_gpu()
    torch.testing.assert_close(output_and_grad(), expected)


@every_model
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_the_accelerators_code_gives_the_cpus_emissions(folder, precision, as_on_gpu, monkeypatch):
    monkeypatch.setenv("MNER_PRECISION", precision)
    plain = load_model(folder).requires_grad_(False)
    expected = plain.emissions(tokenized(plain))
    as_on_gpu()
    model = served(folder)
    dtype = torch.float32 if precision == "fp32" else torch.bfloat16
    assert model.backbone.precision == dtype
    for name, emissions in model.emissions(tokenized(model)).items():
        assert_near(emissions, expected[name], dtype)


def mentions(tagger):
    return {
        (number, span.start, span.end, span.label): span.score
        for number, found in enumerate(tagger.tag(TEXTS))
        for span in found["mentions"]
    }


def assert_same_sure_mentions(actual, expected):
    """Rounding may change a doubtful one."""
    for one, other in [(actual, expected), (expected, actual)]:
        sure = {place: score for place, score in one.items() if score > 0.7}
        assert sure
        assert {place: other.get(place) for place in sure} == pytest.approx(sure, abs=0.1)


def test_bfloat16_gives_the_cpus_mentions_in_larger_batches(as_on_gpu):
    small = TorchTagger(load_model(locate("zh-clinical")))
    expected = mentions(small)
    as_on_gpu()
    large = TorchTagger(served(locate("zh-clinical")))
    assert_same_sure_mentions(mentions(large), expected)
    assert large.tag([""]) == small.tag([""])
    assert 4096 == small.batch_characters < large.batch_characters


@every_model
def test_serving_never_waits_or_casts_and_more_windows_add_no_launches(folder):
    """A meta tensor has no values, so whatever would wait for a GPU raises here."""
    model, launches = served(folder, "meta"), []
    for texts in (["肺炎，予阿莫西林"] * 2, ["肺炎，予阿莫西林"] * 200):
        with torch.inference_mode(), OneDeviceACall(), Launches() as counted:
            assert list(model.queue_lattices(tokenized(model, texts))) == list(model.heads)
        assert counted.casts == 0
        launches.append(counted.calls)
    assert launches[0]
    assert launches[0] == launches[1]


@needs_gpu
@every_model
def test_a_gpu_serves_the_cpus_emissions_without_waiting(folder):
    plain, model = load_model(folder).requires_grad_(False), served(folder, "cuda")
    expected = plain.emissions(tokenized(plain))
    torch.cuda.set_sync_debug_mode("error")
    try:
        lattices = model.queue_lattices(tokenized(model))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for name, lattice in lattices.items():
        assert_near(lattice.emissions.cpu(), expected[name], torch.bfloat16)


@needs_gpu
def test_a_gpu_gives_the_cpus_entities_and_gradients():
    def gradients(device):
        return loss_and_grads(load_model(locate("zh-clinical")).to(device))

    taggers = (load_tagger(locate("zh-clinical"), device) for device in ("cuda", "cpu"))
    assert_same_sure_mentions(*map(mentions, taggers))
    torch.testing.assert_close(
        gradients("cuda"), gradients("cpu"), atol=0.05, rtol=0.01, check_device=False
    )
