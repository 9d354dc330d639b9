"""Chooses the device to run on, and makes sure that its kernels give the right numbers."""

import functools

import torch
from torch import Tensor

from mner import _native
from mner.errors import MnerError
from mner.ops.crf import crf_loss, span_probabilities, viterbi
from mner.ops.inter_attention import Words, inter_attention
from mner.ops.sru import bisru

_OLDEST_CAPABILITY = (8, 0)
# Of a result's largest value.
_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 3e-2}


def cuda_obstacle() -> str | None:
    if not _native.has_cuda:
        return "this mner was built without CUDA; put nvcc on the PATH and install it again"
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU"
    if torch.cuda.get_device_capability() < _OLDEST_CAPABILITY:
        return "the GPU is older than compute capability 8.0"
    return None


@functools.cache
def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise MnerError(f"the device must be auto, cpu or cuda, not {name!r}")
    if name == "cpu" or (name == "auto" and cuda_obstacle()):
        return torch.device("cpu")
    if obstacle := cuda_obstacle():
        raise MnerError(f"cannot use the device cuda: {obstacle}")
    device = torch.device("cuda", torch.cuda.current_device())
    check_against_cpu(device)
    return device


def fastest_precision(device: torch.device) -> torch.dtype:
    """Without hardware for it, bfloat16 is several times slower than float32."""
    has_hardware = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_hardware else torch.float32


def check_against_cpu(device: torch.device) -> None:
    """A wrong kernel must be an error here, not a wrong diagnosis later."""
    remedy = "use --device cpu, and please report it"
    for dtype, tolerance in _TOLERANCES.items():
        expected = _probe(torch.device("cpu"), dtype)
        try:
            actual = _probe(device, dtype)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise MnerError(f"the {device.type} kernels cannot run ({cause}); {remedy}") from error
        for op, results in expected.items():
            for ours, theirs in zip(actual[op], results, strict=True):
                if not (ours - theirs).abs().max() <= tolerance * theirs.abs().max():
                    raise MnerError(f"{op} on {device.type} disagrees with the CPU; {remedy}")


@torch.inference_mode(False)
@torch.enable_grad()
def _probe(device: torch.device, dtype: torch.dtype) -> dict[str, list[Tensor]]:
    """Every op's values and gradients on one small ragged batch."""
    generator = torch.Generator().manual_seed(0)

    def noise(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype).requires_grad_()

    def with_grads(output: Tensor, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        grads = torch.autograd.grad(output, inputs, noise(*output.shape).to(output.dtype))
        return [tensor.detach().float().cpu() for tensor in (output, *grads)]

    rows, tags, offsets = 80, 15, torch.tensor([0, 70, 71, 80])
    recurrence = (noise(rows, 2, 3, 40), noise(rows, 2, 40), noise(2, 4, 40))
    words = Words(
        torch.tensor([0, 3, 3, 4]), torch.tensor([0, 5, 62, 2]), torch.tensor([2, 1, 3, 2])
    )
    attention = (
        noise(rows, 2, 8),
        noise(5, 2, 8),
        noise(5, 2, 8),
        noise(2, 3, 8, 13),
        noise(2, 2, 8),
    )
    chain = (noise(rows, tags), noise(tags + 2, tags))
    allowed = (torch.arange(rows * tags).view(rows, tags) % 4 == 0).to(device)
    spans = torch.tensor([[0, 1, 1, 2], [68, 70, 3, 4], [72, 74, 5, 6]])
    return {
        "the SRU": with_grads(bisru(*recurrence, offsets), recurrence),
        "inter-attention": with_grads(inter_attention(*attention, offsets, words), attention),
        "the CRF loss": with_grads(crf_loss(*chain, offsets, allowed), chain),
        "Viterbi": [torch.eye(tags)[viterbi(*chain, offsets).cpu()]],
        "span scoring": [span_probabilities(*chain, offsets, spans).log().cpu()],
    }
