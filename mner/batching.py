"""Groups items so that a model gets enough work at once, and not too much."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

# Enough rows to keep matrix products efficient, and few enough to stay in cache.
TOKEN_BUDGET = 4096


def in_batches(
    items: Iterable[Item], size: Callable[[Item], int], budget: int = TOKEN_BUDGET
) -> Iterator[list[Item]]:
    """Yields the items in batches, in order. A batch ends with the item that reaches `budget`.

    If `items` raises, the items read so far are yielded first, and then the exception is raised.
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
