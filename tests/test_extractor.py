import dataclasses
import inspect
import itertools
import logging

import pytest

import mner
from mner import Entity, ErrorCode, Options, Record, Result
from mner.settings import Settings
from tests.taggers import POISON, DictionaryTagger, ObservedExtractor


@pytest.fixture
def extractor():
    return ObservedExtractor()


def test_a_result_names_its_record_and_model(extractor):
    entities = (Entity(2, 4, "肺炎", "disease", 1.0, "", mner.Assertion(), ()),)
    assert extractor.annotate(Record("r1", "诊断肺炎")) == Result(
        "r1", "dictionary", entities, model_version="1"
    )


def extractor_of(*names):
    taggers = {name: DictionaryTagger(name[:2]) for name in names}
    return mner.Extractor([(mner.ModelInfo(name, (), "1"), taggers[name]) for name in names])


@pytest.mark.parametrize("order", [1, -1])
def test_with_no_model_named_a_record_goes_to_its_language(order):
    models = {
        "查CA19-9": "zh-clinical",
        "氨氯地平 5mg po qd": "zh-clinical",
        "No COPD.": "en-clinical",
        "咳 a b": "zh-clinical",
        "咳 a b c": "en-clinical",
        "ＮＯ ＣＯＰＤ": "en-clinical",
        "Mr 王 denies any chest pain": "en-clinical",
        "": "zh-clinical",
    }
    results = extractor_of(*["zh-clinical", "en-clinical"][::order]).annotate_stream(models)
    assert [result.model for result in results] == list(models.values())


def test_a_named_model_or_a_first_of_ones_own_answers_any_language():
    extractor = extractor_of("ours", "zh-clinical", "en-clinical")
    assert extractor.annotate("No COPD.").model == "ours"
    assert extractor.annotate("No COPD.", Options(model="zh-clinical")).model == "zh-clinical"
    assert extractor_of("zh-clinical").annotate("No COPD.").model == "zh-clinical"


def test_the_stages_read_both_languages_whichever_model_answers():
    result = extractor_of("zh-clinical").annotate("否认肺炎，有咳嗽。Denies COPD.")
    assert [each.assertion.certainty for each in result.entities] == ["absent", "present", "absent"]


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


def test_load_takes_every_setting_with_its_default():
    keywords = inspect.signature(mner.Extractor.load).parameters.values()
    defaults = {each.name: each.default for each in keywords if each.kind is each.KEYWORD_ONLY}
    assert {**defaults, "models": (), "terms": defaults["terms"] or ()} == dataclasses.asdict(
        Settings()
    )
