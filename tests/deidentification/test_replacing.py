"""What takes an identifier's place, and what becomes of a record's other fields."""

import re
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mner
from mner import DeidentifyMode, DeidentifyOptions, Entity, OffsetUnit, Options, Record
from mner.deidentification import batch
from mner.deidentification.key import Key
from mner.deidentification.shifting import DateShifter, shift_iso_date
from mner.deidentification.surrogates import Surrogates
from mner.spans import Span
from recipes.identifiers.marks import parse
from tests.deidentification.conftest import SECRET
from tests.taggers import ObservedExtractor

SURROGATE = DeidentifyOptions(mode=DeidentifyMode.SURROGATE)
NOTE = "😷患者王小明，男，电话138-0000-0000，2024年3月5日起咳嗽，王先生自服阿莫西林。"
RECORD = Record(
    id="r1",
    text=NOTE,
    patient_id="p1",
    date="2024-03-09T08:30",
    metadata={"Ward": "7", "住址": "某处"},
)


def shift(marked, days, written_on="", is_chinese=False):
    case = parse(marked)
    shifter = DateShifter(
        case.text, case.spans, days=days, written_on=written_on, is_chinese=is_chinese
    )
    return [shifter.shift(span) for span in case.spans]


def replacements(result):
    return [result.text[each.new_start : each.new_end] for each in result.identifiers]


def test_a_placeholder_is_the_label_and_the_other_fields_are_cut(extractor):
    result = extractor.deidentify(RECORD)
    assert result.text == "😷患者[name]，男，电话[phone]，[date]起咳嗽，[name]先生自服阿莫西林。"
    assert (result.id, result.patient_id, result.date, result.metadata) == ("r1", "p1", "2024", {})
    kept = extractor.deidentify(RECORD, DeidentifyOptions(kept_metadata=["ward"]))
    assert kept.metadata == {"Ward": "7"}


def test_a_mask_keeps_the_length_and_the_lines(extractor):
    result = extractor.deidentify("电话1380000\n0000。", DeidentifyOptions(mode="mask"))
    assert result.text == "电话*******\n****。"


@pytest.mark.parametrize(
    ("unit", "codec", "size"), [("utf16", "utf-16-le", 2), ("utf8", "utf-8", 1)]
)
def test_offsets_count_in_the_callers_unit(extractor, unit, codec, size):
    result = extractor.deidentify(NOTE, DeidentifyOptions(offset_unit=OffsetUnit(unit)))
    name = result.identifiers[0]
    assert NOTE.encode(codec)[size * name.start : size * name.end].decode(codec) == "王小明"
    new = result.text.encode(codec)[size * name.new_start : size * name.new_end]
    assert new.decode(codec) == "[name]"


def test_surrogates_have_the_same_form_and_follow_the_patient(keyed, key_file):
    result = keyed.deidentify(RECORD, SURROGATE)
    name, phone, day, surname = replacements(result)
    assert re.fullmatch("[一-鿿]{3}", name)
    assert not set(name) & set("王小明")
    assert surname == name[0]
    assert re.fullmatch(r"1\d\d-\d{4}-\d{4}", phone)
    assert datetime.fromisoformat(result.date) - datetime.strptime(
        day, "%Y年%m月%d日"
    ) == timedelta(days=4, hours=8, minutes=30)

    later = Record(id="r2", text="联系人：王小明 13800000000，2024/03/15复诊。", patient_id="p1")
    again = replacements(mner.Extractor.load(key_file=key_file).deidentify(later, SURROGATE))
    assert again[:2] == [name, phone.replace("-", "")]
    assert datetime.strptime(again[2], "%Y/%m/%d") - datetime.strptime(
        day, "%Y年%m月%d日"
    ) == timedelta(10)

    others = [Record(id="r1", text=NOTE, patient_id=f"p{number}") for number in range(2, 8)]
    assert len({each.text for each in keyed.deidentify_stream(others, SURROGATE)}) == len(others)


def test_surrogates_do_not_change_from_release_to_release(keyed):
    text = "DOE, JANE MRN 00482913, 92 y/o, of 12 Oak Road.\n"
    text += "Saw Dr. Doe at Mercy Ridge Hospital on 3 May 2024."
    result = keyed.deidentify(Record(id="r", text=text, patient_id="p1"), SURROGATE)
    assert result.text == (
        "ZELLAMY, PARKER MRN 36510559, 90+ y/o, of 114 Rowanvale Road, Fernmoor.\n"
        "Saw Dr. Zellamy at Cinderbourne Hospital on 6 November 2023."
    )


def test_another_key_gives_other_surrogates_and_white_space_does_not(tmp_path):
    def digest(content):
        (tmp_path / "key").write_bytes(content)
        return Key.read(tmp_path / "key").digest("a")

    assert digest(SECRET.encode()) == digest(f"\ufeff{SECRET}\r\n".encode())
    assert digest(SECRET.encode()) != digest(SECRET[::-1].encode())
    for bad in (b"", b"hunter2", bytes(5000)):
        with pytest.raises(mner.MnerError, match="openssl rand"):
            digest(bad)


