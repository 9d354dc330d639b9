"""Batching, bounds and back-pressure."""

import asyncio
import itertools
import queue
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import mner
from mner import Record
from mner.batching import TOKEN_BUDGET
from mner.requests import Request
from mner_server.batcher import Batcher
from tests.server.running import running, settled, wait_until


class Endless:
    def __init__(self, text):
        self.text = text
        self.sent = 0

    def __iter__(self):
        for self.sent in itertools.count(1):
            yield self.text


def test_a_lone_record_does_not_wait_for_company(client):
    source = queue.Queue()
    results = client.annotate_stream(iter(source.get, None))
    with ThreadPoolExecutor() as pool:
        try:
            for text in ("咳嗽", "\ud800", "头痛"):
                source.put(text)
                result = pool.submit(next, results).result(timeout=60)
                assert result.error or result.entities[0].text == text
        finally:
            source.put(None)
    assert list(results) == []


def test_streams_share_batches_and_each_gets_its_own_answers(client, extractor):
    def stream(name):
        lengths = random.Random(name).choices(range(300), k=150)
        records = [Record(f"{name}{n}", "的" * size + "肺炎") for n, size in enumerate(lengths)]
        answers = [(each.id, each.entities[0].start) for each in client.annotate_stream(records)]
        assert answers == [(record.id, len(record.text) - 2) for record in records]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(stream, "abcdef"))
    assert any(len({record_id[0] for record_id in batch}) > 1 for batch in extractor.batches)


def test_batches_fill_to_the_budget_and_skip_cancelled_records(extractor):
    async def answer_all():
        batcher = Batcher(extractor.answer_batch, queued_characters=10**6)
        requests = [Request.of("的" * (TOKEN_BUDGET // 4), None, number) for number in range(10)]
        answers = [await batcher.submit(request) for request in requests]
        answers.pop(1).cancel()
        batching = asyncio.create_task(batcher.run())
        await asyncio.gather(*answers)
        batching.cancel()

    asyncio.run(answer_all())
    assert extractor.batches == [list("0234"), list("5678"), ["9"]]


def test_a_reader_that_stops_stops_its_sender_and_loses_nothing(client):
    source = Endless("COPD," * 1000)
    results = client.annotate_stream(source)
    first = next(results)
    sent = settled(lambda: source.sent)
    assert client.annotate("头痛").entities, "other calls go on"
    rest = itertools.islice(results, sent + 20)
    assert [int(each.id) for each in (first, *rest)] == list(range(sent + 21))
    results.close()


def test_a_full_queue_holds_streams_and_refuses_unary_calls(extractor):
    source = Endless("的" * 3000)
    extractor.running.clear()
    with (
        running(extractor, queued_characters=2000) as address,
        mner.Client(address) as client,
        ThreadPoolExecutor() as pool,
    ):
        results = client.annotate_stream(source)
        first = pool.submit(next, results)
        wait_until(lambda: extractor.batches)
        settled(lambda: source.sent)
        with pytest.raises(mner.ServerError, match="RESOURCE_EXHAUSTED"):
            client.annotate("头痛")
        extractor.running.set()
        assert first.result(timeout=60).id == "0"
        results.close()


def test_abandoned_streams_leave_nothing_in_the_queue(extractor):
    with running(extractor, queued_characters=5000) as address, mner.Client(address) as client:
        for _ in range(20):
            results = client.annotate_stream(Endless("的" * 900))
            next(results)
            results.close()
        settled(lambda: len(extractor.batches))
        assert client.annotate("头痛").entities
