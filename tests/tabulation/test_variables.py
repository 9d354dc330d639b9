from pathlib import Path

import pytest

from mner.errors import MnerError
from mner.tabulation.names import Codes, Names, fold_code, fold_name
from mner.tabulation.variables import Take, read_study

NAMED = '[dm]\nnames = "x"\n'


def study(text):
    Path("variables.toml").write_bytes(text.encode())
    return read_study(Path("variables.toml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no variables"),
        ('[糖尿病]\nnames = "x"', r'line 1.*as in \["糖尿病"\]'),
        ("[dm]\nnames = [“x”]", "line 2.*plain quotes"),
        ('names = "x"', "'names' is not in a variable"),
        ('[[dm]]\nnames = "x"', "single brackets"),
        (f'rows = "visit"\n{NAMED}', "unknown rows 'visit'"),
        ('[dm]\nname = "x"', r"\[dm\]: unknown key 'name'; did you mean 'names'"),
        ('[dm]\ntake = "count"', r"\[dm\]: say which facts"),
        ("[dm]\nnames = []", "names is empty"),
        ("[dm]\ncodes = [250.00]", "codes takes text in quotes"),
        ('[dm]\ncodes = "I25-I20"', "rising ranges"),
        ('[dm]\ncodes = "E11*"', "codes takes prefixes"),
        ('[dm]\ncodes = "E10, E11"', "codes takes prefixes"),
        ('[dm]\nnames = "糖尿病、消渴"\nNames = "x"', "names is given twice"),
        (NAMED + 'take = "last"', "unknown take 'last'.*last value"),
        (NAMED + 'take = ["any", "count"]', "take takes one value"),
        (NAMED + 'sections = "diagnoses"', "did you mean 'diagnosis'"),
        (NAMED + 'from = "03/04/2024"', "not one clear date"),
        (NAMED + "from = 2024\nto = 2023", "from is after to"),
        (NAMED + 'unit = "%"', "unit needs a value to take"),
        (NAMED + 'system = "ATC"', "system needs codes"),
        (NAMED + '[DM_note]\nnames = "y"', "already has a column 'DM_note'"),
        ('[records]\nnames = "y"', "already has a column 'records'"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(MnerError, match=message):
        study(text)


def test_a_file_from_notepad_is_read():
    read = study('\ufeffRows = "Record"\r\n\r\n["血糖"]\r\nNames = "x"\r\ntake = "Last_Value"\r\n')
    (variable,) = read.variables
    assert (read.by_patient, variable.name, variable.take) == (False, "血糖", Take.LAST_VALUE)


@pytest.mark.parametrize(
    ("name", "mention", "same", "similar"),
    [
        ("HbA1c", "ＨＢＡ１Ｃ", True, True),
        ("发热", "發\n熱", True, True),
        ("CA 19-9", "CA19-9", True, True),
        ("C-reactive protein", "C reactive\nprotein", True, True),
        ("25[OH]D?", "25[OH]D?", True, True),
        ("*statin", "Atorvastatin", True, False),
        ("血红蛋白", "糖化血红蛋白", False, True),
        ("diabetes", "type 2 diabetes", False, True),
        ("Na", "angina", False, False),
        ("ER+", "ER-", False, False),
    ],
)
def test_names(name, mention, same, similar):
    names, folded = Names([name]), fold_name(mention)
    assert (names.include(folded), names.occur_in(folded)) == (same, similar)


@pytest.mark.parametrize(
    ("prefix", "inside", "outside"),
    [
        ("e11", ["E11", "E11.900x001"], ["E1", "E10.9", "E12"]),
        ("E11.2", ["E112", "E11.21"], ["E11", "E11.3"]),
        ("I20–I25", ["I20", "I21.4", "I25.9"], ["I2", "I19.9", "I26"]),
        ("718-7", ["718-7"], ["718", "719-7"]),
    ],
)
def test_codes(prefix, inside, outside):
    assert [c for c in inside + outside if Codes([prefix]).include(fold_code(c))] == inside


@pytest.mark.parametrize(
    ("attribute", "written", "unit"),
    [
        ("value", "×10⁹/L", "10*9/L"),
        ("value", "10*9/L", "10*9/L"),
        ("value", "℃", "Cel"),
        ("value", "Cel", "Cel"),
        ("dose", "units", "[arb'U]"),
        ("duration", "年", "a"),
    ],
)
def test_a_unit_is_spelled_as_in_a_note_or_in_ucum(attribute, written, unit):
    keys = f'take = "last value"\nattribute = "{attribute}"\nunit = "{written}"'
    assert study(NAMED + keys).variables[0].unit == unit
