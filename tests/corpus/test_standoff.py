import pytest

from mner import MnerError
from mner.corpus.reading import read_corpus
from mner.spans import Span

PUBTATOR = (
    "7|t|Gout | a review.\n7|a|Colchicine eases gout.\n"
    "7\t0\t4\tGout\tDisease\tD1\n7\t17\t27\tColchicine\tChemical\n7\tCID\tD2\tD1\n\n"
    "8|t|Nothing here.\n8|a|\n"
)


@pytest.fixture
def brat(tmp_path, read):
    def brat(text, annotations):
        (tmp_path / "note.txt").write_bytes(text.encode())
        return read(annotations, "note.ann")[0]

    return brat


def test_only_entity_lines_are_entities(brat):
    others = "E1\tsign:T1\nA1\tNegated T1\nR1\tOf Arg1:T1 Arg2:T1\n#1\tNotes T1\tx\n*\tSame T1 T1\n"
    document = brat("无发热", f"\ufeffT1\tsign 1 3\t发热\r\n\r\n{others}N1\tRef T1 a:1\tb\n")
    assert (document.text, document.entities) == ("无发热", [(Span(1, 3, "sign"),)])


@pytest.mark.parametrize("gap", ["\n", "\r\n", " \n\n\u3000", "\u2028"])
def test_fragments_that_only_a_line_break_parts_are_one_span(brat, gap):
    start = 3 + len(gap)
    document = brat(f"2型糖{gap}尿病", f"T1\tx 0 3;{start} {start + 2}\t2型糖 尿病\n")
    assert (document.entities, document.misplaced) == ([(Span(0, start + 2, "x"),)], set())


def test_other_fragments_are_a_discontinuous_entity(brat):
    document = brat("left and right eye", "T1\tx 15 18;0 4\teye left\n")
    assert (document.spans, document.misplaced) == ((), set())
    assert document.rename_labels({"x": "y"}).discontinuous == (
        (Span(0, 4, "y"), Span(15, 18, "y")),
    )


@pytest.mark.parametrize("start", [3, 4, 5])
def test_the_quotes_tell_whether_offsets_count_a_bom_and_carriage_returns(brat, start):
    document = brat("\ufeff诊断\r\n肺炎。", f"T1\tx {start} {start + 2}\t肺炎\n")
    assert (document.text[start : start + 2], document.misplaced) == ("肺炎", set())


def test_where_the_quotes_cannot_tell_offsets_count_the_untouched_text(brat):
    assert brat("\ufeff痛痛", "T1\tx 1 2\t痛\n").text == "\ufeff痛痛"


@pytest.mark.parametrize("start", [1, 3, 40])
def test_a_wrong_offset_is_kept_and_marked(brat, start):
    document = brat("诊断肺炎", f"T1\tx {start} {start + 2}\t肺炎\n")
    assert document.misplaced == set(document.spans) == {Span(start, start + 2, "x")}


@pytest.mark.parametrize("line", ["T2\tx 1\t机密", "T2\tx 2 1\t机密", "T2\t 0 1\t机", "机密"])
def test_a_malformed_annotation_is_located_and_not_quoted(brat, line):
    with pytest.raises(MnerError, match=r"note\.ann:2: ") as raised:
        brat("机密", f"T1\tx 0 1\t机\n{line}\n")
    assert "机" not in str(raised.value)


def test_a_brat_folder_names_what_it_skips(brat, tmp_path, caplog):
    document = brat("肺炎", "")
    for name in ("annotation.conf", ".stats_cache", "unseen.txt"):
        (tmp_path / name).write_text("?")
    assert read_corpus(tmp_path) == read_corpus(tmp_path / "note.txt") == [document]
    assert "no .ann: 1, such as" in caplog.text
    (tmp_path / "note.txt").unlink()
    with pytest.raises(MnerError, match=r"no note\.txt beside it"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("end", ["\n", " \r\n"])
def test_pubtator_offsets_run_through_title_and_abstract(read, end):
    first, second = read(PUBTATOR.replace("\n", end))
    assert first.text == "Gout | a review. Colchicine eases gout."
    assert first.spans == (Span(0, 4, "Disease"), Span(17, 27, "Chemical"))
    assert not first.misplaced
    assert not second.spans


@pytest.mark.parametrize(
    "line", ["7\t0\t4\tGout\tDisease", "8\t0\tNothing\tx", "8\tO\t7\tNothing\tx\tD1", "text"]
)
def test_a_malformed_pubtator_line_is_located(read, line):
    with pytest.raises(MnerError, match=r"corpus\.txt:9: "):
        read(PUBTATOR + line)
