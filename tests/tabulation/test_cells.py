"""What a cell says of one patient's records."""

import random

import pytest

from tests.tabulation.studies import fact, line, on, read, run, value

FAILED = line(failed=True)
IN_2024 = "from = 2024\nto = 2024"


def x(*marks, **fields):
    return fact("x", *marks, **fields)


def drug(*marks):
    return x(*marks, label="drug")


def cells(variable, *lines):
    """Returns the cells of the variable x, joined by bars."""
    selects = any(key in variable for key in ("names", "codes"))
    run(lines, f"[x]\n{variable}\n" + ("" if selects else 'names = "x"'))
    (row,) = read()
    return "|".join(cell for column, cell in row.items() if column.startswith("x"))


@pytest.mark.parametrize(
    ("variable", "lines", "expected"),
    [
        ("", [line()], "not mentioned|"),
        ("", [line(x("past"))], "yes|"),
        ("", [line(x("absent", "past"))], "denied|"),
        ("", [line(x("possible"))], "possible|"),
        ("", [line(x("other"), x("other", "absent"), x("hypothetical"))], "not mentioned|"),
        ("", [line(x("absent")), line(x())], "yes|conflict"),
        ("", [line(x("absent"), x("other"))], "denied|"),
        ("", [line(), FAILED], "unknown|failed record"),
        ("", [line(x("absent")), FAILED], "denied|failed record"),
        ("", [line(x(value("阴性"), label="test"))], "yes|negative result"),
        ("", [line(x(value("（－）"), label="test"))], "yes|negative result"),
        ("", [line(x(value("Not detected"), label="test"))], "yes|negative result"),
        ("", [line(x(value("阳性"), label="test"), x(value(-2), label="test"))], "yes|"),
        ("", [line(drug("past"))], "past|"),
        ("", [line(drug()), line(drug("past"))], "yes|past"),
        ("", [line(x("past", label="habit"))], "past|"),
        ("", [line(x(label="allergen"))], "not mentioned|"),
        ('labels = "allergen"', [line(x("past", label="allergen"))], "yes|"),
        ('labels = "test"', [line(x(label="lab_test"))], "yes|"),
        ('labels = "drug"', [line(x())], "not mentioned|"),
        ('temporality = "any"', [line(drug("past"))], "yes|"),
        ('temporality = "current"', [line(x("past"))], "past|"),
        ('experiencer = "other"', [line(x(), x("other", "absent"))], "denied|"),
        ('certainty = ["present", "possible"]', [line(x("possible"))], "yes|"),
        ('sections = "Past history"', [line(x(section="past_history"))], "yes|"),
        ('sections = "plan"', [line(x(), x(section="course"))], "not mentioned|"),
        ('headings = "出院诊断："', [line(x(heading="出 院 診 斷"))], "yes|"),
        ('headings = "出院诊断"', [line(x(heading="入院诊断"), x())], "not mentioned|"),
        ('take = "count"', [line(x(), x("other"), x("past")), line(x())], "3|"),
        ('take = "count records"', [line(x(), x("past")), line(x(), x("past"))], "2|"),
        ('take = "count"', [line(x("absent"))], "0|denied"),
        ('take = "count"', [FAILED], "|unknown; failed record"),
    ],
)
def test_what_counts(variable, lines, expected):
    assert cells(variable, *lines) == expected


@pytest.mark.parametrize(
    ("variable", "entity", "expected"),
    [
        ("", x(assertion=None), "unknown|results lack assertions"),
        ('certainty="any"\nexperiencer="any"\ntemporality="any"', x(assertion=None), "yes|"),
        ('sections = "plan"', x(section=None), "unknown|results lack sections"),
        ('codes = "E11"', x(codes=None), "unknown|results lack codes"),
        ('take = "last value"', x(attributes=None), "||||unknown; results lack attributes"),
    ],
)
def test_a_stage_that_was_off_settles_nothing(variable, entity, expected):
    assert cells(variable, line(entity)) == expected


def test_a_similar_name_is_doubted_until_it_is_listed(caplog):
    record = line(fact("2型糖尿病"))
    assert cells('names = "糖尿病"', record) == "unknown|similar name"
    assert "similar name" in caplog.text
    assert "2型" not in caplog.text
    assert cells('names = "*糖尿病"', record) == "yes|"
    assert cells('names = "糖尿病"\nexcept = "2型*"', record) == "not mentioned|"
    assert cells('names = "血压"\ntake = "last value"', line(fact("高血压"))) == "||||not mentioned"


def test_codes_are_told_apart_by_their_system(caplog):
    record = line(
        fact("sinusitis", code="J01.9"), fact("amoxicillin", code="J01CA04", system="ATC")
    )
    assert cells('codes = "J01"\nsystem = "icd10"\ntake = "count"', record) == "1|"
    assert not caplog.text
    assert cells('codes = "J01"\ntake = "count"', record) == "2|"
    assert "match in ATC and ICD-10" in caplog.text


