"""Chooses the device to run on, and makes sure that its kernels give the right numbers."""

import contextlib
import functools
import logging
from collections.abc import Iterator

import torch
from torch import Tensor

from mner import _native
from mner.errors import MnerError
from mner.hardware import wants_gpu
from mner.ops.probes import probes

_log = logging.getLogger(__name__)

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
    """Returns the device that `name` asks for.

    `auto` takes the CPU if the GPU cannot be used, and logs the reason once in a process.
    """
    if not wants_gpu(name):
        return torch.device("cpu")
    try:
        return _checked_gpu()
    except MnerError as error:
        if name == "cuda":
            raise MnerError(f"cannot use the device cuda: {error}") from error
        _log.warning("using the CPU, because the GPU cannot be used: %s", error)
        return torch.device("cpu")


def _checked_gpu() -> torch.device:
    try:
        if obstacle := cuda_obstacle():
            raise MnerError(obstacle)
        device = torch.device("cuda", torch.cuda.current_device())
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:  # busy, or a bad driver
        raise MnerError(str(error).partition("\n")[0]) from error
    check_against_cpu(device)
    return device


def fastest_precision(device: torch.device) -> torch.dtype:
    """Returns bfloat16 if the device has hardware for it. Otherwise float32 is much faster."""
    has_hardware = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_hardware else torch.float32


@contextlib.contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treats denormal numbers as zero. Those in gradients halve an Intel CPU's training speed.

    torch's threads take the mode when they start, so this must come before any arithmetic.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def check_against_cpu(device: torch.device) -> None:
    """Runs every kernel on `device` and on the CPU, and raises if their results differ."""
    remedy = "please report it"
    for dtype, tolerance in _TOLERANCES.items():
        expected = _results(torch.device("cpu"), dtype)
        try:
            actual = _results(device, dtype)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise MnerError(f"the {device.type} kernels cannot run ({cause}); {remedy}") from error
        for op, results in expected.items():
            for ours, theirs in zip(actual[op], results, strict=True):
                if not (ours - theirs).abs().max() <= tolerance * theirs.abs().max():
                    raise MnerError(f"{op} on {device.type} disagrees with the CPU; {remedy}")


def _results(device: torch.device, dtype: torch.dtype) -> dict[str, list[Tensor]]:
    with torch.inference_mode(False), torch.enable_grad():
        return {
            name: [result.detach().float().cpu() for result in probe()]
            for name, probe in probes(device, dtype).items()
        }
