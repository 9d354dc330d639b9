"""What goes and what stays, with the bundled models."""

import random
import unicodedata
from pathlib import Path

import pytest

from mner import DeidentifyOptions, Record
from recipes.identifiers.marks import (
    KEEP,
    is_removed,
    is_untouched,
    list_covered,
    parse,
    read_marked_notes,
)

ROOT = Path(__file__).parents[2]
CASES = [
    line.replace("\\n", "\n")
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt"))
    for line in path.read_text("utf-8").splitlines()
    if not line.startswith("#")
]
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def list_faults(extractor, marked, change=str, **fields):
    case = parse(marked)
    text = change(case.text)
    covered = list_covered(extractor.deidentify(Record(id="1", text=text, **fields)).identifiers)
    return [
        text[span.start : span.end]
        for span in case.spans
        if not (
            is_untouched(span, covered) if span.label == KEEP else is_removed(text, span, covered)
        )
    ]


@pytest.mark.parametrize("marked", CASES)
def test_a_case(extractor, marked):
    assert list_faults(extractor, marked) == []


def test_full_width_changes_nothing(extractor):
    faults = [
        list_faults(extractor, case, lambda text: text.translate(FULL_WIDTH)) for case in CASES
    ]
    assert not any(faults)


@pytest.mark.parametrize("language", ["zh", "en"])
def test_recall_on_the_dev_notes_does_not_fall(extractor, language):
    notes = read_marked_notes(ROOT / f"recipes/identifiers/dev/{language}.txt")
    results = extractor.deidentify_stream(note.text for note in notes)
    removed = [
        is_removed(note.text, span, list_covered(result.identifiers))
        for note, result in zip(notes, results, strict=True)
        for span in note.spans
    ]
    assert sum(removed) >= 0.98 * len(removed)


def test_each_label_is_given(extractor):
    case = parse(
        "患者{王小明|name}，{93岁|age}，住院号{0012345|id}，电话{13800000000|phone}，"
        "住{朝阳区幸福路1号|address}，{2024年3月5日|date}自{临江市第二人民医院|organization}转来，"
        "邮箱{wxm@example.org|email}，见{www.example.org/a|url}。"
    )
    found = extractor.deidentify(case.text).identifiers
    assert [(each.start, each.end, each.label) for each in found] == [
        (span.start, span.end, span.label) for span in case.spans
    ]


@pytest.mark.parametrize("width", range(14, 34, 2))
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_hard_wrapped_note_keeps_no_identifier(extractor, width, line_break):
    text = (
        "患者王小明，男，45岁，身份证110105197001010011，电话13800000000，住朝阳区幸福路1号。"
        "因咳嗽于2024-03-05自临江市第二人民医院转来，今日黄连生主任医师查房，嘱继续观察。"
    )
    wrapped = line_break.join(text[at : at + width] for at in range(0, len(text), width))
    left = extractor.deidentify(wrapped).text
    assert set(left) & set("王明01237朝幸福临江连生") == set()
    assert "咳嗽" in left.replace(line_break, "")


def test_invisible_characters_hide_nothing(extractor):
    left = extractor.deidentify("姓名：王\u200b小明，电话138\u200b0000\u00a00000。").text
    assert left == "姓名：[name]，电话[phone]。"


@pytest.mark.parametrize(
    ("marked", "metadata"),
    [
        ("今晨{安静|name}诉头痛，{高血压|keep}。", {"患者姓名": "安静", "诊断": "高血压"}),
        ("{白芷|name}今日好转。", {"xm": "白芷"}),
        ("{黄连|name}今日服{黄连素|keep}。", {"联系人": "黄连（女儿）"}),
        ("{Rose|name} agreed, as her fever {rose|keep}.", {"patientFirstName": "Rose"}),
        ("{Long|name} is well on {aspirin|keep}.", {"NAME": "LONG, MARY", "drug_name": "aspirin"}),
        ("Re {ila varga|name} test results.", {"name": "Ila Varga"}),
        ("今日{方|name}先生好转。", {"姓名": "方国强"}),
        ("Sample {44 71|id} sent; {男|keep}.", {"Lab No.": "4471", "sex": "男"}),
        ("今晨{安静|name}诉头痛，{白芷|name}好转。", {"家属": "安静，白芷"}),
        ("{安静|name}诉头痛，{女儿|keep}不在。", {"联系人": "安静 13800000000（女儿）"}),
        ("{安静|name}诉头痛。", {"PATNAME": "安静"}),
        ("可打{8823 1190|phone}。", {"电话": "0691-8715520/88231190"}),
        ("{曼峨|address}多雨。", {"住址": "云南省勐腊县曼峨村27号"}),
        ("Goes daily to {the quarry|organization}.", {"employer": "The Quarry"}),
    ],
)
def test_what_other_columns_hold_is_removed(extractor, marked, metadata):
    assert list_faults(extractor, marked, metadata=metadata) == []


def test_a_column_with_an_unusual_heading_can_be_named(extractor):
    record = Record(id="1", text="今晨安静诉头痛。", metadata={"C7": "安静"})
    assert extractor.deidentify(record).text == record.text
    options = DeidentifyOptions(identifying_metadata=["c7"])
    assert extractor.deidentify(record, options).text == "今晨[name]诉头痛。"


def test_the_patient_id_leaves_the_text_and_a_row_number_does_not(extractor):
    record = Record(id="12", text="AB-17C had 12 falls.", patient_id="AB17C")
    assert extractor.deidentify(record).text == "[id] had 12 falls."


def test_a_name_in_the_id_leaves_the_text(extractor):
    record = Record(id="高血压/安静_入院记录.txt", text="安静诉头痛，有高血压。")
    assert extractor.deidentify(record).text == "[name]诉头痛，有高血压。"


def test_any_mixture_of_cases_gives_spans_in_order(keyed):
    rng = random.Random(0)
    texts = [parse(case).text for case in CASES] + ["İß\u0301 \t\r\n\x00𠀀😷ﬁ⑳½٣"]

    def cut():
        text = rng.choice(texts)
        start = rng.randrange(len(text))
        return text[start : start + rng.randint(1, 14)]

    mixed = ["".join(cut() for _ in range(rng.randint(1, 8))) for _ in range(300)]
    mixed += [unicodedata.normalize("NFD", text) for text in mixed[:50]]
    options = DeidentifyOptions(mode="surrogate")
    for text, result in zip(mixed, keyed.deidentify_stream(mixed, options), strict=True):
        assert not result.error, text
        old = new = 0
        for each in result.identifiers:
            assert old <= each.start < each.end <= len(text)
            assert text[old : each.start] == result.text[new : each.new_start]
            assert text[each.start : each.end] != result.text[each.new_start : each.new_end]
            old, new = each.end, each.new_end
        assert text[old:] == result.text[new:]
