"""What a recipe prints while it trains."""

import time

from mner.training.checkpoints import Epoch


def print_epochs(step: float | Epoch) -> None:
    if isinstance(step, Epoch):
        print(time.strftime("%X"), step, flush=True)
