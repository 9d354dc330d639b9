"""How much work the server holds, and for how long."""

from dataclasses import dataclass

from mner.batching import TOKEN_BUDGET

# A record that costs more would hold up the short ones behind it, so it goes in a queue apart.
LONG_CHARACTERS = 4 * TOKEN_BUDGET


@dataclass(frozen=True)
class Limits:
    streams: int = 256
    # In each of the two queues. Streams slow down from half of it, and past it unary calls fail.
    queued_characters: int = 4_000_000
    # For each worker, what may be read from one stream and not yet written back: two batches
    # running, one waiting and one going out.
    stream_characters: int = 4 * TOKEN_BUDGET
    # To answer what was admitted before a stop. Kubernetes allows 30 by default.
    drain_seconds: float = 25
