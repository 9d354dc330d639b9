import pytest
import torch
from torch.overrides import TorchFunctionMode

import mner
from mner.models.catalogue import locate
from mner.models.model import Target
from mner.models.storage import load_model
from mner.ops.devices import cuda_obstacle
from mner.text.tokens import tokenize

TEXTS = ["患者因发热、咳嗽入院，胸部CT示肺炎，予阿莫西林口服。" * 12, "", "头痛"]


class OneDeviceACall(TorchFunctionMode):
    """The meta device tolerates CPU indices that CUDA refuses. This does not."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor) and each.dim()]
        if not str(function).startswith("mner."):
            assert len({tensor.device for tensor in tensors}) <= 1, function
        return function(*arguments, **options or {})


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


@pytest.mark.skipif(bool(cuda_obstacle()), reason="needs a GPU and a CUDA build")
def test_a_gpu_gives_the_cpus_entities_and_gradients():
    def entities(device):
        results = mner.Extractor.load(device=device).annotate_stream(TEXTS)
        return [
            [(each.start, each.end, each.label) for each in result.entities] for result in results
        ]

    def gradients(device):
        return loss_and_grads(load_model(locate("zh-clinical")).to(device))

    assert entities("cuda") == entities("cpu")
    torch.testing.assert_close(
        gradients("cuda"), gradients("cpu"), atol=0.05, rtol=0.01, check_device=False
    )
