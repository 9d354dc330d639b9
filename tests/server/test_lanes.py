"""How the threads of one process share its cores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mner import Client
from mner.batching import TOKEN_BUDGET
from tests.server.running import running, wait_until
from tests.taggers import ObservedExtractor


class CountingThreads(ObservedExtractor):
    def __init__(self):
        super().__init__()
        self.threads_used = []

    def answer_batch(self, requests):
        self.threads_used.append(self.threads)
        return super().answer_batch(requests)


@pytest.fixture
def extractor():
    extractor = CountingThreads()
    before = extractor.threads
    extractor.use_threads(2)
    yield extractor
    extractor.use_threads(before)


def test_a_lone_record_gets_every_core(extractor):
    with running(extractor) as address, Client(address) as client:
        for length in (2, TOKEN_BUDGET + 1):
            client.annotate("。" * length)
    assert extractor.threads_used == [2, 2]


@pytest.mark.parametrize("length", [TOKEN_BUDGET // 8, TOKEN_BUDGET + 1])
def test_a_backlog_runs_beside_the_batch_in_hand_on_half_the_cores(extractor, length):
    def records():
        yield "咳嗽"
        wait_until(lambda: extractor.threads_used)
        yield from ["。" * length] * 8
        wait_until(lambda: len(extractor.threads_used) == 2)
        extractor.running.set()

    extractor.running.clear()
    with running(extractor) as address, Client(address) as client:
        ids = [each.id for each in client.annotate_stream(records())]
    assert ids == list(map(str, range(9)))
    assert extractor.threads_used[:2] == [2, 1]


def test_a_small_call_starts_while_a_stream_holds_both_bulk_lanes(extractor):
    extractor.running.clear()
    with running(extractor) as address, Client(address) as client, ThreadPoolExecutor() as pool:
        bulk = pool.submit(list, client.annotate_stream(["。" * TOKEN_BUDGET] * 8))
        wait_until(lambda: len(extractor.threads_used) == 2)
        small = pool.submit(client.annotate, "咳嗽")
        try:
            wait_until(lambda: len(extractor.threads_used) == 3)
        finally:
            extractor.running.set()
        assert [entity.text for entity in small.result().entities] == ["咳嗽"]
        assert len(bulk.result()) == 8


def test_batches_have_the_size_that_the_model_asks_for(extractor, monkeypatch):
    monkeypatch.setattr(CountingThreads, "batch_characters", 8 * TOKEN_BUDGET)
    sent = []

    def records():
        yield "咳嗽"
        wait_until(lambda: extractor.batches)
        yield from ["。" * TOKEN_BUDGET] * 8
        wait_until(lambda: len(extractor.batches) == 2)
        sent.extend(extractor.batches[1])
        extractor.running.set()

    extractor.running.clear()
    with running(extractor) as address, Client(address) as client:
        assert len(list(client.annotate_stream(records()))) == 9
    assert len(sent) == 8
