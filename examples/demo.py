"""Starts a server, streams invented records through the client, and prints their facts."""

import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from rich.cells import cell_len

import mner

HERE = Path(__file__).parent
PLAIN = ("present", "patient", "current")
WORDS = {"other": "someone else"}


def read_records() -> Iterator[mner.Record]:
    with (HERE / "records.jsonl").open(encoding="utf-8") as lines:
        for line in lines:
            yield mner.Record(**json.loads(line))


def describe_facts(entity: mner.Entity) -> str:
    """Describes an entity's assertion if it is not the plain one, its attributes and its code."""
    assertion = entity.assertion or mner.Assertion()
    aspects = [assertion.certainty, assertion.experiencer, assertion.temporality]
    unusual = [WORDS.get(each, each) for each in aspects if each not in PLAIN]
    attributes = [f"{each.kind} {each.text}" for each in entity.attributes or ()]
    codes = [f"{each.system} {each.code}" for each in (entity.codes or ())[:1]]
    return ", ".join([*unusual, *attributes, *codes])


def format_row(entity: mner.Entity) -> str:
    place = f"[{entity.start}, {entity.end})"
    text = entity.text.replace("\n", "\\n")
    text += " " * (20 - cell_len(text))
    return f"    {place:10} {entity.label:9} {text} {describe_facts(entity)}".rstrip()


def show_facts(address: str) -> None:
    with mner.Client(address) as client:
        for record, result in zip(
            read_records(), client.annotate_stream(read_records()), strict=True
        ):
            result.raise_for_error()
            print(f"\n{record.id}: {record.text}")
            for section, entities in groupby(result.entities, lambda entity: entity.section):
                if section:
                    print(f"  {section}")
                for entity in entities:
                    print(format_row(entity))


def main() -> None:
    command = [sys.executable, "-m", "mner", "serve", "--port=0", f"--terms={HERE / 'terms.csv'}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print(line, end="")
                if line.startswith("mner: serving"):
                    return show_facts(address=line.split()[-1])
            sys.exit("the server did not start")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
