"""In a real PostgreSQL, with the column types of OHDSI's CDM 5.4."""

import pytest
from hypothesis import given

from mner.records import Attribute
from tests.export.answers import ASSERTIONS, DETAILED, FULL, REFUSED, awkward_answers, export, whole
from tests.postgres import postgres  # noqa: F401

NOTE_NLP = """
CREATE TEMPORARY TABLE note_nlp (
    note_nlp_id integer NOT NULL PRIMARY KEY,
    note_id {note_id} NOT NULL,
    section_concept_id integer,
    snippet varchar(250),
    "offset" varchar(50),
    lexical_variant varchar(250) NOT NULL,
    note_nlp_concept_id integer,
    note_nlp_source_concept_id integer,
    nlp_system varchar(250),
    nlp_date date NOT NULL,
    nlp_datetime timestamp,
    term_exists varchar(1),
    term_temporal varchar(50),
    term_modifiers varchar(2000)
)
"""


@pytest.fixture(scope="module")
def database(postgres):  # noqa: F811
    with postgres.connect() as connection:
        yield connection


@pytest.fixture
def select(tmp_path, database):
    def select(columns, answers, bigint=False):
        path = export("omop", tmp_path / "a", answers, bigint=bigint)
        with database.transaction(force_rollback=True), database.cursor() as cursor:
            cursor.execute(NOTE_NLP.format(note_id="bigint" if bigint else "integer"))
            with cursor.copy("COPY note_nlp FROM STDIN (FORMAT csv, HEADER match)") as copy:
                copy.write(path.read_bytes())
            return cursor.execute(f"SELECT {columns} FROM note_nlp ORDER BY note_nlp_id").fetchall()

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


@pytest.mark.parametrize(("bigint", "kept"), [(False, 1), (True, 4)])
def test_an_id_past_its_column_loads_and_can_still_be_joined(select, caplog, bigint, kept):
    ids = [2**31 - 1, 2**31, 202403150001, 2**63 - 1, 2**63, 10**40]
    answers = [whole("咳", record_id=str(each)) for each in ids]
    record_id = "substring(term_modifiers FROM 'record_id=([^;]*)')"
    note_ids, record_ids = zip(*select(f"note_id, {record_id}", answers, bigint), strict=True)
    assert note_ids == (*ids[:kept], *range(-kept - 1, -len(ids) - 1, -1))
    assert record_ids == tuple(map(str, ids))
    assert caplog.text.count("add --bigint") == (not bigint)


def test_every_detail_is_a_modifier(select):
    rows = select("term_modifiers", DETAILED)
    expected = [
        "time.date=2024-03-02 side=左 site=肺上叶 size.value=3.0 stage=IIIA期 heading=出院诊断",
        "action.value=stop strength.value=200.0 max_dose.unit=g/d temporality=past",
        "systolic.value=130.0 diastolic.value=85.0",
        "value.value=48.0 range.comparator=< range.value=5.0",
        "label=habit amount.value=20.0 duration.unit=a",
    ]
    for (modifiers,), wanted in zip(rows, expected, strict=True):
        assert set(modifiers.split(";")) >= set(wanted.split())
    assert rows[0][0].endswith(";candidate=C34.1;candidate=C34.9")
