import itertools
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import MnerError
from mner.corpus.documents import Document
from mner.corpus.reading import read_corpus
from mner.spans import Span
from mner.text.features import Featurizer
from mner.text.lexicon import Lexicon
from mner.training.gold import check_fit, check_gold, find_problems

PAINS = [
    part + kind
    for part, kind in itertools.product("头胸腹腰背肩膝足", ["痛", "胀痛", "部麻木", "部酸胀"])
]
CHINESE = [("入院第二天，", pain, "，予以对症处理。" + "一般情况可。" * 8) for pain in PAINS]
ENGLISH = [
    ("She reports ", name, " since Monday.") for name in ("fever", "chest pain", "nausea")
] * 4


def corpus(parts, start=0, end=0, encoding=None, quoted=False):
    """Documents of a mention each, whose offsets are moved or count bytes."""
    documents = []
    for number, (before, mention, after) in enumerate(parts, start=1):
        first, size = (len(s.encode(encoding) if encoding else s) for s in (before, mention))
        span = Span(first + start, first + size + end, "symptom")
        document = Document(f"{before}{mention}{after}{number}", (span,), origin=f"a:{number}")
        if quoted:
            document = replace(document, quotes={span: mention}, misplaced=frozenset([span]))
        documents.append(document)
    return documents


def test_sound_gold_passes_in_silence(caplog):
    check_gold(corpus(CHINESE), corpus(ENGLISH))
    assert not caplog.text


@pytest.mark.parametrize("quoted", [False, True])
@pytest.mark.parametrize("parts", [CHINESE, ENGLISH], ids=["zh", "en"])
@pytest.mark.parametrize("by", [-2, -1, 1, 2])
def test_a_shift_is_refused_with_its_size(parts, quoted, by):
    if parts is CHINESE and abs(by) == 2:  # so that the shifted edge falls on a separator
        parts = [(f"{before}伴", mention, f"重{after}") for before, mention, after in parts]
        parts += [("诉，", mention, "。" + after) for _, mention, after in parts]
    with pytest.raises(MnerError, match=rf"shifted by \{by:+}; the first is at a:1 .*add {-by} "):
        check_gold(corpus(parts, by, by, quoted=quoted), [])


@pytest.mark.parametrize("encoding", ["utf8", "gb18030"])
def test_byte_offsets_are_refused_with_the_option(encoding):
    with pytest.raises(MnerError, match=f"32 of 32 training.*bytes.*--offset-unit {encoding}"):
        check_gold(corpus(CHINESE, encoding=encoding, quoted=True), [])


def test_byte_offsets_show_without_quotes_too():
    parts = [(f"38 °C — {before}", mention, after) for before, mention, after in ENGLISH]
    with pytest.raises(MnerError, match="--offset-unit utf8"):
        check_gold(corpus(parts, encoding="utf8"), [])


def test_inclusive_ends_and_starts_from_one_are_named(caplog):
    check_gold(corpus(CHINESE, start=1), [])
    assert "32 of 32 training spans seem to start one character late" in caplog.text
    check_gold(corpus(CHINESE, end=-1), [])
    assert "32 of 32 training spans seem to end one character early" in caplog.text
    caplog.clear()
    with pytest.raises(MnerError, match="cut a word"):
        check_gold(corpus(ENGLISH, end=-1), [])
    assert "add 1 to each end" in caplog.text


def test_a_habit_of_marking_the_separator_too_is_only_a_warning(caplog):
    check_gold(corpus(CHINESE, end=1), [])
    assert "one character late" in caplog.text


def test_shifted_dev_offsets_are_refused_and_trust_overrides(caplog):
    train, dev = corpus(CHINESE), corpus(ENGLISH, 1, 1)
    with pytest.raises(MnerError, match=r"12 of 12 dev spans.*--trust-gold"):
        check_gold(train, dev)
    check_gold(train, dev, trust=True)
    assert "12 of 12 dev spans seem to be shifted" in caplog.text


FEVER = Span(0, 2, "symptom")
FLAWED = {
    "quote other text": Document("机密", (FEVER,), misplaced=frozenset([FEVER])),
    "only white space": Document(" \u200b机密", (FEVER,)),
    "cut a word": Document("secretive 机密", (Span(0, 4, "symptom"),)),
    "a second label": Document("机密", (FEVER, replace(FEVER, label="a"))),
    "no span that can be learned (part)": Document("机密", (FEVER, Span(0, 1, "part"))),
}


