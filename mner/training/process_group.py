"""The processes that `torchrun` started for one run. Without it, the group is this process."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed

from mner.errors import MnerError

Value = TypeVar("Value")

# The others wait while the leader scores the dev set.
_TIMEOUT = datetime.timedelta(hours=2)


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[Value]) -> Sequence[Value]:
        """Returns this process's share of the items."""
        return items[self.rank :: self.size]

    def from_leader(self, compute: Callable[[], Value]) -> Value:
        """Computes a value in the leader and sends it to the others, who need none of its files."""
        if self.size == 1:
            return compute()
        outcome: list[Value | MnerError | None] = [None]
        if self.is_leader:
            try:
                outcome = [compute()]
            except MnerError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], MnerError):
            raise outcome[0]
        return outcome[0]  # type: ignore[return-value]

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replaces each tensor with its sum over the group."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            totals = flat.split([tensor.numel() for tensor in tensors])
            for tensor, total in zip(tensors, totals, strict=True):
                tensor.copy_(total.view_as(tensor))


@contextlib.contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    """Connects to the other processes of the run, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, timeout=_TIMEOUT)
    try:
        yield ProcessGroup(rank=distributed.get_rank(), size=distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
