"""The marks of our own corpus, and the figures on its card."""

from pathlib import Path

import pytest

from recipes.notes import report
from recipes.notes.marks import MarkError, Note, parse


def test_offsets_and_links_follow_from_the_marks():
    text, marks = parse(
        "😷{3天前|time>2}{发热|sym}、{胸|ana>}{痛|sym no other}，予{甲|drug}{乙|drug}{1g|dose@甲}"
    )
    assert text == "😷3天前发热、胸痛，予甲乙1g"
    assert [text[each.start : each.end] for each in marks] == [each.text for each in marks]
    links = {each.text: [marks[n].text for n in each.owners] for each in marks if each.owners}
    assert links == {"3天前": ["发热", "痛"], "胸": ["痛"], "1g": ["甲"]}
    assert marks[3].assertion == {"no", "other"}


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("{发热|sym", "broken mark"),
        ("{发{热|sym}|sym}", "broken mark"),
        ("{发热|symptom}", "unknown label"),
        ("{发热|sym no maybe}", "contradictory"),
        ("{fever |sym}", "space"),
        ("{发热|sym}{1g|dose}", "too few"),
        ("{甲|drug}{1g|dose@乙}", "names no mention"),
    ],
)
def test_a_bad_mark_is_refused(marked, cause):
    with pytest.raises(MarkError, match=cause):
        parse(marked)


def test_only_passages_that_another_text_has_count_as_repeated():
    assert report.repeated_share(["abcde", "xbcdy", "mmmmmmmmmm"], length=3) == 6 / 20


def test_agreement_is_the_f1_of_two_labellings():
    first, second = (Note("", "", "", *parse(each)) for each in ("{a|sym}{b|dis}", "{a|sym}b"))
    assert report.agreement([(first, second)], lambda note: set(note.marks)) == 2 / 3


def test_every_note_is_well_marked_and_the_card_has_todays_figures():
    assert report.render_table() in Path(report.__file__).with_name("README.md").read_text("utf-8")
