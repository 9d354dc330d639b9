import contextlib
import csv
import sqlite3

import pytest
from hypothesis import given

from mner.records import Attribute
from tests.export.answers import ASSERTIONS, FULL, REFUSED, awkward_answers, export, whole

# CDM 5.4's columns. SQLite enforces types only when STRICT, and lengths only as checks.
NOTE_NLP = """
CREATE TABLE note_nlp (
    note_nlp_id INT NOT NULL PRIMARY KEY,
    note_id INT NOT NULL,
    section_concept_id INT,
    snippet TEXT CHECK (length(snippet) <= 250),
    "offset" TEXT CHECK (length("offset") <= 50),
    lexical_variant TEXT NOT NULL CHECK (length(lexical_variant) <= 250),
    note_nlp_concept_id INT,
    note_nlp_source_concept_id INT,
    nlp_system TEXT CHECK (length(nlp_system) <= 250),
    nlp_date TEXT NOT NULL CHECK (nlp_date IS date(nlp_date)),
    nlp_datetime TEXT CHECK (nlp_datetime IS datetime(nlp_datetime)),
    term_exists TEXT CHECK (length(term_exists) <= 1),
    term_temporal TEXT CHECK (length(term_temporal) <= 50),
    term_modifiers TEXT CHECK (length(term_modifiers) <= 2000)
) STRICT
"""


@pytest.fixture
def select(tmp_path):
    def select(columns, answers):
        with export("omop", tmp_path / "a", answers).open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.execute(NOTE_NLP)
            assert header == [each[1] for each in database.execute("PRAGMA table_info(note_nlp)")]
            insert = f"INSERT INTO note_nlp VALUES ({','.join('?' * len(header))})"
            database.executemany(insert, ([cell or None for cell in row] for row in rows))
            return database.execute(f"SELECT {columns} FROM note_nlp").fetchall()

    return select


def test_facts_load_into_the_table(select):
    columns = 'note_id, "offset", lexical_variant, term_exists, term_temporal, term_modifiers'
    rows = select(columns, [FULL, FULL])
    assert [row[:5] for row in rows[:5]] == [
        (41, "3", "高血压", "N", "present"),
        (41, "10", "哮喘", "N", "present"),
        (41, "14", "阿莫西林", "Y", "present"),
        (41, "27", "白细胞", "Y", "present"),
        (41, "40", "2型糖\n尿病", "Y", "past"),
    ]
    assert "code=J45.9" in rows[1][5].split(";")
    assert rows[2][5].endswith(";dose=0.5g;dose.value=0.5;dose.unit=g;route=口服")


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_a_term_exists_only_if_the_patient_has_or_had_it(select, assertion):
    said = assertion and (assertion.certainty, assertion.experiencer)
    expected = {("present", "patient"): "Y", ("possible", "patient"): None, None: None}
    rows = select("term_exists", [whole("咳", assertion=assertion)])
    assert rows == [(expected.get(said, "N"),)]


def test_an_id_that_is_no_number_cannot_join_to_a_real_note(select):
    answers = [whole("咳", record_id=name) for name in ("2", "a;b=c", "02")]
    rows = select("note_id, term_modifiers", answers)
    assert [row[0] for row in rows] == [2, -2, -3]
    assert "record_id=a%3Bb%3Dc" in rows[1][1].split(";")


def test_what_is_too_long_for_its_column_is_marked(select):
    doses = (Attribute("dose", 0, 9, "咳" * 9),) * 500
    ((text, modifiers),) = select(
        "lexical_variant, term_modifiers", [whole("咳" * 300, attributes=doses)]
    )
    assert text.endswith("咳…")
    assert modifiers.endswith(";truncated=true")


def test_a_refused_record_is_logged(select, caplog):
    assert len(select("*", [FULL, REFUSED])) == 5
    assert "record 2, id 'bad\\ud800', has no rows: RECORD_TOO_LARGE" in caplog.text


@given(awkward_answers())
def test_any_text_loads(select, answer):
    assert len(select("*", [answer])) == len(answer[1].entities)
