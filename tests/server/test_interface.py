"""`Extractor`, `Client` and `AsyncClient` behave alike."""

import asyncio
import itertools
import threading

import pytest

import mner
from mner import ErrorCode, OffsetUnit, Options, Record
from tests.server.running import wait_until
from tests.taggers import POISON


def codes(results):
    return [result.error and result.error.code for result in results]


def test_one_record(annotator):
    result = annotator.annotate(
        Record("r1", "𠀀😷😷咳嗽3天"), Options(offset_unit=OffsetUnit.UTF16)
    )
    assert (result.id, result.model, result.model_version) == ("r1", "dictionary", "1")
    assert [(each.start, each.end, each.text) for each in result.entities] == [(6, 8, "咳嗽")]


def test_a_stream_keeps_its_order(annotator):
    texts = ["的" * (number * 7 % 600) + "肺炎" for number in range(400)]
    results = list(annotator.annotate_stream(iter(texts)))
    assert [result.id for result in results] == [str(number) for number in range(400)]
    assert [result.entities[0].end for result in results] == [len(text) for text in texts]


def test_empty_streams_and_records(annotator):
    assert list(annotator.annotate_stream([])) == []
    assert codes(annotator.annotate_stream(["", " ", "痛", "头痛"])) == [None] * 4


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (Record("bad", "密" * 1_700_000), ErrorCode.RECORD_TOO_LARGE),
        (Record("bad", "密\ud800"), ErrorCode.INVALID_RECORD),
        (Record("bad", None), ErrorCode.INVALID_RECORD),
        (Record("bad" * 999, "密"), ErrorCode.INVALID_RECORD),
        (Record("bad", "密" + POISON), ErrorCode.INTERNAL),
    ],
    ids=["5 MB", "lone surrogate", "no text", "endless id", "model failure"],
)
def test_a_bad_record_gets_its_own_error(annotator, bad, code):
    results = list(annotator.annotate_stream(["咳嗽", bad, "头痛", bad]))
    assert codes(results) == [None, code, None, code]
    assert results[1].id.startswith("bad")
    assert results[2].entities[0].text == "头痛"
    with pytest.raises(mner.AnnotationError) as raised:
        annotator.annotate(bad)
    assert raised.value.code == code
    assert "密" not in str(raised.value) + results[1].error.message


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (Options(model="../models/other"), ErrorCode.UNKNOWN_MODEL),
        (Options(min_score=float("nan")), ErrorCode.INVALID_OPTIONS),
        (Options(offset_unit="words"), ErrorCode.INVALID_OPTIONS),
    ],
)
def test_bad_options_are_errors(annotator, options, code):
    assert codes(annotator.annotate_stream(["咳嗽"], options)) == [code]


def test_the_sources_own_exception_follows_the_results_before_it(annotator):
    def source():
        yield from ["咳嗽", "头痛"]
        raise LookupError("the cursor broke")

    results = annotator.annotate_stream(source())
    assert [next(results).id, next(results).id] == ["0", "1"]
    with pytest.raises(LookupError, match="the cursor broke"):
        next(results)


def test_one_text_is_not_taken_for_a_stream_of_characters(annotator):
    with pytest.raises(TypeError, match="use annotate"):
        list(annotator.annotate_stream("咳嗽"))


def test_models_are_listed(annotator):
    assert annotator.list_models() == [mner.ModelInfo("dictionary", ("disease", "symptom"), "1")]


def test_an_async_source_may_wait_for_each_answer(address):
    async def converse():
        answered = asyncio.Queue()

        async def source():
            for text in ("咳嗽", "头痛"):
                yield text
                await answered.get()

        async with mner.AsyncClient(address) as client:
            return [
                answered.put_nowait(1) or each.id async for each in client.annotate_stream(source())
            ]

    assert asyncio.run(asyncio.wait_for(converse(), 60)) == ["0", "1"]


@pytest.mark.parametrize("annotator", ["client", "async client"], indirect=True)
def test_an_interrupt_in_the_source_reaches_the_caller(annotator):
    def source():
        yield "咳嗽"
        raise KeyboardInterrupt

    results = annotator.annotate_stream(source())
    assert next(results).id == "0"
    with pytest.raises(KeyboardInterrupt):
        next(results)


def test_a_blocking_source_leaves_the_event_loop_free(address):
    answered, readers = threading.Semaphore(0), set()

    def source():
        for text in ("咳嗽", "头痛", "肺炎"):
            readers.add(threading.current_thread())
            yield text
            assert answered.acquire(timeout=20)

    async def converse():
        async with mner.AsyncClient(address) as client:
            return [
                answered.release() or each.id async for each in client.annotate_stream(source())
            ]

    assert asyncio.run(converse()) == ["0", "1", "2"]
    assert len(readers) == 1


@pytest.mark.parametrize(
    ("closes", "cancels", "raised"),
    [(1, 0, mner.ServerError), (0, 1, asyncio.CancelledError), (1, 1, asyncio.CancelledError)],
)
def test_closing_under_a_waiting_task_differs_from_cancelling_it(
    address, extractor, closes, cancels, raised
):
    async def interrupt():
        async with mner.AsyncClient(address) as client:
            waiting = asyncio.ensure_future(anext(client.annotate_stream(["咳嗽"])))
            await asyncio.to_thread(wait_until, lambda: extractor.batches)
            if cancels:
                waiting.cancel()
            if closes:
                await client.close()
            with pytest.raises(raised):
                await waiting

    extractor.running.clear()
    asyncio.run(interrupt())


def test_a_closed_client_says_so(connect, address):
    client = connect(address)
    results = client.annotate_stream(itertools.repeat("咳嗽"))
    next(results)
    client.close()
    with pytest.raises(mner.ServerError, match="was closed"):
        list(results)
    with pytest.raises(mner.ServerError, match="was closed"):
        client.annotate("咳嗽")
