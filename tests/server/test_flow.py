"""Batching, bounds and back-pressure."""

import itertools
import queue
import random
from concurrent.futures import ThreadPoolExecutor

import grpc

from mner import Record
from mner.client.replay import READ_AHEAD_CHARACTERS
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from tests.server.running import settled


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


def test_a_reader_that_stops_stops_its_sender_and_loses_nothing(connect, address, client):
    source = Endless("COPD" + " " * 5000)
    results = connect(address).annotate_stream(source)
    first = next(results)
    sent = settled(lambda: source.sent)
    assert sent <= READ_AHEAD_CHARACTERS / len(source.text) + 2
    assert client.annotate("头痛").entities, "other calls go on"
    rest = itertools.islice(results, sent + 20)
    assert [int(each.id) for each in (first, *rest)] == list(range(sent + 21))
    results.close()


def test_the_server_stops_reading_from_a_stock_stub_that_stops_reading(address, extractor):
    requests = (
        pb.AnnotateStreamRequest(record={"id": f"{number:01000}"}) for number in itertools.count()
    )
    small_buffers = [("grpc.http2.bdp_probe", 0), ("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(address, small_buffers) as channel:
        responses = ExtractionServiceStub(channel).AnnotateStream(requests)
        answered = settled(lambda: sum(map(len, extractor.batches)))
        numbers = [int(each.id) for each in itertools.islice(responses, answered + 20)]
    assert numbers == list(range(answered + 20))
