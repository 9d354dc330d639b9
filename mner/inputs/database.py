"""Reads the rows of a query through SQLAlchemy, which is imported only when needed.

A driver's messages may hold the password or a record's text, so few of them are passed on.
"""

import contextlib
import decimal
import os
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mner.errors import MnerError
from mner.extras import import_extra
from mner.inputs.columns import find_columns
from mner.inputs.rows import read_row
from mner.inputs.source import Origin
from mner.records import Record
from mner.tables.cells import format_decimal

if TYPE_CHECKING:
    import sqlalchemy

PASSWORD_VARIABLE = "MNER_DATABASE_PASSWORD"

_URL = re.compile(r"[A-Za-z][\w+:]+://")
_ROWS_AT_ONCE = 256
_CONNECT_SECONDS = 20
_PASSWORD_KEYS = re.compile("pass|pwd|secret|token|odbc", re.I)


def is_database_url(argument: str) -> bool:
    return _URL.match(argument) is not None


@dataclass(frozen=True)
class Database:
    """A database to query. Its `name` has no password, and may be shown."""

    url: "sqlalchemy.URL" = field(repr=False)
    name: str

    @classmethod
    def parse(cls, text: str) -> "Database":
        """Reads a URL. If it has a user and no password, that may come from the environment."""
        sqlalchemy = import_extra("sqlalchemy", needed_for="reading a database")
        try:
            url = sqlalchemy.make_url(re.sub("^postgres:", "postgresql:", text))
            url.get_dialect()
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise MnerError(
                "an input is a URL, but not of a known database; give one such as "
                "postgresql://user@host/name or sqlite:///notes.db"
            ) from None
        if url.password and re.search(r"://[^:/]*:[^@]*@.*@", text):
            raise MnerError(f"write @ in a database's password as %40, or use {PASSWORD_VARIABLE}")
        if url.username and not url.password and os.environ.get(PASSWORD_VARIABLE):
            url = url.set(password=os.environ[PASSWORD_VARIABLE])
        backend, place = url.get_backend_name(), f"{url.host or ''}/{url.database or ''}"
        # As in Oracle's user/password@host, or in ODBC's host;pwd=password.
        if backend != "sqlite" and re.search("[@=]", place):
            raise MnerError(
                f"write a database's URL as {backend}://USER@HOST/NAME?OPTION=VALUE, "
                f"and put its password in {PASSWORD_VARIABLE}"
            )
        return cls(url=url, name=f"{backend}://{place}")

    @property
    def file(self) -> Path | None:
        """SQLite's file, and `None` for a server."""
        is_file = self.url.get_backend_name() == "sqlite" and "uri" not in self.url.query
        return Path(self.url.database) if is_file and self.url.database else None

    def describe(self, error: BaseException) -> str:
        """Returns the first line of a driver's message, without any password."""
        message = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        given = self.url.normalized_query
        secrets = [each for key in given if _PASSWORD_KEYS.search(key) for each in given[key]]
        for secret in filter(None, [self.url.password, *secrets]):
            message = message.replace(secret, "***")
        return message


def read_database(database: Database, origin: Origin, encoding: str) -> Iterator[Record]:
    """Yields a record for each row of the query, through a cursor on the server.

    Any failure raises `MnerError`, so that the job stops and can be resumed. Nothing is committed.
    """
    import sqlalchemy

    number = 0
    with _connect(database) as connection:
        try:
            # Passed as it is, so that `%` and `:` mean what they do in the database's own client.
            with connection.exec_driver_sql(origin.options.query) as result:
                columns = find_columns(origin, list(result.keys()))
                cells: list[object] = [None] * len(columns.headings)
                ids = [at for name, at in columns.fields.items() if name in ("id", "patient_id")]
                for number, row in enumerate(result, start=1):
                    for index in columns.used:
                        cells[index] = _convert(row[index], encoding)
                    for index in ids:  # a CHAR column pads its values
                        if isinstance(padded := cells[index], str):
                            cells[index] = padded.rstrip(" ")
                    yield read_row(origin, number, columns, cells)
        except sqlalchemy.exc.SQLAlchemyError as error:
            raise MnerError(_explain_failure(database, error, rows_read=number)) from None


@contextlib.contextmanager
def _connect(database: Database) -> Iterator["sqlalchemy.Connection"]:
    import sqlalchemy

    url, backend = database.url, database.url.get_backend_name()
    if backend == "postgresql" and url.get_driver_name().startswith("psycopg"):
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS), **url.query})
    # A client reads records in a thread of its own.
    arguments = {"check_same_thread": False} if backend == "sqlite" else {}
    try:
        engine = sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, connect_args=arguments
        )
        connection = engine.connect()
    except ModuleNotFoundError as error:
        package = "'psycopg[binary]'" if error.name == "psycopg" else error.name
        raise MnerError(f"{database.name} needs its driver; pip install {package}") from None
    except Exception as error:  # each driver has its own errors for a wrong option
        raise MnerError(f"cannot connect to {database.name}: {database.describe(error)}") from None
    try:
        if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
            driver.text_factory = lambda text: text.decode("utf-8", "surrogateescape")
            driver.execute("PRAGMA query_only = ON")
        yield connection.execution_options(
            yield_per=_ROWS_AT_ONCE, no_parameters=True, postgresql_readonly=True
        )
    finally:
        with contextlib.suppress(sqlalchemy.exc.SQLAlchemyError):  # it may be lost
            connection.close()


def _explain_failure(database: Database, error: Exception, rows_read: int) -> str:
    from sqlalchemy import exc

    if getattr(error, "connection_invalidated", False):
        return f"lost the connection to {database.name}; the same command will resume"
    if isinstance(error, exc.ResourceClosedError):
        return "--query must select rows"
    # These are about the query's own words. Others, such as a failed cast, quote a value.
    is_about_query = isinstance(error, exc.ProgrammingError) or (
        database.url.get_backend_name() == "sqlite" and not rows_read
    )
    cause = getattr(error, "orig", None) or error
    reason = database.describe(error) if is_about_query else type(cause).__name__
    return f"the query failed on {database.name} after {rows_read:,} rows: {reason}"


def _convert(value: Any, encoding: str) -> object:
    """Converts a value to a type that JSON has. Bytes that do not decode become surrogates."""
    if value is None:
        return ""
    if isinstance(value, str | int | float | dict | list):
        return value
    if isinstance(value, bytes | memoryview):
        try:
            return bytes(value).decode(encoding, "surrogateescape")
        except UnicodeError:
            return None
    if isinstance(value, decimal.Decimal):
        return format_decimal(value)
    return str(value)  # a date or a UUID
