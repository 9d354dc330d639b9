"""Shows on standard error that a long job is alive, and how far it has come."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def progress(total: float | None = None) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(done, description)`, which draws a bar, or off a terminal prints a line."""
    console = Console(stderr=True)
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()]
    bar = Progress(
        *columns,
        *([TimeRemainingColumn()] if total else []),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # Printing goes above the bar, but only if it was going to the terminal anyway.
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("working", total=total)
    last_line = time.monotonic()

    def update(done: float, description: str) -> None:
        nonlocal last_line
        bar.update(task, completed=done, description=description)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            print(f"mner: {description}", file=sys.stderr)
            last_line = time.monotonic()

    with bar:
        yield update