@pytest.mark.parametrize("cause", FLAWED)
def test_a_few_flaws_are_a_warning_and_many_a_refusal(caplog, cause):
    flawed = [replace(FLAWED[cause], origin=f"b:{number}") for number in range(1, 41)]
    check_gold(corpus(CHINESE) + flawed[:2], [])
    (warning,) = [message for message in caplog.messages if cause in message]
    assert warning.startswith("2 of ")
    assert "the first is at b:1 [0, " in warning
    with pytest.raises(MnerError, match="40 of ") as raised:
        check_gold(corpus(CHINESE) + flawed, [])
    assert cause in str(raised.value)
    assert "机" not in caplog.text + str(raised.value)


def test_nested_and_discontinuous_spans_never_stop_a_run(caplog):
    apart = ((Span(3, 4, "symptom"), Span(5, 6, "symptom")),)
    spans = (FEVER, replace(FEVER, end=1))
    check_gold([Document("头痛，左、右", spans, discontinuous=apart)] * 9, [])
    assert [message.split(",")[0] for message in caplog.messages] == [
        "9 of 27 training spans overlap a longer span",
        "9 of 27 training spans are discontinuous",
    ]


def test_a_label_that_is_spelt_two_ways_is_named(caplog):
    check_gold([*corpus(CHINESE), Document("发热", (Span(0, 2, "Ｓymptom"),))], [])
    (warning,) = caplog.messages
    assert warning.startswith("1 of 33 training spans spell a label another way")
    assert "(Ｓymptom)" in warning


def test_documents_that_mislead_are_counted(caplog):
    marked = corpus(CHINESE[:3])
    unmarked = [replace(each, spans=()) for each in corpus(CHINESE)]
    check_gold(marked + unmarked, marked)
    assert [message.split(";")[0] for message in caplog.messages] == [
        "32 of 35 training documents have no entity, and teach that there is none",
        "3 of 35 training documents repeat an earlier text with other spans",
        "3 of 3 dev documents are in the training set too, so the dev scores will be too high",
    ]


def test_what_only_this_model_cannot_hold_is_named(caplog):
    model = Featurizer(lowercase=True, capacity=16, margin=2, lexicon=Lexicon([], True, False))
    digits = Document("FT34.5", (Span(0, 3, "test"),))
    long, fitting = (Document("痛" * 20, (Span(0, end, "symptom"),)) for end in (17, 16))
    check_gold([digits, long], [])
    check_fit([digits, fitting], replace(model, split_digits=True))
    assert not caplog.text
    check_fit([digits, long, fitting], model)
    assert "model.split_digits=true" in caplog.messages[0]
    assert "1 of 3 training spans are longer than the model's window" in caplog.messages[1]
    with pytest.raises(MnerError, match=r"model\.window"):
        check_fit([long] * 3, model)


@given(st.text("a1痛， \n𬌗", min_size=1, max_size=12), st.data())
def test_any_spans_can_be_judged(text, data):
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = tuple(Span(*pair, "x") for pair in data.draw(st.lists(edges, max_size=6)))
    for problem in find_problems([Document(text, spans)] * 4):
        assert 0 < problem.count <= problem.total


def test_quotes_in_a_file_reveal_its_unit(tmp_path):
    entities = [{"start": 3, "end": 5, "label": "x", "text": "发热"}]
    (tmp_path / "a.json").write_text(json.dumps({"text": "𬌗伴发热三天", "entities": entities}))
    with pytest.raises(MnerError, match=r"UTF-16.*a\.json:1 \[3, 5\); give --offset-unit utf16"):
        check_gold(read_corpus(tmp_path / "a.json"), [])


@pytest.mark.parametrize("name", ["cmedqaner/dev.jsonl", "tcm/dev.txt", "maccrobat/dev"])
def test_public_corpora_are_not_refused(corpora, name):
    problems = find_problems(read_corpus(corpora / name))
    assert not [each for each in problems if each.wastes_run or "seem" in each.cause]
