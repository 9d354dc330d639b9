"""Who goes first, who is refused, and what a stop leaves answered."""

import asyncio
import itertools
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import mner
from mner import Record
from mner.batching import TOKEN_BUDGET
from mner.v1 import extraction_pb2 as pb
from mner.wire import ANNOTATE_RPC
from mner_server.backend import run_batch
from mner_server.messages import parse_request
from mner_server.metrics import Metrics
from mner_server.scheduling import LONG_CHARACTERS, Limits, Scheduler
from tests.server.running import Loaded, Server, settled, wait_until


def request(record_id, length, kind=pb.AnnotateStreamRequest):
    return kind(record={"id": str(record_id), "text": " " * length})


def parsed(record_id, length):
    return parse_request(ANNOTATE_RPC, request(record_id, length).SerializeToString())


@pytest.fixture
def held(extractor, request):
    """A server whose model waits inside its first batch."""
    extractor.running.clear()
    with Server(Loaded(extractor), **getattr(request, "param", {})) as server:
        yield server
        extractor.running.set()


@pytest.fixture
def address(held):
    return held.address


@pytest.fixture
def busy(stub, extractor):
    call = stub.Annotate.future(request("first", 0, pb.AnnotateRequest))
    wait_until(lambda: extractor.batches)
    return call


def waiting(server, queue="short"):
    return server.sample("queued_characters", queue=queue)


