# ruff: noqa: F811
import contextlib
import socket
import sqlite3
from pathlib import Path

import pytest

from mner import MnerError, Record, Result
from mner.cli.jobs import RecordJob
from mner.cli.options import Sources
from mner.export.layouts import Layout
from mner.settings import Settings
from tests.postgres import postgres  # noqa: F401

NOTES = """
    CREATE TABLE notes (no numeric, mrn text, day date, "主诉" text, family_history text);
    INSERT INTO notes VALUES (202403150001, '007', '2024-03-05', '咳嗽 5%', 'asthma');
    INSERT INTO notes VALUES (2.0, NULL, NULL, NULL, NULL);
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "sqlite":
        with contextlib.closing(sqlite3.connect("notes.db")) as connection:
            connection.executescript(NOTES)
        return "sqlite:///notes.db"
    server = request.getfixturevalue("postgres")
    with server.connect() as connection:
        connection.execute(f"DROP TABLE IF EXISTS notes; {NOTES}")
    return server.url


def make_job(url, query, output=None, **options):
    return RecordJob(
        sources=Sources(inputs=(url,), query=query, **options),
        settings=Settings(),
        options=None,
        layout=Layout(name="ids", render=lambda record, result, tally: f"{record.id}\n"),
        output=output,
    )


def select(url, query, **options):
    return list(make_job(url, query, **options).read())


def failure(url, query="SELECT 1"):
    with pytest.raises(MnerError) as raised:
        select(url, query)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_rows_become_records(url):
    query = "SELECT * FROM notes WHERE coalesce(mrn, '') NOT LIKE '%:x' ORDER BY no DESC;"
    named = {"id_column": "no", "patient_column": "mrn", "date_column": "day"}
    assert select(url, query, text_columns=("主诉", "family_history"), **named) == [
        Record("202403150001", "主诉：咳嗽 5%\nfamily history: asthma", "007", date="2024-03-05"),
        Record("2", ""),
    ]


def test_a_wrong_query_or_column_says_what_is_there(url):
    assert "absent" in failure(url, "SELECT * FROM absent")
    assert "its columns are no, mrn, day" in failure(url, "SELECT * FROM notes")
    assert "needs a query" in failure(url, "")


@pytest.mark.parametrize("query", ["DELETE FROM notes RETURNING mrn AS text", "DROP TABLE notes"])
def test_a_query_changes_nothing(url, query):
    failure(url, query)
    assert len(select(url, "SELECT mrn AS text FROM notes")) == 2


def test_sqlite_is_neither_created_nor_overwritten():
    assert failure("sqlite:///absent.db") == "absent.db does not exist"
    Path("notes.db").touch()
    with pytest.raises(MnerError, match="also an input"):
        make_job("sqlite:///notes.db", "SELECT 1", Path("notes.db"))


def test_bytes_that_are_no_text_spoil_only_their_row():
    query = "SELECT 1 AS id, CAST(x'ff' AS text) AS text UNION SELECT 2, x'e7979b'"
    assert select("sqlite://", query) == [Record("1", "\udcff"), Record("2", "痛")]


def test_a_password_may_come_from_the_environment(postgres, monkeypatch):
    monkeypatch.setenv("MNER_DATABASE_PASSWORD", postgres.password)
    job = make_job(postgres.url.replace(f":{postgres.password}", ""), "SELECT 'a' AS text")
    assert list(job.read()) == [Record("postgresql://127.0.0.1/postgres:1", "a")]
    assert postgres.password not in repr((job, job.read))


def test_no_message_shows_a_password_or_a_value(postgres):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        messages = {
            "authentication failed": failure(postgres.url.replace(postgres.password, "s3cret")),
            "cannot connect": failure(f"postgres://u@{closed}/a?password=s3cret"),
            "%40": failure(f"postgresql://u:a@s3cret@{closed}/a"),
            "known database": failure(f"jdbc:postgresql://{closed}/a?password=s3cret"),
            "--query needs": failure(f"postgresql:/u:s3cret@{closed}/a"),
            "does not exist": failure(f"postgresql:/u:s3cret@{closed}/a", ""),
            "InvalidText": failure(postgres.url, "SELECT ('s3' || 'cret')::int AS text"),
        }
    for cause, message in messages.items():
        assert cause in message
        assert "s3cret" not in message


def test_rows_are_streamed_and_a_lost_connection_is_resumed(postgres):
    query = "SELECT n AS id, 'a' AS text FROM generate_series(1, 2000) AS n ORDER BY n"
    job = make_job(postgres.url, query, Path("out"))
    resumed_at = []

    def answer(records, skipped):
        resumed_at.append(skipped)
        for record in records:
            if record.id == "500" and not skipped:
                with postgres.connect() as connection:
                    others = "FROM pg_stat_activity WHERE query LIKE 'FETCH%'"
                    assert connection.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
            yield record, Result(record.id)

    with pytest.raises(MnerError, match="lost the connection"):
        job.run(answer, models=[])
    assert postgres.password not in Path("out.unfinished").read_text()
    job.run(answer, models=[])
    assert 400 <= resumed_at[1] < 1000
    assert Path("out").read_text().split() == [str(number) for number in range(1, 2001)]


@pytest.mark.parametrize(
    "argument",
    [
        "oracle://scott/Zxqv@emr",
        "mssql+pyodbc://emr;uid=scott;pwd=Zxqv",
        "postgresql://emr/notes&password=Zxqv",
        "scott/Zxqv@emr",
        "Server=emr;Pwd=Zxqv",
    ],
)
def test_a_password_in_another_clients_spelling_is_not_shown(argument):
    with pytest.raises(MnerError) as refused:
        make_job(argument, "SELECT 1" if "://" in argument else "")
    assert "Zxqv" not in str(refused.value)


def test_an_id_loses_the_padding_of_its_column(url):
    query = "SELECT CAST('7  ' AS CHAR(3)) AS id, 'p ' AS patient_id, 'a ' AS text"
    assert select(url, query) == [Record("7", "a ", "p")]


def test_a_job_that_reads_in_another_process_does_not_query_in_this_one(url, monkeypatch):
    job = make_job(url, "SELECT 1 AS id, 'a' AS text", Path("out"))
    answers = [(record, Result(record.id, "", ())) for record in job.read()]
    monkeypatch.setattr("mner.inputs.paths.read_database", lambda *_: pytest.fail("queried again"))
    job.run(lambda records, skipped: answers, models=[])
    assert Path("out").read_text()
