"""A bound on work in hand, counted in characters."""

import asyncio


class Budget:
    """Like a semaphore with weights. It lets in any one cost while it is not yet full.

    So the largest record fits, and the total never exceeds the limit by more than one record.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._has_room = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._used >= self._limit

    async def room(self) -> None:
        while self.is_full:
            self._has_room.clear()
            await self._has_room.wait()

    def take(self, cost: int) -> None:
        self._used += cost

    def give_back(self, cost: int) -> None:
        self._used -= cost
        if not self.is_full:
            self._has_room.set()
