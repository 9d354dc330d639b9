"""Puts a real server under load, and prints a table: `python -m benchmarks.load`."""

import asyncio
import contextlib
import itertools
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import psutil
import typer

import mner
from mner.requests import MAX_RECORD_CHARACTERS
from mner.text.language import is_chinese

_EXAMPLES = (Path(__file__).parents[1] / "examples/records.jsonl").read_text(encoding="utf-8")
# Chinese only: a character is a token there, and English would give higher rates.
_NOTE = "".join(filter(is_chinese, (json.loads(line)["text"] for line in _EXAMPLES.splitlines())))

Rows = Iterator[tuple[str, str]]


class Server:
    """Runs `mner serve` in its own process."""

    def __init__(self, *flags: str, python: str = sys.executable) -> None:
        began = time.perf_counter()
        # -P keeps the current folder's mner from standing in for the one that `python` has.
        self.mner = [python, "-P", "-m", "mner"]
        command = [*self.mner, "serve", "--port=0", *flags]
        self._process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        line = next(self._process.stderr or iter(()), "")
        if not line.startswith("mner: serving"):
            self.close()
            sys.exit(f"the server did not start: {line}")
        self.address, self.start_seconds = line.split()[-1], time.perf_counter() - began
        parent = psutil.Process(self._process.pid)
        self._processes = [parent, *parent.children()]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def megabytes(self) -> float:
        return sum(int(each.memory_info().rss) for each in self._processes) / 1e6

    def peak_megabytes(self) -> float:
        """Returns the peak memory that Linux recorded. Sampling could miss it."""
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in self._processes)
        return sum(int(text.split("VmHWM:")[1].split()[0]) for text in statuses) * 1024 / 1e6


def texts(length: int) -> Iterator[str]:
    """Yields endless pieces of the examples, `length` characters on average, from a fixed seed."""
    generator = random.Random(0)
    pool = _NOTE * (2 + 2 * length // len(_NOTE))
    while True:
        start = generator.randrange(len(_NOTE))
        yield pool[start : start + generator.randint(length // 2, length + length // 2)]


def start_up(server: Server, scale: float) -> Rows:
    yield "Ready after", f"{server.start_seconds:.1f} s, in {server.megabytes():.0f} MB"


def streams(server: Server, scale: float) -> Rows:
    records = _stream_records(scale)

    async def consume(share: list[str]) -> None:
        async with mner.AsyncClient(server.address) as client:
            async for result in client.annotate_stream(share):
                result.raise_for_error()

    async def rate(count: int) -> float:
        began = time.perf_counter()
        await asyncio.gather(*(consume(records[first::count]) for first in range(count)))
        return sum(map(len, records)) / (time.perf_counter() - began)

    async def measure_alternately() -> list[tuple[float, float]]:
        await consume(records[:64])
        return [(await rate(1), await rate(64)) for _ in range(3)]

    one, many = map(statistics.median, zip(*asyncio.run(measure_alternately()), strict=True))
    yield "One stream of 200-character records", f"{one:,.0f} characters a second"
    yield "64 streams, each on its own connection", f"{many / one:.0%} of that"


def in_process(server: Server, scale: float) -> Rows:
    """Measures the rate with no server. Compared with `streams`, it shows what gRPC costs."""
    records, extractor = _stream_records(scale), mner.Extractor.load()
    list(extractor.annotate_stream(records[:64]))
    began = time.perf_counter()
    for result in extractor.annotate_stream(records):
        result.raise_for_error()
    rate = sum(map(len, records)) / (time.perf_counter() - began)
    yield "200-character records with no server", f"{rate:,.0f} characters a second"


def latency(server: Server, scale: float) -> Rows:
    with mner.Client(server.address) as client, mner.Client(server.address) as other:

        def waits_beside(work: Callable[[], object]) -> str:
            waits, small = [], texts(50)
            with ThreadPoolExecutor() as pool:
                working = pool.submit(work)
                while not working.done():
                    began = time.perf_counter()
                    client.annotate(next(small))
                    waits.append(1000 * (time.perf_counter() - began))
                    time.sleep(0.05)
                working.result()
            return f"median {statistics.median(waits):.1f} ms, longest {max(waits):.0f} ms"

        bulk = itertools.islice(texts(200), round(4000 * scale))
        huge = _huge_text(scale)
        yield "A 50-character call, alone", waits_beside(lambda: time.sleep(3 * scale))
        yield "… beside a bulk stream", waits_beside(lambda: list(other.annotate_stream(bulk)))
        yield f"… beside a record of {len(huge):,}", waits_beside(lambda: other.annotate(huge))


def soak(server: Server, scale: float) -> Rows:
    count, sizes = round(200_000 * scale), []
    began = time.perf_counter()
    with mner.Client(server.address) as client:
        results = client.annotate_stream(itertools.islice(texts(20), count))
        for number, result in enumerate(results, start=1):
            result.raise_for_error()
            if number % (count // 4) == 0:
                sizes.append(f"{server.megabytes():.0f}")
    rate = count / (time.perf_counter() - began)
    yield "One stream of 20-character records", f"{rate:,.0f} records a second"
    yield f"Memory after each quarter of those {count:,}", f"{', '.join(sizes)} MB"


def huge_record(server: Server, scale: float) -> Rows:
    text, began = _huge_text(scale), time.perf_counter()
    with mner.Client(server.address) as client:
        client.annotate(text)
    figure = f"{time.perf_counter() - began:.1f} s, at most {server.peak_megabytes():,.0f} MB"
    yield f"A record of {len(text):,} characters", figure


def _stream_records(scale: float) -> list[str]:
    return list(itertools.islice(texts(200), 64 * max(round(30 * scale), 1)))


def _huge_text(scale: float) -> str:
    length = min(round(MAX_RECORD_CHARACTERS * scale), MAX_RECORD_CHARACTERS)
    return (_NOTE * (length // len(_NOTE) + 1))[:length]


_TRIALS = {
    each.__name__: each for each in (start_up, streams, latency, soak, huge_record, in_process)
}


def main(
    trials: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(_TRIALS)}.")] = None,
    scale: Annotated[float, typer.Option(min=0.01, help="The part of each to run.")] = 1.0,
    workers: int = 1,
) -> None:
    """Runs each trial against a new server. The clients share the machine with it."""
    if unknown := set(trials or ()) - set(_TRIALS):
        raise typer.BadParameter(f"no trial is called {', '.join(unknown)}")
    print("| Trial | Result |\n|---|---|")
    for name in trials or _TRIALS:
        with contextlib.closing(Server(f"--workers={workers}")) as server:
            for what, figure in _TRIALS[name](server, scale):
                print(f"| {what} | {figure} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
