"""Kills and hangs a client, its server and their workers: `python -m benchmarks.faults`.

The client is `mner extract --server --output`. Each time that it finishes, its output is compared
with that of an undisturbed run, and it starts afresh. Only processes that this started are
signalled. The exit status is 1 if any record is wrong.
"""

import contextlib
import itertools
import json
import os
import queue
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer

from benchmarks.load import texts

_MNER = (sys.executable, "-m", "mner")
_WORKERS = 2
# Far more than any recovery takes. Past it, the run has failed.
_PATIENCE_SECONDS = 180
_SOME_REFUSED = 3
_VERDICTS = ("lost", "doubled", "out of order", "refused or changed")


class Server:
    """Runs `mner serve` with workers, and follows its log. A restart keeps the port."""

    def __init__(self, flags: list[str]) -> None:
        self.address = "127.0.0.1:0"
        self._flags = [f"--workers={_WORKERS}", "--log-format=json", *flags]

    def start(self) -> None:
        command = [*_MNER, "serve", *self._flags, f"--port={self.address.rpartition(':')[2]}"]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        self._log: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=_copy_log, args=(self.process, self._log), daemon=True).start()
        self.address = self.wait_for("serving")["address"]

    def wait_for(self, event: str) -> dict[str, Any]:
        """Returns the next line of the log that has this event."""
        line = ""
        with contextlib.suppress(queue.Empty):
            for line in iter(lambda: self._log.get(timeout=_PATIENCE_SECONDS), ""):
                if line.startswith("{") and (entry := json.loads(line)).get("event") == event:
                    return dict(entry)
        sys.exit(f"the server did not log {event}; its last line was {line!r}")

    def list_workers(self) -> list[psutil.Process]:
        children = psutil.Process(self.process.pid).children()
        return [each for each in children if "--multiprocessing-fork" in each.cmdline()]

    def restart(self, number: signal.Signals) -> None:
        """Signals the main process alone, checks that its workers end too, and starts another."""
        workers = self.list_workers()
        self.process.send_signal(number)
        self.process.wait(_PATIENCE_SECONDS)
        _wait_until(lambda: all(map(_has_ended, workers)), "the workers outlived their server")
        self.start()

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Client:
    """Runs `mner extract` through the server. After a kill, the same command resumes."""

    def __init__(self, records: Path, address: str) -> None:
        self._output = records.with_name("results.jsonl")
        self._command = [*_MNER, "extract", str(records), f"--server={address}"]

    def start(self) -> None:
        self.process = subprocess.Popen([*self._command, f"--output={self._output}"])

    def wait_for_progress(self) -> None:
        """Waits until it writes more or ends. A fault before that would prove nothing."""
        before = self._count_bytes()
        _wait_until(
            lambda: self._count_bytes() > before or self.process.poll() is not None,
            "the client wrote nothing more",
        )

    def finish(self) -> list[dict[str, Any]]:
        """Waits for the end, and returns the results. The next start is from the first record."""
        while self.process.poll() is None:
            self.wait_for_progress()
        if self.process.returncode not in (0, _SOME_REFUSED):
            sys.exit(f"the client ended with status {self.process.returncode}")
        results = list(map(json.loads, self._output.read_bytes().splitlines()))
        self._output.unlink()
        return results

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def _count_bytes(self) -> int:
        return self._output.stat().st_size if self._output.exists() else 0


class Faults:
    """The things that go wrong. Each returns once what it broke is running again."""

    def __init__(self, server: Server, client: Client, chance: random.Random) -> None:
        self._server = server
        self._client = client
        self._chance = chance

    def in_random_order(self) -> Iterator[Callable[[], None]]:
        """Yields faults for ever, each as often as the others."""
        faults = [
            self.kill_client,
            self.pause_client,
            self.kill_worker,
            self.hang_worker,
            self.kill_server,
            self.terminate_server,
            self.pause_server,
            self.hang_and_kill_server,
        ]
        while True:
            yield from self._chance.sample(faults, len(faults))

    def kill_client(self) -> None:
        self._client.close()
        self._client.start()

    def pause_client(self) -> None:
        self._freeze(self._client.process)
        self._client.process.send_signal(signal.SIGCONT)

    def kill_worker(self) -> None:
        self._lose_worker(signal.SIGKILL, "worker_died")

    def hang_worker(self) -> None:
        self._lose_worker(signal.SIGSTOP, "worker_hung")

    def kill_server(self) -> None:
        self._server.restart(signal.SIGKILL)

    def terminate_server(self) -> None:
        self._server.restart(signal.SIGTERM)

    def pause_server(self) -> None:
        self._freeze(self._server.process)
        self._server.process.send_signal(signal.SIGCONT)

    def hang_and_kill_server(self) -> None:
        self._freeze(self._server.process)
        self._server.restart(signal.SIGKILL)

    def _lose_worker(self, number: signal.Signals, event: str) -> None:
        self._chance.choice(self._server.list_workers()).send_signal(number)
        self._server.wait_for(event)
        self._server.wait_for("worker_ready")

    def _freeze(self, process: subprocess.Popen[Any]) -> None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._chance.uniform(0, 1.5))