def test_batches_fill_to_the_budget_and_calls_take_turns(extractor):
    class Answering:
        async def run_batch(self, batch):
            return run_batch(extractor, batch)

    async def answer_all():
        scheduler, a, b = Scheduler(limits=Limits(), workers=1, metrics=Metrics()), {}, {}
        jobs = [scheduler.submit(parsed(f"a{n}", TOKEN_BUDGET // 4), a) for n in range(7)]
        jobs += [scheduler.submit(parsed(f"b{n}", TOKEN_BUDGET // 2), b) for n in range(2)]
        scheduler.withdraw(jobs.pop(4))
        lane = asyncio.create_task(scheduler.run_lane(Answering()))
        await asyncio.gather(*(job.response for job in jobs))
        lane.cancel()

    asyncio.run(answer_all())
    assert extractor.batches == [["a0", "b0", "a1"], ["b1", "a2", "a3"], ["a5", "a6"]]


def test_a_small_request_goes_before_the_backlog_of_bulk_streams(held, stub, extractor):
    streams = [
        stub.AnnotateStream(request(number, 1000) for number in itertools.count()) for _ in range(8)
    ]
    backlog = settled(lambda: waiting(held))
    small = stub.Annotate.future(request("small", 10, pb.AnnotateRequest))
    wait_until(lambda: waiting(held) > backlog)
    extractor.running.set()
    small.result(timeout=60)
    for stream in streams:
        stream.cancel()
    assert backlog > 20 * TOKEN_BUDGET
    assert any("small" in batch for batch in extractor.batches[:6])


@pytest.mark.parametrize("held", [{"queued_characters": 2000}], indirect=True)
def test_long_records_hold_up_no_short_one_and_fill_only_their_own_queue(
    held, stub, client, extractor
):
    long = request("long", LONG_CHARACTERS, pb.AnnotateRequest)
    first = stub.Annotate.future(long)
    wait_until(lambda: extractor.batches)
    second = stub.Annotate.future(long)
    wait_until(lambda: waiting(held, "long"))
    holding, extractor.running = extractor.running, threading.Event()
    extractor.running.set()
    assert client.annotate("头痛").entities
    with pytest.raises(mner.ServerError, match=r"RESOURCE_EXHAUSTED.*queue is full"):
        client.annotate(long.record.text)
    assert not first.done()
    holding.set()
    assert first.result(timeout=60).id == second.result(timeout=60).id == "long"
    assert held.sample("refused_calls_total", status="RESOURCE_EXHAUSTED") == 1


def test_long_records_leave_one_of_several_workers_free():
    async def taken():
        scheduler, ids = Scheduler(limits=Limits(), workers=1, metrics=Metrics()), []

        class NeverAnswering:
            async def run_batch(self, batch):
                ids.append(batch[0].request.record.id)
                await asyncio.Future()

        lanes = [asyncio.create_task(scheduler.run_lane(NeverAnswering())) for _ in range(3)]
        for record_id, length in [*[("long", LONG_CHARACTERS)] * 4, ("short", 5)]:
            await asyncio.sleep(0)
            scheduler.submit(parsed(record_id, length), {})
        await asyncio.sleep(0)
        assert not any(lane.done() for lane in lanes)
        return list(ids)

    assert asyncio.run(taken()) == ["long", "long", "short"]


@pytest.mark.parametrize("held", [{"queued_characters": 6000}], indirect=True)
def test_a_stream_leaves_room_in_the_queue_for_unary_calls(held, stub, busy, extractor):
    stream = stub.AnnotateStream(request(number, 500) for number in range(40))
    backlog = settled(lambda: waiting(held))
    assert 3000 <= backlog < 3600
    unary = stub.Annotate.future(request("small", 10, pb.AnnotateRequest))
    wait_until(lambda: waiting(held) > backlog)
    extractor.running.set()
    assert unary.result(timeout=60).id == "small"
    assert [int(each.id) for each in stream] == list(range(40))


def test_any_long_field_counts_against_the_limits():
    data = pb.AnnotateRequest(options={"model": "x" * 1_000_000}).SerializeToString()
    assert parse_request(ANNOTATE_RPC, data).cost > LONG_CHARACTERS


@pytest.mark.parametrize("held", [{"streams": 1}], indirect=True)
def test_one_stream_too_many_is_refused(held, stub, client, extractor):
    assert stub.ListModels(pb.ListModelsRequest()).limits.max_streams == 1
    first = stub.AnnotateStream(iter([request("first", 0)]))
    wait_until(lambda: held.sample("open_streams") == 1)
    with pytest.raises(mner.ServerError, match=r"RESOURCE_EXHAUSTED.*limit of 1 streams"):
        list(client.annotate_stream(["咳嗽"]))
    extractor.running.set()
    assert len(list(first)) == len(list(client.annotate_stream(["咳嗽"]))) == 1


def test_cancelled_and_expired_work_never_reaches_the_model(held, stub, client, busy, extractor):
    stream = stub.AnnotateStream(request("cancelled", 100) for _ in range(5))
    wait_until(lambda: waiting(held) > 500)
    stream.cancel()
    with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
        stub.Annotate(request("expired", 100, pb.AnnotateRequest), timeout=0.3)
    wait_until(lambda: waiting(held) == 0)
    extractor.running.set()
    client.annotate(Record("last", ""))
    assert extractor.batches == [["first"], ["last"]]


def test_a_stop_answers_what_was_admitted_and_admits_nothing_more(
    held, channel, stub, busy, extractor
):
    source, silent = queue.Queue(), queue.Queue()
    stream, idle = (stub.AnnotateStream(iter(each.get, None)) for each in (source, silent))
    source.put(request("admitted", 0))
    wait_until(lambda: waiting(held) and held.sample("open_streams") == 2)

    held.stopping.set()
    assert idle.code() == grpc.StatusCode.UNAVAILABLE
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health_pb2.HealthCheckResponse.NOT_SERVING
    source.put(request("late", 0))
    assert stub.Annotate.future(pb.AnnotateRequest()).code() == grpc.StatusCode.UNAVAILABLE

    extractor.running.set()
    assert busy.result(timeout=60).id == "first"
    assert next(stream).id == "admitted"
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        next(stream)
    held.ended.result(timeout=60)
    assert extractor.batches == [["first"], ["admitted"]]
    source.put(None)
    silent.put(None)


@pytest.mark.parametrize("held", [{"drain_seconds": 0.1}], indirect=True)
def test_a_stop_does_not_wait_for_ever(held, busy):
    held.stopping.set()
    held.ended.result(timeout=30)
    assert busy.code() != grpc.StatusCode.OK


def test_a_stream_moves_on_to_the_next_server(connect, extractor, monkeypatch):
    monkeypatch.setattr("mner.client.replay.READ_AHEAD_CHARACTERS", 5000)

    def succeed(old):
        old.stopping.set()
        old.ended.result(timeout=60)
        return Server(Loaded(extractor), port=old.port)

    with Server(Loaded(extractor)) as old, ThreadPoolExecutor() as pool:
        results = connect(old.address).annotate_stream(["咳嗽"] * 500)
        first = next(results)
        new = pool.submit(succeed, old)
        wait_until(old.stopping.is_set)
        ids = [int(each.id) for each in (first, *results)]
        with new.result(timeout=60) as server:
            assert server.sample("records_total", model="dictionary") > 0
    assert ids == list(range(500))
