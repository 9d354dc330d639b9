import itertools
import logging

import pytest

import mner
from mner import Entity, ErrorCode, Options, Record, Result
from tests.taggers import POISON, ObservedExtractor


@pytest.fixture
def extractor():
    return ObservedExtractor()


def test_a_result_names_its_record_and_model(extractor):
    entities = (Entity(2, 4, "肺炎", "disease", 1.0),)
    assert extractor.annotate(Record("r1", "诊断肺炎")) == Result("r1", "dictionary", entities)


def test_an_endless_source_is_read_lazily_even_if_its_records_are_empty(extractor):
    source = (Record(str(number), "") for number in itertools.count())
    assert next(extractor.annotate_stream(source)).id == "0"
    assert int(next(source).id) < 1000


def test_a_record_that_breaks_the_model_costs_only_itself_and_leaks_no_text(extractor, caplog):
    with caplog.at_level(logging.DEBUG):
        results = list(extractor.annotate_stream(["咳嗽", f"张三{POISON}", "头痛"]))
    assert [len(result.entities) for result in results] == [1, 0, 1]
    assert results[1].error.code == ErrorCode.INTERNAL
    assert "ValueError" in caplog.text
    assert "张三" not in caplog.text + results[1].error.message


def test_a_minimum_score_leaves_out_exactly_the_entities_below_it():
    extractor, text = (
        mner.Extractor.load(),
        "患者胃窦部溃疡伴糜烂，予泮托拉唑，查幽门螺杆菌，上腹隐痛。",
    )
    entities = extractor.annotate(text).entities
    lowest = min(entity.score for entity in entities)
    kept = extractor.annotate(text, Options(min_score=lowest + 1e-4)).entities
    assert kept == tuple(entity for entity in entities if entity.score > lowest) != ()


def test_two_models_may_not_share_a_name():
    with pytest.raises(mner.MnerError, match="same name"):
        mner.Extractor.load("zh-clinical", "zh-clinical")