def compare(results: list[dict[str, Any]], expected: list[dict[str, Any]]) -> Counter[str]:
    """Counts the records under each verdict. Ids are the records' positions."""
    ids = [int(each["id"]) for each in results]
    counts = (
        len(set(range(len(expected))) - set(ids)),
        len(ids) - len(set(ids)),
        sum(later < earlier for earlier, later in itertools.pairwise(ids)),
        sum(_summarise(each) != _summarise(expected[int(each["id"])]) for each in results),
    )
    return Counter(dict(zip(_VERDICTS, counts, strict=True)))


def _summarise(result: dict[str, Any]) -> object:
    """Leaves out the scores, whose last digit may depend on the batch."""
    spans = [(each["start"], each["end"], each["label"]) for each in result.get("entities") or ()]
    return result.get("error"), spans


def _copy_log(process: subprocess.Popen[str], log: queue.SimpleQueue[str]) -> None:
    for line in process.stderr or ():
        log.put(line)
    log.put("")


def _has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _wait_until(condition: Callable[[], bool], failure: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(failure)
        time.sleep(0.01)


def _write_records(file: Path, count: int) -> None:
    with file.open("w", encoding="utf-8") as lines:
        for number, text in enumerate(itertools.islice(texts(200), count)):
            print(json.dumps({"id": str(number), "text": text}), file=lines)


def _disturb(
    server: Server, client: Client, records: int, count: int, chance: random.Random
) -> tuple[Counter[str], Counter[str]]:
    """Returns how often each fault happened, and how many records were checked and were wrong."""
    expected = client.finish()
    if [(each["id"], each.get("error")) for each in expected] != [
        (str(number), None) for number in range(records)
    ]:
        sys.exit("even the undisturbed run is wrong")
    faults = Faults(server, client, chance).in_random_order()
    happened, tally = Counter[str](), Counter[str]()
    while happened.total() < count:
        client.start()
        while happened.total() < count:
            client.wait_for_progress()
            time.sleep(chance.uniform(0, 0.2))
            if client.process.poll() is not None:
                break
            (fault := next(faults))()
            happened[fault.__name__.replace("_", " ")] += 1
        tally.update(compare(client.finish(), expected), records=len(expected))
        print(f"{happened.total()} of {count} faults", file=sys.stderr)
    return happened, tally


def main(
    faults: Annotated[int, typer.Option(min=1)] = 200,
    records: Annotated[int, typer.Option(min=500, help="In each run of the client.")] = 5000,
    model: str = "zh-clinical",
    hang_seconds: float = 1,
    seed: int = 0,
) -> None:
    """Causes faults at random moments, and checks that every record is answered once, in order."""
    with contextlib.ExitStack() as on_exit:
        file = Path(on_exit.enter_context(tempfile.TemporaryDirectory()), "records.jsonl")
        _write_records(file, records)
        server = Server([f"--model={model}", f"--hang-seconds={hang_seconds}"])
        on_exit.callback(server.close)
        server.start()
        client = Client(file, server.address)
        client.start()
        on_exit.callback(client.close)
        happened, tally = _disturb(server, client, records, faults, random.Random(seed))
    kinds = ", ".join(f"{name} {count}" for name, count in sorted(happened.items()))
    verdicts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in _VERDICTS)
    print(f"{faults} faults ({kinds})\n{tally['records']:,} records: {verdicts}")
    sys.exit(any(tally[verdict] for verdict in _VERDICTS))


if __name__ == "__main__":
    typer.run(main)
