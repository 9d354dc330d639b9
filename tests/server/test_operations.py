"""A second operation gets the same queue, limits, errors, workers and resuming as Annotate."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import mner
from mner import ErrorCode, Record, wire
from mner_server import backend
from mner_server.metrics import Metrics
from mner_server.workers import ProcessBackend
from tests.server.awaiting import Awaiting
from tests.server.relay import Relay
from tests.server.running import Loaded, Server, wait_until
from tests.server.scripted import Scripted, prepare
from tests.server.search import (
    SEARCH_RPC,
    AsyncSearchClient,
    SearchClient,
    SearchOptions,
    SearchResult,
    pb,
)

RPCS = (*wire.RPCS, SEARCH_RPC)


@pytest.fixture
def server(extractor, request):
    with Server(Loaded(extractor), rpcs=RPCS, **getattr(request, "param", {})) as server:
        yield server
        extractor.running.set()


@pytest.fixture
def address(server):
    return server.address


@pytest.fixture
def relay(address):
    with contextlib.closing(Relay(address)) as relay:
        yield relay


@pytest.fixture(params=["client", "async client"])
def searcher(request, relay):
    if request.param == "client":
        client = SearchClient(relay.address)
    else:
        client = Awaiting(relay.address, AsyncSearchClient)
    with client:
        yield client


def test_one_client_calls_both_operations(searcher):
    assert searcher.search(Record("r1", "头痛，腹痛")) == SearchResult("r1", (1, 4))
    assert searcher.annotate("头痛，腹痛").entities[0].text == "头痛"
    assert list(searcher.search_stream(["aba", ""], SearchOptions("a"))) == [
        SearchResult("0", (0, 2)),
        SearchResult("1", ()),
    ]


def test_a_failure_has_the_operations_own_type(searcher):
    results = list(searcher.search_stream(["痛", "\ud800", "fragile", "痛"]))
    assert {type(each) for each in results} == {SearchResult}
    codes = [each.error and each.error.code for each in results]
    assert codes == [None, ErrorCode.INVALID_RECORD, ErrorCode.INTERNAL, None]
    with pytest.raises(mner.AnnotationError, match="INVALID_OPTIONS: give one character"):
        searcher.search("痛", SearchOptions("two"))
    with pytest.raises(mner.AnnotationError, match="INTERNAL"):
        searcher.search("fragile")
    with pytest.raises(TypeError, match="use search"):
        list(searcher.search_stream("痛"))


def test_a_stream_resumes_and_survives_a_record_that_breaks_it(searcher, relay, monkeypatch):
    monkeypatch.setattr("mner.client.replay.READ_AHEAD_CHARACTERS", 2000)
    relay.deadly = b"DEADLY"
    texts = ["DEADLY" if n == 60 else " " * n + "痛" for n in range(80)]
    seen = []
    for result in searcher.search_stream(texts):
        seen.append(result)
        if len(seen) == 10:
            relay.cut()
    failed = seen.pop(60)
    assert failed == SearchResult("60", error=failed.error)
    assert failed.error.code == ErrorCode.INTERNAL
    assert seen == [SearchResult(str(n), (n,)) for n in range(80) if n != 60]


def test_the_server_checks_the_requests_of_a_stock_stub(channel):
    call = channel.stream_stream(
        f"/{wire.SERVICE_NAME}/SearchStream", response_deserializer=pb.Response.FromString
    )
    requests = [
        pb.Request(record={"text": "aa"}, options={"character": "aa"}),
        pb.Request(record={"text": "a" * 99}, options={"character": "a", "max_response_bytes": 50}),
        pb.Request(record={"text": "a" * 1_000_001}, options={"character": "a"}),
        pb.Request(options={"character": "a"}),
    ]
    *failed, empty = call(iter([b"\xff", *(each.SerializeToString() for each in requests)]))
    assert [SEARCH_RPC.decode_response(each).error.code for each in failed] == [
        ErrorCode.INVALID_RECORD,
        ErrorCode.INVALID_OPTIONS,
        ErrorCode.RESULT_TOO_LARGE,
        ErrorCode.RECORD_TOO_LARGE,
    ]
    assert empty.WhichOneof("outcome") == "result"


def test_one_batch_mixes_operations_and_a_failure_in_one_spares_the_other(
    server, extractor, monkeypatch
):
    def observe(extractor, batch, run_batch=backend.run_batch):
        batches.append([each.rpc.method for each in batch])
        return run_batch(extractor, batch)

    batches = []
    monkeypatch.setattr(backend, "run_batch", observe)
    extractor.running.clear()
    with SearchClient(server.address) as client, ThreadPoolExecutor(3) as pool:
        pool.submit(client.annotate, "")
        wait_until(lambda: extractor.batches)
        annotated = pool.submit(list, client.annotate_stream(["咳嗽", "的头痛"]))
        searched = pool.submit(list, client.search_stream(["fragile", "头痛"]))
        wait_until(lambda: server.sample("queued_characters", queue="short") == 4 * 16 + 14)
        extractor.running.set()
        assert [each.entities[0].start for each in annotated.result()] == [0, 1]
        assert [each.offsets for each in searched.result()] == [(), (1,)]
    assert sorted(batches[1]) == ["Annotate", "Annotate", "Search", "Search"]
    assert extractor.batches == [["0"], ["0", "1"]]


@pytest.mark.parametrize("server", [{"streams": 1, "queued_characters": 10}], indirect=True)
def test_operations_share_the_limits(server, extractor):
    extractor.running.clear()
    with SearchClient(server.address) as client, ThreadPoolExecutor(2) as pool:
        pool.submit(list, client.annotate_stream([""]))
        wait_until(lambda: extractor.batches)
        pool.submit(client.annotate, "")
        wait_until(lambda: server.sample("queued_characters", queue="short"))
        try:
            with pytest.raises(mner.ServerError, match="limit of 1 streams"):
                list(client.search_stream([""]))
            with pytest.raises(mner.ServerError, match=r"queue is full.*use SearchStream"):
                client.search("")
        finally:
            extractor.running.set()


def test_worker_processes_answer_both_operations(tmp_path):
    (model := tmp_path / "model").write_text("1")
    load = functools.partial(Scripted, model)
    workers = ProcessBackend(workers=2, prepare=prepare, load=load, metrics=Metrics())
    with (
        contextlib.closing(workers),
        Server(workers, rpcs=RPCS) as server,
        SearchClient(server.address) as client,
    ):
        texts = [" " * n + "痛" for n in range(200)]
        pairs = list(zip(client.search_stream(texts), client.annotate_stream(texts), strict=True))
    assert [(found.offsets, other.model) for found, other in pairs] == [
        ((n,), "scripted") for n in range(200)
    ]


def test_a_server_offers_only_its_own_operations(extractor):
    with (
        Server(Loaded(extractor)) as server,
        SearchClient(server.address) as client,
        pytest.raises(mner.ServerError, match=grpc.StatusCode.UNIMPLEMENTED.name),
    ):
        client.search("痛")
