"""The caller's own spans and the stages' switches, in process and through a server."""

import json

import pytest

import mner
from mner import Entity, ErrorCode, OffsetUnit, Options, Record
from mner.export.json_lines import to_json_line
from tests.server.running import running
from tests.taggers import POISON, ObservedExtractor

# The model fails on POISON, so an answer shows that it did not run.
TEXT = f"😷{POISON}既往史：否认哮喘。医嘱：阿莫西林0.5g"
SPANS = [("阿莫西林", "drug"), ("哮喘", "disease")]
CODECS = {
    OffsetUnit.CODE_POINT: ("utf-32-le", 4),
    OffsetUnit.UTF16: ("utf-16-le", 2),
    OffsetUnit.UTF8: ("utf-8", 1),
}


@pytest.fixture(scope="module", params=["in process", "server"])
def annotator(request):
    if request.param == "in process":
        yield ObservedExtractor()
    else:
        with running(ObservedExtractor()) as address, mner.Client(address) as client:
            yield client


def place(word, unit=OffsetUnit.CODE_POINT):
    codec, size = CODECS[unit]
    start = len(TEXT.partition(word)[0].encode(codec)) // size
    return start, start + len(word.encode(codec)) // size


def record(unit=OffsetUnit.CODE_POINT):
    return Record(
        "r", TEXT, entities=[Entity(*place(word, unit), "", kind) for word, kind in SPANS]
    )


@pytest.mark.parametrize("unit", OffsetUnit)
def test_own_spans_get_their_facts_in_the_callers_unit(annotator, unit):
    result = annotator.annotate(record(unit), Options(offset_unit=unit))
    asthma, drug = result.entities
    assert result.model == ""
    assert (asthma.start, asthma.end, asthma.text) == (*place("哮喘", unit), "哮喘")
    assert (asthma.section, drug.section) == ("past_history", "plan")
    assert (asthma.assertion.certainty, asthma.assertion.temporality) == ("absent", "past")
    cues = [(cue.start, cue.end) for cue in asthma.assertion.cues]
    assert cues == [place("既往史", unit), place("否认", unit)]
    assert drug.attributes == (mner.Attribute("dose", *place("0.5g", unit), "0.5g", 0.5, unit="g"),)


def test_an_empty_list_of_spans_runs_no_model(annotator):
    assert annotator.annotate(Record("r", TEXT, entities=[])).entities == ()


@pytest.mark.parametrize(
    ("switch", "key"),
    [("sections", "section"), ("assertion", "assertion"), ("attributes", "attributes")],
)
def test_a_stage_that_is_off_leaves_out_its_key_and_changes_no_other(annotator, switch, key):
    def rows(options):
        return json.loads(to_json_line(record(), annotator.annotate(record(), options)))["entities"]

    expected = rows(Options())
    for row in expected:
        del row[key]
        if key == "section":
            del row["heading"]
    assert rows(Options(**{f"skip_{switch}": True})) == expected


@pytest.mark.parametrize(
    ("entity", "unit", "cause"),
    [
        (Entity(0, 99, "", "x"), OffsetUnit.CODE_POINT, "past the end"),
        (Entity(3, 3, "", "x"), OffsetUnit.CODE_POINT, "no span"),
        (Entity(-1, 3, "", "x"), OffsetUnit.CODE_POINT, "no span"),
        (Entity(0, 1, "", "x"), OffsetUnit.UTF16, "splits a character"),
        (Entity(0, 2, "哮喘", "x"), OffsetUnit.CODE_POINT, "other text"),
        (Entity(0, 2, "", "x", 7.0), OffsetUnit.CODE_POINT, "score"),
        ((0, 2), OffsetUnit.CODE_POINT, "mner.Entity"),
    ],
)
def test_a_span_that_does_not_fit_costs_only_its_record(annotator, entity, unit, cause):
    records = [Record("bad", TEXT, entities=[entity]), record(unit)]
    bad, good = annotator.annotate_stream(records, Options(offset_unit=unit))
    assert bad.error.code == ErrorCode.INVALID_RECORD
    assert cause in bad.error.message
    assert "哮喘" not in bad.error.message
    assert len(good.entities) == 2