@pytest.mark.parametrize(
    ("variable", "lines", "expected"),
    [
        (IN_2024, [line(x(), date="2024-12-31T23:59:59+08:00")], "yes|"),
        (IN_2024, [line(x(), date="2024/3/5")], "yes|"),
        (IN_2024, [line(drug(on("2019")))], "unknown|undated"),
        (IN_2024, [line(drug(on("2019"), "past"))], "not mentioned|"),
        (IN_2024, [line(x(on("2019")))], "not mentioned|"),
        (IN_2024, [line(x(on("2024-02"), "past"), date="2025-01-01")], "yes|"),
        (IN_2024, [line(x("past"))], "unknown|undated"),
        (IN_2024, [line(x(on(None)))], "unknown|undated"),
        (IN_2024, [line(x(), date="")], "unknown|undated"),
        (IN_2024, [line(x("past", "absent"))], "denied|"),
        (IN_2024, [line(x(on("2019"), on("2024")))], "unknown|undated"),
        (f'{IN_2024}\ndated_by = "record"', [line(x("past", on("2019")))], "yes|"),
        ("to = 2024-03-05", [line(x("past"))], "yes|"),
        ("to = 2024-02-29", [line(x(on("2024-02")))], "yes|"),
        ('from = "2024年2月10日"', [line(x(on("2024-02")))], "unknown|undated"),
        ('take = "first date"', [line(x(), x(on("2019-06")))], "2019-06|"),
        ('take = "first date"', [line(x(), x("past"))], "2024-03-05|undated"),
        ('take = "last date"', [line(x(), x(on("2024")))], "2024-03-05|order unclear"),
        ('take = "last date"', [line(x("absent"))], "|denied"),
    ],
)
def test_dates(variable, lines, expected):
    assert cells(variable, *lines) == expected


@pytest.mark.parametrize(
    ("take", "values", "expected"),
    [
        ("lowest", [value(10, "%"), value(9, "%")], "9.0|%|9|"),
        ("lowest", [value(0.01), value(0.01, comparator="<")], "||<0.01|not exact"),
        ("highest", [value(0.5), value(0.01, comparator="<")], "0.5||0.5|"),
        ("highest", [value(150), value(100, comparator=">")], "150.0||150|not exact"),
        ("highest", [value(38.5), value((38, 39))], "||38-39|not exact"),
        ("highest", [value(7, "mmol/L"), value(126, "mg/dL")], "|||mixed units"),
        ("highest", [value(7, "%"), value(8)], "8.0||8|no unit"),
        ("highest", [value("偏高")], "|||no number"),
        ("last", [value("阳性")], "||阳性|no number"),
        ("last", [value(7), value("偏高")], "7.0||7|order unclear"),
        ("last", [value(7), value(8)], "8.0||8|order unclear"),
        ("first", [value(7), value(7)], "7.0||7|"),
        ("first", [on("2024")], "|||no value"),
    ],
)
def test_values_of_one_day(take, values, expected):
    number, unit, text, _, note = cells(f'take = "{take} value"', line(*map(x, values))).split("|")
    assert "|".join([number, unit, text, note]) == expected


def test_a_values_own_date_comes_before_its_records():
    lines = line(x(value(9), on("2020-01-02")), date="2024-06-01"), line(x(value(7)))
    assert cells('take = "last value"', *lines) == "7.0||7|2024-03-05|"
    assert cells('take = "first value"', *lines) == "9.0||9|2020-01-02|"


def test_records_of_one_day_go_by_their_times():
    lines = line(x(value(2)), date="2024-03-05T15:00"), line(x(value(1)), date="2024-03-05T08:00")
    assert cells('take = "last value"', *lines) == "2.0||2|2024-03-05|"


def test_a_unit_leaves_out_the_others_and_may_be_spelled_as_in_a_note():
    pressures = (value(150, "mm[Hg]", kind="systolic"), value(200, "kPa", kind="systolic"))
    variable = 'take = "highest value"\nattribute = "systolic"\nunit = "mmHg"'
    assert cells(variable, line(*map(x, pressures))) == "150.0|mm[Hg]|150|2024-03-05|other unit"


def test_every_dose_of_a_taper_is_a_value():
    taper = drug(value(40, "mg", kind="dose"), value(20, "mg", kind="dose"))
    assert cells('take = "lowest value"\nattribute = "dose"', line(taper)).startswith("20.0|mg")


def test_a_random_ward_agrees_with_plain_python():
    chance = random.Random(1)
    days = [f"{y}-{m:02}-{d:02}" for y in (2023, 2024) for m in range(1, 13) for d in range(1, 29)]
    records = [
        (
            f"p{chance.randrange(150)}",
            day,
            chance.choice("xxxy"),
            chance.choice(["", "", "absent", "other"]),
            chance.randrange(-50, 50),
        )
        for day in chance.sample(days, 600)
    ]
    takes = ("any", "count", "first value", "last value", "lowest value", "highest value")
    run(
        [line(fact(n, mark, value(v)), patient=p, date=day) for p, day, n, mark, v in records],
        "".join(f'["{take}"]\nnames = "x"\nfrom = 2023-07-01\ntake = "{take}"\n' for take in takes),
    )
    rows = read()
    assert [row["patient_id"] for row in rows] == list(dict.fromkeys(r[0] for r in records))
    for row in rows:
        own = sorted(r for r in records if r[0] == row["patient_id"])
        about = [(mark, v) for _, day, name, mark, v in own if name == "x" and day >= "2023-07-01"]
        values = [float(v) for mark, v in about if not mark]
        denied = any(mark == "absent" for mark, _ in about)
        picks = [values[0], values[-1], min(values), max(values)] if values else [""] * 4
        answer = "yes" if values else "denied" if denied else "not mentioned"
        assert [row[take] for take in takes] == list(map(str, [answer, len(values), *picks]))
        assert row["any_note"] == ("conflict" if values and denied else "")
        assert row["records"] == str(len(own))
