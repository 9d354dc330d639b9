import pytest

from tests.clinical.markup import entities_of

LABELS = {"dose": "drug", "frequency": "drug", "duration": "symptom", "value": "test"}


def quantity(kind, text):
    (entity,) = entities_of(f"{{x}} {text}", LABELS[kind])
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
