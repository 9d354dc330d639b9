"""Keeps the records and matches in DuckDB, which groups and sorts them within a memory limit."""

import contextlib
import glob
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from mner.errors import MnerError
from mner.extras import import_extra
from mner.tabulation.matches import Match, Matcher, Use
from mner.tabulation.results import StoredResult

_SETTINGS = {
    "memory_limit": "400MB",
    "threads": 2,  # each has buffers of its own
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
}
_SQL_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN"}
_FETCHED_ROWS = 2048

# A row of the table is known by its first record. A record with no patient is a row by itself.
_GROUP_RECORDS = """
    CREATE TABLE placed AS
    SELECT records.*, coalesce(patients.first_record, record) AS row
    FROM records LEFT JOIN (
        SELECT patient_id, min(record) AS first_record FROM records
        WHERE $by_patient GROUP BY patient_id
    ) AS patients USING (patient_id)
"""
_FIND_MIXED_UNITS = f"""
    CREATE TABLE mixed AS
    SELECT row, variable, true AS mixed_units FROM matches JOIN placed USING (record)
    WHERE use = '{Use.COUNTED}' AND unit IS NOT NULL
    GROUP BY row, variable HAVING min(unit) <> max(unit)
"""
_LIST_ROWS = """
    SELECT row, patient_id, record_id, record_date, records, failed_records
    FROM (
        SELECT row, count(*) AS records, count(*) FILTER (failed) AS failed_records
        FROM placed GROUP BY row
    ) JOIN records ON record = row
    ORDER BY row
"""
_LIST_MATCHES = f"""
    SELECT {{columns}} FROM matches JOIN placed USING (record) LEFT JOIN mixed USING (row, variable)
    ORDER BY row, variable, use <> '{Use.COUNTED}', rank, tie, sequence
"""
_COUNT_RECORDS = """
    SELECT
        count(*),
        count(*) FILTER (failed),
        count(*) FILTER (patient_id IS NULL),
        count(*) FILTER (failed AND patient_id IS NULL),
        (SELECT count(*) FROM (
            SELECT 1 FROM records WHERE record_id <> ''
            GROUP BY patient_id, record_id HAVING count(*) > 1
        ))
    FROM records
"""


class _Record(msgspec.Struct, gc=False):
    record: int
    record_id: str
    patient_id: str | None
    record_date: str | None
    failed: bool


class Row(NamedTuple):
    """A row of the table, with the id and date of its first record."""

    row: int
    patient_id: str | None
    record_id: str
    record_date: str | None
    records: int
    failed_records: int


class RecordCounts(NamedTuple):
    """How many records there are. `repeated_ids` counts ids that one patient has twice or more."""

    total: int
    failed: int
    without_patient: int
    failed_without_patient: int
    repeated_ids: int


def import_duckdb() -> ModuleType:
    """Returns DuckDB, or raises `MnerError` with what to install."""
    return import_extra("duckdb", needed_for="mner tabulate")


class Database:
    """The records and matches of one run. Get one from `open_database`."""

    def __init__(self, connection: Any, folder: Path) -> None:
        self._connection = connection
        self._folder = folder

    def load(self, results: Iterable[StoredResult], matcher: Matcher, *, by_patient: bool) -> None:
        """Matches the results, and stores what is found."""
        encode = msgspec.json.Encoder().encode_lines
        with (
            (self._folder / "records").open("wb") as records,
            (self._folder / "matches").open("wb") as matches,
        ):
            for number, result in enumerate(results):
                records.write(encode([_to_record(number, result)]))
                matches.write(encode(matcher.match(number, result)))
        self._create_table("records", _Record)
        self._create_table("matches", Match)
        self._connection.execute(_GROUP_RECORDS, {"by_patient": by_patient})
        self._connection.execute(_FIND_MIXED_UNITS)

    def count_records(self) -> RecordCounts:
        return RecordCounts(*self._connection.execute(_COUNT_RECORDS).fetchone())

    def list_rows(self) -> Iterator[Row]:
        """Yields the table's rows, in the order in which the results first have each."""
        return map(Row._make, self._fetch(_LIST_ROWS))

    def list_matches(self, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """Yields matches by row and variable. Those that count come first, from the lowest rank.

        Args:
            columns: Fields of `Match` and of its record, `row`, or `mixed_units`, which says that
                the values that count for the cell are in several units.
        """
        return self._fetch(_LIST_MATCHES.format(columns=", ".join(f'"{c}"' for c in columns)))

    def _fetch(self, query: str) -> Iterator[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            while rows := cursor.fetchmany(_FETCHED_ROWS):
                yield from rows

    def _create_table(self, name: str, row_type: type) -> None:
        """Moves a file of JSON lines into a table of the same name."""
        hints = get_type_hints(row_type)
        columns = {key: _SQL_TYPES[(*get_args(hint), hint)[0]] for key, hint in hints.items()}
        path = self._folder / name
        self._connection.execute(
            f"CREATE TABLE {name} AS FROM read_ndjson(?, columns = ?, hive_partitioning = false)",
            [glob.escape(str(path)), columns],
        )
        path.unlink()


def _to_record(number: int, result: StoredResult) -> _Record:
    patient_id = "" if result.patient_id is None else str(result.patient_id).strip()
    return _Record(
        record=number,
        record_id=result.id,
        patient_id=patient_id or None,
        record_date=result.date or None,
        failed=result.entities is None,
    )


@contextlib.contextmanager
def open_database(folder: Path) -> Iterator[Database]:
    """Makes an empty database in a private folder, and afterwards removes the folder."""
    duckdb = import_duckdb()
    shutil.rmtree(folder, ignore_errors=True)  # left by a run that was killed
    folder.mkdir(mode=0o700)
    try:
        with duckdb.connect(folder / "study.duckdb", config=_SETTINGS) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Database(connection, folder)
    except duckdb.Error as error:
        # Its own message may quote a record.
        raise MnerError(
            f"DuckDB stopped with {type(error).__name__}; check the free space in {folder.parent}"
        ) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
