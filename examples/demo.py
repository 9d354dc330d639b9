"""Starts a server, streams invented records through the client, and prints their entities."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import mner


def records() -> Iterator[mner.Record]:
    with Path(__file__).with_name("records.jsonl").open(encoding="utf-8") as lines:
        for line in lines:
            yield mner.Record(**json.loads(line))


def show_entities(address: str) -> None:
    with mner.Client(address) as client:
        for record, result in zip(records(), client.annotate_stream(records()), strict=True):
            result.raise_for_error()
            print(f"\n{record.id}: {record.text}")
            for entity in result.entities:
                place = f"[{entity.start}, {entity.end})"
                text = entity.text.replace("\n", "\\n")
                print(f"  {place:9} {entity.label:10} {entity.score:.2f}  {text}")


def main() -> None:
    command = [sys.executable, "-m", "mner", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print(line, end="")
                if line.startswith("mner: serving"):
                    return show_entities(address=line.split()[-1])
            sys.exit("the server did not start")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