def test_replaced_ids_still_join(keyed):
    records = [
        Record(id=f"r{n}", text="", patient_id=patient)
        for n, patient in enumerate(["p", "p", "q", ""])
    ]
    results = list(keyed.deidentify_stream(records, DeidentifyOptions(replace_ids=True)))
    assert len({each.id for each in results} - {each.id for each in records}) == 4
    first, second, third, none = (each.patient_id for each in results)
    assert first == second != third
    assert re.fullmatch("[0-9a-f]{24}", first)
    assert none == ""


@pytest.mark.parametrize("options", [SURROGATE, DeidentifyOptions(replace_ids=True)])
def test_without_a_key_it_says_how_to_make_one(extractor, options):
    with pytest.raises(mner.AnnotationError, match="openssl rand"):
        extractor.deidentify(NOTE, options)
    with pytest.raises(mner.AnnotationError, match="openssl rand"):
        extractor.annotate(NOTE, Options(deidentify=options))


@pytest.mark.parametrize(
    "options", [Options(), DeidentifyOptions(mode="x"), DeidentifyOptions(kept_metadata="ward")]
)
def test_bad_options_are_refused(extractor, options):
    (result,) = extractor.deidentify_stream([NOTE], options)
    assert (result.error.code, result.text) == ("INVALID_OPTIONS", "")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "%Y年%-m月%-d日",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%B %-d, %Y",
        "%-d %b %Y",
        "%d-%b-%Y",
    ],
)
@given(day=st.dates(date(1950, 1, 1), date(2040, 1, 1)), days=st.integers(-334, -31))
def test_a_date_moves_as_the_calendar_does(spelling, day, days):
    (moved,) = shift(f"{{{day.strftime(spelling)}|date}}", days)
    if "%b" in spelling and day.month == 5:  # "May" is also the whole name
        spelling = spelling.replace("%b", "%B")
    assert datetime.strptime(moved, spelling.replace("%-", "%")).date() == day + timedelta(days)


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("{2024-03-05|date}", ["2024-01-25"]),
        ("{２０２４．３．５|date}", ["２０２４．１．２５"]),
        ("{二〇二四年二月一日|date}", ["二〇二三年十二月二十三日"]),
        ("{2024年1月|date}", ["2023年12月"]),
        ("{24-03-05|date}", ["24-01-25"]),
        ("{20\n24-03-05|date}", ["2024-01-25"]),
        ("{3月5日|date}", ["1月25日"]),
        ("{2023年3月5日|date}，{3月10日|date}", ["2023年1月24日", "1月29日"]),
        ("{3月9日|date}至{13日|date}", ["1月29日", "2月2日"]),
        ("{今年1月|date}，{去年6月|date}", ["去年12月", "去年5月"]),
        ("{2023年11月20日|date}，{次年1月5日|date}", ["2023年10月11日", "同年11月26日"]),
        ("{6日|date}，{2月30日|date}，{三月初六|date}", [None, None, None]),
    ],
)
def test_a_chinese_date_keeps_its_spelling(marked, expected):
    assert shift(marked, -40, written_on="2024-03-20", is_chinese=True) == expected


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("{MARCH 3RD, 2024|date}", ["JANUARY 23RD, 2024"]),
        ("{Sept. 10, '23|date}", ["Aug. 1, '23"]),
        ("{22nd of march|date}", ["11th of february"]),
        ("{3/4/24|date}", ["1/24/24"]),
        ("{03/04/2024|date} {25/04/2024|date}", ["23/02/2024", "16/03/2024"]),
        ("{June|date} {Christmas|date}", ["May", None]),
    ],
)
def test_an_english_date_keeps_its_spelling(marked, expected):
    assert shift(marked, -40) == expected


@pytest.mark.parametrize(
    ("written", "moved"),
    [
        ("于3月5-8日住院", "于1月25-28日住院"),
        ("于3月5、6日住院", "于1月25、26日住院"),
        ("于2024年4-6月住院", "于2024年3-5月住院"),
        ("于20240305-20240308住院", "于20240125-20240128住院"),
        ("于2024-03-05T14:30住院", "于2024-01-25T14:30住院"),
        ("Admitted 12/30/23-1/12/24.", "Admitted 11/20/23-12/3/23."),
        ("Admitted on 3/5-8.", "Admitted on 1/25-28."),
        ("Admitted February 5-8, 2024.", "Admitted December 27-30, 2023."),
        ("Admitted 1 May, 5-8 March 2024.", "Admitted 22 March, [date]-28 January 2024."),
        ("Admitted Mar. 5/24.", "Admitted Jan. 25/24."),
    ],
)
def test_both_ends_of_a_range_move(keyed, monkeypatch, written, moved):
    monkeypatch.setattr("mner.deidentification.surrogates._DAYS_BACK", [40])
    assert (
        keyed.deidentify(Record(id="1", text=written, date="2024-06-20"), SURROGATE).text == moved
    )


