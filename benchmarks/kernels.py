"""Times the native kernels against their peers. Run it on an idle machine."""

import argparse
import functools
import itertools
import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that it also runs as a script

from benchmarks import kernel_cases
from benchmarks.kernel_cases import Batch, Case
from benchmarks.measure import Machine, peak_bytes, seconds_each
from mner.hardware import cpu_backend
from mner.ops.devices import choose_device, fastest_precision

CASES: dict[str, Callable[[Batch], Case | None]] = {
    "sru_recurrence_vs_sru": kernel_cases.sru_recurrence,
    "sru_train_vs_lstm": kernel_cases.sru_train,
    "inter_attention_vs_torch": kernel_cases.attention,
    "viterbi_vs_torchcrf": kernel_cases.crf_decode,
    "crf_loss_vs_torchcrf": kernel_cases.crf_train,
}
HEADLINE_KEYS = list(CASES)
CASES["inter_attention_train_vs_torch"] = functools.partial(kernel_cases.attention, backward=True)
STANDARD = "32 × 256"
SHAPES = {
    STANDARD: [256] * 32,
    "1 × 32": [32],
    "ragged": [8 * (1 + number * 13 % 32) for number in range(32)],
    "4 × 2560": [2560] * 4,
}
PRECISIONS = {torch.float32: "fp32", torch.bfloat16: "bf16"}


@dataclass(frozen=True)
class Outcome:
    key: str
    shape: str
    batch: Batch
    case: Case
    seconds: float
    peer: Callable[[], object]
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def as_row(self, machine: Machine) -> str:
        case, device = self.case, self.batch.device
        peak_flops = machine.flops[self.batch.dtype if case.is_matrix_work else torch.float32]
        least_seconds, limit = max(
            (case.flops / peak_flops, "arithmetic"),
            (case.bytes_moved / machine.bandwidth, "bandwidth"),
        )
        ours, theirs = (peak_bytes(work, device) / 1e6 for work in (case.ours, self.peer))
        return (
            f"| {self.key:30} | {self.shape:8} | {PRECISIONS[self.batch.dtype]} "
            f"| {self.seconds * 1e3:7.2f} | {self.peer_seconds * 1e3:7.1f} | {self.ratio:5.1f}× "
            f"| {ours:5.1f} | {theirs:7.1f} | {least_seconds / self.seconds:4.0%} of {limit} |"
        )


def outcomes(
    keys: list[str],
    shapes: list[str],
    dtypes: list[torch.dtype],
    device: torch.device,
    budget: float,
) -> Iterator[Outcome]:
    for shape, key, dtype in itertools.product(shapes, keys, dtypes):
        torch.manual_seed(0)
        batch = Batch(SHAPES[shape], dtype, device)
        if case := CASES[key](batch):
            ours, *peers = seconds_each([case.ours, *case.peers], device, budget)
            peer = case.peers[peers.index(min(peers))]
            yield Outcome(key, shape, batch, case, ours, peer, min(peers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="each key's lower ratio at " + STANDARD)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--key", action="append", choices=CASES, help="only this; may repeat")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="only this; may repeat")
    parser.add_argument("--seconds", type=float, default=1, help="to time each side for")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sru|torch.jit")
    # The sru package builds its kernel with the ninja that is installed beside this Python.
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)

    # cuDNN uses TF32 by default, so our products must too.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    device = choose_device(options.device)
    dtypes = list(dict.fromkeys([torch.float32, fastest_precision(device)]))
    shapes = options.shape or ([STANDARD] if options.json else list(SHAPES))
    keys = options.key or (HEADLINE_KEYS if options.json else list(CASES))
    results = outcomes(keys, shapes, dtypes, device, options.seconds)
    if options.json:
        ratios: dict[str, float] = {}
        for outcome in results:
            ratios[outcome.key] = round(min(outcome.ratio, ratios.get(outcome.key, math.inf)), 2)
        print(json.dumps(ratios))
        return
    machine = Machine.measure(device, dtypes)
    rates = ", ".join(
        f"{rate / 1e9:.0f} GFLOP/s in {PRECISIONS[dtype]}" for dtype, rate in machine.flops.items()
    )
    backend = "cuda" if device.type == "cuda" else cpu_backend()
    print(f"{machine.name}, {backend}, torch {torch.__version__}")
    print(f"Limits: {rates}, {machine.bandwidth / 1e9:.0f} GB/s\n")
    print("| key | shape | type | ms | peer ms | ratio | MB | peer MB | share of the limit |")
    print("| --- | --- | --- | --: | --: | --: | --: | --: | --- |")
    for outcome in results:
        print(outcome.as_row(machine), flush=True)


if __name__ == "__main__":
    main()
