"""Time, memory, and what the machine can do at best."""

import functools
import platform
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from mner.layers.linear import Linear

Work = Callable[[], object]


def seconds_each(contenders: Sequence[Work], device: torch.device, budget: float) -> list[float]:
    """Median times. The contenders take turns, so that a busy moment does not favour one."""
    rounds = 3
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for work, times in zip(contenders, samples, strict=True):
            _timed(work, device)  # warms up, and takes the caches back from the last contender
            deadline = time.perf_counter() + budget / rounds
            times.append(_timed(work, device))
            while time.perf_counter() < deadline:
                times.append(_timed(work, device))
    return [statistics.median(times) for times in samples]


def _timed(work: Work, device: torch.device) -> float:
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def peak_bytes(work: Work, device: torch.device) -> int:
    """The most that torch's allocator holds at once beyond the inputs."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    held = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak


@dataclass(frozen=True)
class Machine:
    name: str
    flops: dict[torch.dtype, float]
    bandwidth: float  # bytes a second, read and written

    @classmethod
    def measure(cls, device: torch.device, dtypes: Sequence[torch.dtype]) -> "Machine":
        """The best rates of a large matrix product and of a sum of arrays far beyond the cache."""
        side = 4096 if device.type == "cuda" else 1024
        layer = Linear(side, side, bias=False).to(device).requires_grad_(False)
        layer.freeze()
        flops = {}
        for dtype in dtypes:
            rows = torch.randn(2 * side, side, device=device, dtype=dtype)
            flops[dtype] = 4 * side**3 / _fastest(functools.partial(layer, rows), device)
        a, b = torch.ones(2, 1 << 26, device=device)
        return cls(_name_of(device), flops, 3 * a.nbytes / _fastest(lambda: a.add_(b), device))


def _fastest(work: Work, device: torch.device) -> float:
    return min(_timed(work, device) for _ in range(15))


def _name_of(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name()
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{model[1] if model else platform.machine()}, {torch.get_num_threads()} threads"
