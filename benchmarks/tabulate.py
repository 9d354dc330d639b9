"""The memory and time that `mner tabulate` takes on invented results.

python -m benchmarks.tabulate [--facts 10000000] [--format csv] [--folder PATH]

The peer is a loop that only parses the same lines with Python's `json`. Ten million facts need
about 5 GB in the folder.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mner.export.json_lines import to_json_line
from mner.records import Assertion, Attribute, Certainty, Code, Entity, Record, Result

FACTS_PER_RECORD = 25
RECORDS_PER_PATIENT = 4
DISTINCT_RECORDS = 20_000
OTHER_NAMES = 50_000
# The share of facts that are among the few that the variables ask for.
WANTED_SHARE = 0.2

VARIABLES = """
[diabetes]
codes = ["E10-E14"]
[diabetes_since]
codes = ["E10-E14"]
take = "first date"
[fever]
names = ["发热"]
take = "count"
from = 2023
[metformin]
names = ["*二甲双胍*"]
[hba1c]
names = ["HbA1c"]
take = "last value"
[hemoglobin]
names = ["血红蛋白"]
take = "lowest value"
"""
WANTED = [
    ("2型糖尿病", "disease", "E11.9", ""),
    ("发热", "symptom", "R50.9", ""),
    ("盐酸二甲双胍片", "drug", "A10BA02", ""),
    ("HbA1c", "lab_test", "4548-4", "%"),
    ("血红蛋白", "lab_test", "718-7", "g/L"),
]


def invent_fact(chance: random.Random, start: int) -> Entity:
    other = chance.randrange(OTHER_NAMES)
    text, label, code, unit = f"疾病{other}", "disease", f"K{other}", ""
    if chance.random() < WANTED_SHARE:
        text, label, code, unit = chance.choice(WANTED)
    end, number = start + len(text), chance.randrange(5, 150)
    value = Attribute("value", end, end + 5, f"{number}{unit}", value=number, unit=unit)
    return Entity(
        start=start,
        end=end,
        text=text,
        label=label,
        section="present_illness",
        assertion=Assertion(Certainty.ABSENT if chance.random() < 0.2 else Certainty.PRESENT),
        attributes=(value,) if unit else (),
        codes=(Code("invented", code, text, 1.0),),
    )


def write_results(path: Path, records: int) -> None:
    """Writes records that repeat their facts, but not their ids. A patient's lie far apart."""
    chance = random.Random(0)
    bodies = []
    for _ in range(min(records, DISTINCT_RECORDS)):
        facts = tuple(invent_fact(chance, 20 * place) for place in range(FACTS_PER_RECORD))
        date = f"{chance.randint(2020, 2024)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        record = Record("ID", "", patient_id="PATIENT", date=date)
        bodies.append(to_json_line(record, Result("ID", "invented", facts, model_version="1")))
    patients = max(records // RECORDS_PER_PATIENT, 1)
    with path.open("w", encoding="utf-8") as file:
        for number in range(records):
            line = chance.choice(bodies).replace("ID", f"r{number}", 1)
            file.write(line.replace("PATIENT", f"p{number % patients}"))


def run_alone(*arguments: object) -> tuple[float, float]:
    """Runs Python in a new process, and returns its CPU seconds and its peak memory in MB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def time_parsing(path: Path) -> float:
    start = time.process_time()
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            json.loads(line)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=10_000_000)
    parser.add_argument("--format", choices=["csv", "parquet", "xlsx"], default="csv")
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    records = arguments.facts // FACTS_PER_RECORD
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        results, variables = Path(folder, "results.jsonl"), Path(folder, "variables.toml")
        write_results(results, records)
        variables.write_text(VARIABLES, "utf-8")
        output = Path(folder, f"study.{arguments.format}")
        seconds, megabytes = run_alone(
            "-m", "mner", "tabulate", results, "--variables", variables, "--output", output
        )
        parsing = time_parsing(results)
        print(f"{records * FACTS_PER_RECORD:,} facts, {results.stat().st_size / 1e9:.1f} GB")
    print(f"peak memory {megabytes:,.0f} MB")
    print(f"{seconds:.0f} CPU seconds, {seconds / parsing:.1f} times json.loads alone")


if __name__ == "__main__":
    main()