@pytest.mark.parametrize(
    ("label", "written", "form"),
    [
        ("organization", "成都铁路局", "..局"),
        ("organization", "临江市第三中学", "..中学"),
        ("organization", "Sloan Memorial Hospital", r"\w+ Hospital"),
        ("phone", "+13125550177", r"\+1(?!31)\d{10}"),
        ("name", "van der Meulen", "[A-Z][a-z]+"),
        ("name", "O'Brien", "[A-Z][a-z]+"),
        ("name", "老张", "老[^张]"),
        ("name", "王xx", "[^王]xx"),
        ("address", "1" * 60 + "号楼", r"..市..路\d+号"),  # no pattern may backtrack on it
    ],
)
def test_a_surrogate_keeps_only_the_form(label, written, form):
    surrogates = Surrogates(Key(SECRET.encode()), patient_id="p1", record_id="r1")
    assert re.fullmatch(form, surrogates.invent(label, written))


def test_a_records_date_moves_in_every_form():
    dates = ["", "2024", "2024-03", "20240305", "2024-03-05T14:30:00+08:00", "0001-01-01"]
    moved = ["", "2024", "2024-02", "2024-01-25", "2024-01-25T14:30:00+08:00", "0001"]
    assert [shift_iso_date(each, -40) for each in dates] == moved


@pytest.mark.parametrize("mode", DeidentifyMode)
def test_facts_quote_the_new_text(keyed, mode):
    options = DeidentifyOptions(mode=mode)
    result, new = (
        keyed.annotate(RECORD, Options(deidentify=options)),
        keyed.deidentify(RECORD, options),
    )
    assert (result.text, result.date, result.metadata) == (new.text, new.date, {})
    assert [each.text for each in result.entities] == ["咳嗽", "阿莫西林"]
    parts = [part for entity in result.entities for part in (entity, *entity.attributes)]
    assert all(result.text[part.start : part.end] == part.text for part in parts)
    assert keyed.annotate(RECORD).text is None


@pytest.mark.parametrize("mode", DeidentifyMode)
def test_no_replacement_becomes_a_fact(keyed, mode):
    text = (
        "Mr. Okafor, MRN 00482913, DOB 3/4/1950, had an MRI at Mercy Ridge Hospital for his cough."
    )
    options = Options(deidentify=DeidentifyOptions(mode=mode))
    assert [each.text for each in keyed.annotate(text, options).entities] == ["MRI", "cough"]


def test_the_dates_of_facts_are_moved(keyed):
    record = Record(id="1", text="2024年3月5日行胆囊切除术。3天前出现发热。", date="2024-03-20")
    result = keyed.annotate(record, Options(deidentify=SURROGATE))
    today = date.fromisoformat(result.date)
    dates = [each.date for entity in result.entities for each in entity.attributes if each.date]
    assert today != date(2024, 3, 20)
    assert dates == [str(today - timedelta(15)), str(today - timedelta(3))]


def test_a_callers_own_entities_move_with_the_text(extractor):
    case = parse("患者{王小|x}明无{咳嗽|symptom}，电话13800000000{头痛|symptom}")
    entities = [Entity(span.start, span.end, "", span.label) for span in case.spans]
    record = Record(id="1", text=case.text, entities=entities)
    result = extractor.annotate(record, Options(deidentify=DeidentifyOptions()))
    assert [each.text for each in result.entities] == ["[name]", "咳嗽", "头痛"]


def test_a_users_own_model_borrows_the_bundled_ones():
    result = ObservedExtractor().annotate(NOTE, Options(deidentify=DeidentifyOptions()))
    assert (result.model, [each.text for each in result.entities]) == ("dictionary", ["咳嗽"])
    assert "王" not in result.text


def test_a_failure_gives_no_text_and_costs_no_other_record(extractor, monkeypatch, caplog):
    def find_identifiers(passage, known):
        if "王" in passage.source:
            raise ValueError(passage.source)
        return [Span(0, 1, "name")]

    monkeypatch.setattr(batch, "find_identifiers", find_identifiers)
    records = ["甲头痛", RECORD, "王" * 1_000_001, "乙头痛"]
    texts = list(extractor.deidentify_stream(records))
    facts = list(extractor.annotate_stream(records, Options(deidentify=DeidentifyOptions())))
    for results in (texts, facts):
        assert [each.error and each.error.code for each in results] == [
            None,
            "INTERNAL",
            "RECORD_TOO_LARGE",
            None,
        ]
        assert results[3].text == "[name]头痛"
    assert "ValueError" in caplog.text
    assert "王" not in f"{texts}{facts}{caplog.text}"
