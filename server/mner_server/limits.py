"""How much work the server holds, in characters."""

from dataclasses import dataclass

from mner.batching import TOKEN_BUDGET


@dataclass(frozen=True)
class Limits:
    # Waiting for the model, over all calls. Past it streams wait and unary calls are refused.
    queued_characters: int = 4_000_000
    # Read from one stream and not yet written back: a batch running, one waiting, one going out.
    stream_characters: int = 3 * TOKEN_BUDGET
