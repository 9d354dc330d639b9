import cn2an
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.clinical.markup import entities_of

LABELS = {
    **dict.fromkeys(("dose", "frequency", "strength", "max_dose"), "drug"),
    **dict.fromkeys(("duration", "size"), "symptom"),
    "value": "test",
    "amount": "habit",
}


def quantity(kind, text, name="x"):
    (entity,) = entities_of(f"{{{name}}} {text}", LABELS[kind])
    (found,) = entity.attributes
    assert (found.kind, found.text) == (kind, text)
    number = found.value if found.low is None else (found.low, found.high)
    return (number, found.unit, *filter(None, [found.comparator]))


@pytest.mark.parametrize(
    ("kind", "text", "meaning"),
    [
        ("dose", "0.5g", (0.5, "g")),
        ("dose", "０．５ｇ", (0.5, "g")),
        ("dose", ".25 MG", (0.25, "mg")),
        ("dose", "5,000 units", (5000, "[arb'U]")),
        ("dose", "80万单位", (80, "10*4.[arb'U]")),
        ("dose", "88 mcg", (88, "ug")),
        ("dose", "5-10 mg", ((5, 10), "mg")),
        ("dose", "半片", (0.5, "{tablet}")),
        ("dose", "1/2 tab", (0.5, "{tablet}")),
        ("dose", "One (1) tablet", (1, "{tablet}")),
        ("dose", "175mg/m²", (175, "mg/m2")),
        ("dose", "5μg/(kg·min)", (5, "ug/kg/min")),
        ("dose", "up to 4 g", (4, "g", "<=")),
        ("dose", "875/125 mg", (None, None)),
        ("dose", "1/20 mg", (None, None)),
        ("dose", "5-325 mg", (None, None)),
        ("dose", "一万零五百单位", (10500, "[arb'U]")),
        ("dose", "两三片", ((2, 3), "{tablet}")),
        ("dose", "一片半", (1.5, "{tablet}")),
        ("dose", "四分之一片", (0.25, "{tablet}")),
        ("dose", "1 1/2 tablets", (1.5, "{tablet}")),
        ("dose", "one and a half tablets", (1.5, "{tablet}")),
        ("dose", "seventy-five milligrams", (75, "mg")),
        ("dose", "1,25 mg", (1.25, "mg")),
        ("dose", "0,125 mg", (0.125, "mg")),
        ("dose", "1,250 mg", (1250, "mg")),
        ("dose", "1mg·kg-1·d-1", (1, "mg/kg/d")),
        ("dose", "5 mg/wound", (5, None)),
        ("strength", "20mg*100片", (20, "mg")),
        ("strength", "0.9%", (0.9, "%")),
        ("max_dose", "每日不超过2g", (2, "g/d")),
        ("amount", "每日约二两", (2, "{liang}/d")),
        ("amount", "half a pack a day", (0.5, "{pack}/d")),
        ("amount", "40 pack-years", (40, "{pack}.a")),
        ("size", "2.5×3cm", (3, "cm")),
        ("size", "2cm×8mm", (None, None)),
        ("frequency", "每周一、三、五", (3, "/wk")),
        ("frequency", "morning and night", (2, "/d")),
        ("frequency", "4hrly", (6, "/d")),
        ("frequency", "必要时", (None, None)),
        ("frequency", "分3次", (None, None)),
        ("value", "95 000 /uL", (95000, "/uL")),
        ("value", "5,8 mmol/L", (5.8, "mmol/L")),
        ("value", "12 x 105 mm", (None, None)),
        ("value", "30 cm3", (30, "cm3")),
        ("value", "5.6mM", (5.6, "mmol/L")),
        ("frequency", "bid", (2, "/d")),
        ("frequency", "t.i.d.", (3, "/d")),
        ("frequency", "q8h", (3, "/d")),
        ("frequency", "6-hourly", (4, "/d")),
        ("frequency", "every 4-6 hours", ((4, 6), "/d")),
        ("frequency", "q3w", (1, "/(3.wk)")),
        ("frequency", "每日两次", (2, "/d")),
        ("frequency", "2/日", (2, "/d")),
        ("frequency", "隔日一次", (1, "/(2.d)")),
        ("frequency", "twice weekly", (2, "/wk")),
        ("frequency", "prn", (None, None)),
        ("duration", "3天", (3, "d")),
        ("duration", "二十五天", (25, "d")),
        ("duration", "10余年", (10, "a", ">")),
        ("duration", "一个半月", (1.5, "mo")),
        ("duration", "半年", (0.5, "a")),
        ("duration", "数月", (None, None)),
        ("duration", "two weeks", (2, "wk")),
        ("duration", "over a year", (1, "a", ">")),
        ("duration", "a couple of days", (None, None)),
        ("value", "86g/L", (86, "g/L")),
        ("value", "12.3×10⁹/L", (12.3, "10*9/L")),
        ("value", "12.3×109/L", (12.3, "10*9/L")),
        ("value", "4.5*10^12/L", (4.5, "10*12/L")),
        ("value", "3.2E+05IU/ml", (3.2, "10*5.[IU]/mL")),
        ("value", "98K", (98, "10*3")),
        ("value", "＜0.01ng/ml", (0.01, "ng/mL", "<")),
        ("value", "≥60 mL/min/1.73m2", (60, "mL/min/{1.73_m2}", ">=")),
        ("value", "38.5～39.2℃", ((38.5, 39.2), "Cel")),
        ("value", "101.2F", (101.2, "[degF]")),
        ("value", "35-40%", ((35, 40), "%")),
        ("value", "-3.2mmol/L", (-3.2, "mmol/L")),
        ("value", "96次/分", (96, "/min")),
        ("value", "7.21", (7.21, None)),
        ("value", "120/80mmHg", (None, None)),
        ("value", "130-140/80-90mmHg", (None, None)),
        ("value", "1:320", (None, None)),
        ("value", "2+", (None, None)),
        ("value", "阴性", (None, None)),
    ],
)
def test_what_a_quantity_means(kind, text, meaning):
    assert quantity(kind, text) == meaning


@pytest.mark.parametrize(
    ("test", "text", "meaning"),
    [
        ("体温", "38度", (38, "Cel")),
        ("Temp", "101 degrees", (101, "[degF]")),
        ("Cobb角", "35度", (35, "deg")),
        ("近视", "300度", (300, None)),
        ("白细胞", "7.2G/L", (7.2, "10*9/L")),
        ("红细胞", "4.1T/L", (4.1, "10*12/L")),
        ("血红蛋白", "120G/L", (120, "g/L")),
        ("MMSE", "24/30", (24, "{score}")),
        ("Apgar score", "8/9", (None, None)),
    ],
)
def test_the_test_decides_what_a_result_means(test, text, meaning):
    assert quantity("value", text, test) == meaning


@settings(max_examples=100)
@given(st.integers(1, 99_999))
def test_a_number_is_the_same_however_it_is_written(number):
    for written in (cn2an.an2cn(number), f"{number:,}", str(number)):
        assert quantity("dose", f"{written}毫克") == (number, "mg")
