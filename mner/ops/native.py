"""Registers the kernels in `mner._native` as torch custom ops."""

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

import mner.hardware  # noqa: F401 - applies MNER_ISA before any kernel runs
from mner import _native

Arguments = ParamSpec("Arguments")
Outputs = TypeVar("Outputs", bound=Tensor | tuple[Tensor, ...])

# `torch.library.custom_op` would be shorter, but its first call imports Dynamo for two seconds.
_LIBRARY = torch.library.Library("mner", "DEF")


def native_op(allocate: Callable[Arguments, Outputs]) -> Callable[Arguments, Outputs]:
    """Makes an op of a function that only allocates its outputs.

    The kernel of the same name gets the tensor arguments, then the outputs, and checks them all.
    """
    name = allocate.__name__
    kernel = getattr(_native, name)

    def run(*arguments: Any) -> Outputs:
        outputs = cast(Callable[..., Outputs], allocate)(*arguments)
        inputs = [argument for argument in arguments if not isinstance(argument, bool)]
        launch(kernel, inputs, outputs if isinstance(outputs, tuple) else [outputs])
        return outputs

    _LIBRARY.define(name + torch.library.infer_schema(allocate, mutates_args=()))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"mner::{name}", allocate, lib=_LIBRARY)
    return cast(Callable[Arguments, Outputs], getattr(torch.ops.mner, name).default)


def launch(
    kernel: Callable[..., None], inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]
) -> None:
    """Runs where the outputs are. On a GPU it only queues work, on torch's current stream."""
    device = outputs[0].device
    capsules = [_capsule(tensor, device) for tensor in (*inputs, *outputs)]
    if device.type != "cuda":
        kernel(*capsules, _native.Launch(threads=torch.get_num_threads()))
        return
    with torch.cuda.device(device):
        stream = torch.cuda.current_stream().cuda_stream
        kernel(*capsules, _native.Launch(device=device.index, stream=stream))


def _capsule(tensor: Tensor | None, device: torch.device) -> object:
    if tensor is None:
        return None
    tensor = tensor.contiguous()
    if tensor.dtype == torch.int64 and tensor.is_cpu and device.type == "cuda":
        return to_dlpack(upload(tensor, device)), to_dlpack(tensor)
    return to_dlpack(tensor)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copies from the CPU without waiting for a GPU, as a copy from pageable memory might."""
    if device.type == "cuda":  # always a copy: the caller may change `tensor` before it is read
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
    return tensor.to(device, non_blocking=True)


def fresh_like(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Returns an empty tensor that is contiguous, which `torch.empty_like` does not promise."""
    return tensor.new_empty(tensor.shape, dtype=dtype)


def as_float32(name: str, tensor: Tensor) -> Tensor:
    """Converts a small tensor that the kernels keep in full precision."""
    if tensor.dtype not in (torch.float32, torch.bfloat16):
        raise TypeError(f"{name} must be float32 or bfloat16, not {tensor.dtype}")
    return tensor.float()


def sequence_count(offsets: Tensor) -> int:
    """Returns the number of sequences, never negative, so that the kernel reports bad offsets."""
    return max(offsets.numel() - 1, 0)
