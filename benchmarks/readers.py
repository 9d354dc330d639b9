"""Measures the memory and CPU time of reading many rows, beside each format's own library.

    python -m benchmarks.readers [--rows 1000000] [--postgresql URL]

No model runs. Each measurement is a process of its own.
"""

import argparse
import contextlib
import csv
import gzip
import multiprocessing
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mner.inputs.database import Database, is_database_url
from mner.inputs.options import ReadOptions
from mner.inputs.paths import read_records

_TEXT = "患者3天前受凉后出现咳嗽、咳痰，伴发热，无胸痛。否认高血压、糖尿病史。" * 3
Reader = Callable[[str, str], Iterable[object]]


def _make_rows(count: int) -> Iterator[tuple[int, str]]:
    return ((number, f"{_TEXT}{number}") for number in range(count))


def _write_files(folder: Path, count: int) -> None:
    import pyarrow.csv
    import pyarrow.parquet

    with (folder / "notes.csv").open("w", encoding="utf-8", newline="") as file:
        (writer := csv.writer(file)).writerow(("id", "text"))
        writer.writerows(_make_rows(count))
    with (folder / "notes.csv").open("rb") as plain, gzip.open(f"{plain.name}.gz", "wb") as packed:
        shutil.copyfileobj(plain, packed)
    table = pyarrow.csv.read_csv(folder / "notes.csv")
    pyarrow.parquet.write_table(table, folder / "notes.parquet", row_group_size=count)
    with contextlib.closing(sqlite3.connect(folder / "notes.db")) as database, database:
        database.execute("CREATE TABLE notes (id, text)")
        database.executemany("INSERT INTO notes VALUES (?, ?)", _make_rows(count))


def _read_with_mner(source: str, query: str) -> Iterable[object]:
    opened = Database.parse(source) if is_database_url(source) else Path(source)
    return read_records([opened], "utf-8", ReadOptions(query=query))


def _read_with_library(source: str, query: str) -> Iterable[object]:
    """Reads the rows as dictionaries, and checks nothing."""
    if is_database_url(source):
        import sqlalchemy

        with sqlalchemy.create_engine(source).connect() as connection:
            result = connection.execution_options(yield_per=256).exec_driver_sql(query)
            yield from map(dict, result.mappings())
    elif source.endswith(".parquet"):
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(source).iter_batches(256):
            yield from batch.to_pylist()
    else:
        opener = gzip.open if source.endswith(".gz") else open
        with opener(source, "rt", encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)


def _measure(read: Reader, source: str, query: str, count: int) -> tuple[float, int, int]:
    """Returns the CPU seconds, and the peak megabytes after a tenth of the rows and after all."""
    start, early, number = time.process_time(), 0, 0
    for number, _ in enumerate(read(source, query), start=1):
        if number == count // 10:
            early = _peak_megabytes()
    assert number == count
    return time.process_time() - start, early, _peak_megabytes()


def _peak_megabytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--postgresql", metavar="URL", help="A server. Nothing is written to it.")
    arguments = parser.parse_args()
    count = arguments.rows
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        processes.apply(_write_files, (Path(folder), count))
        sources = {
            "CSV": (f"{folder}/notes.csv", ""),
            "CSV in gzip": (f"{folder}/notes.csv.gz", ""),
            "Parquet": (f"{folder}/notes.parquet", ""),
            "SQLite": (f"sqlite:///{folder}/notes.db", "SELECT id, text FROM notes"),
        }
        if arguments.postgresql:
            query = f"SELECT id, '{_TEXT}' || id AS text FROM generate_series(1, {count}) AS id"
            sources["PostgreSQL"] = (arguments.postgresql, query)
        print("| Source | MB after a tenth | MB at the end | CPU seconds | Times the library's |")
        print("|---|---|---|---|---|")
        for name, source in sources.items():
            seconds, early, peak = processes.apply(_measure, (_read_with_mner, *source, count))
            plain, _, _ = processes.apply(_measure, (_read_with_library, *source, count))
            print(f"| {name} | {early} | {peak} | {seconds:.1f} | {seconds / plain:.1f} |")


if __name__ == "__main__":
    main()
