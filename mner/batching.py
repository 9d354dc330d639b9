"""Groups items so that a model gets enough work at once, and not too much."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# Enough rows to keep matrix products efficient, and few enough to stay in cache.
TOKEN_BUDGET = 4096


def in_batches(
    items: Iterable[Item], size: Callable[[Item], int], budget: int = TOKEN_BUDGET
) -> Iterator[list[Item]]:
    """Keeps the order. A batch closes with the item that reaches `budget`.

    If `items` raises, those read so far are yielded before the exception goes on.
    """
    batch: list[Item] = []
    used = 0
    try:
        for item in items:
            batch.append(item)
            used += size(item)
            if used >= budget:
                yield batch
                batch, used = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
