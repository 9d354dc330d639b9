"""A hung worker or thread is replaced, a busy one is not, and unwanted work stops."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

import mner
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from tests.server.running import is_serving, wait_until
from tests.server.scripted import from_both_workers, has, holding, scripted_server

HANG_SECONDS = 0.6

on_both_backends = pytest.mark.parametrize("server", ["threads", "workers"], indirect=True)
on_threads = pytest.mark.parametrize("server", ["threads"], indirect=True)


@pytest.fixture
def server(model, request):
    kind = getattr(request, "param", "workers")
    with scripted_server(model, kind, HANG_SECONDS, drain_seconds=0.1) as server:
        yield server


@pytest.fixture
def address(server):
    return server.address


def request(text, kind=pb.AnnotateRequest):
    return kind(record={"text": text})


def test_a_stopped_worker_is_replaced_and_its_records_are_answered(server, client, model, caplog):
    victim, survivor = from_both_workers(client, model)
    os.kill(victim, signal.SIGSTOP)
    results = list(client.annotate_stream([" " * 500] * 100))
    assert [(each.id, each.error) for each in results] == [(str(n), None) for n in range(100)]
    assert is_serving(server.address)
    assert from_both_workers(client, model).keys() & {victim, survivor} == {survivor}
    assert not psutil.pid_exists(victim)
    assert server.sample("worker_hangs_total") == server.sample("worker_deaths_total") == 1
    assert [each.event for each in caplog.records if each.levelname == "WARNING"] == ["worker_hung"]


def test_health_says_when_no_worker_can_answer_even_with_no_calls(server, client, model):
    with holding(model, "spin"):
        model.write_text("spin")  # so the replacements stay in their loading
        for pid in from_both_workers(client, model):
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: server.sample("worker_hangs_total") == 2)
        wait_until(lambda: not is_serving(server.address))
    wait_until(lambda: is_serving(server.address))
    assert client.annotate("").model_version == "spin"


def test_a_worker_that_hangs_in_a_reload_is_replaced(server, client, model):
    with holding(model, "block"):
        model.write_text("block once")
        with pytest.raises(mner.MnerError, match="no progress"):
            server.reload()
        assert len(from_both_workers(client, model)) == 2


@on_both_backends
@pytest.mark.parametrize("how", ["block", "spin"])
def test_a_batch_that_hangs_is_answered_by_another_lane(server, client, model, how):
    with holding(model, how):
        results = list(client.annotate_stream(["a", f"{how} once", "b"]))
    assert [each.error for each in results] == [None] * 3
    assert server.sample("worker_hangs_total") == 1


@on_both_backends
def test_a_record_that_always_hangs_costs_only_itself(server, client, model, caplog):
    with holding(model, "block"):
        results = list(client.annotate_stream(["a", "block", "b"]))
    assert [each.error and each.error.code for each in results] == [None, "INTERNAL", None]
    assert [each.event for each in caplog.records if each.levelname == "ERROR"] == ["record_failed"]


@on_both_backends
def test_a_long_record_gets_no_more_time_if_it_uses_no_cpu(server, client, model, caplog):
    with holding(model, "block"):
        client.annotate("block once".ljust(900_000))
    assert "no progress for 1 seconds" in caplog.text


@on_both_backends
def test_work_that_advances_or_is_long_is_no_hang(server, stub, model):
    with holding(model, "work"), holding(model, "spin"):
        calls = [stub.Annotate.future(request(text)) for text in ("work", "spin".ljust(900_000))]
        wait_until(lambda: has(model, "work.started") and has(model, "spin.started"))
        time.sleep(4 * HANG_SECONDS)
        assert is_serving(server.address)
    assert [call.code() for call in calls] == [grpc.StatusCode.OK] * 2
    assert server.sample("worker_hangs_total") == 0


def test_a_pause_of_the_whole_server_is_no_hang(server, client, model):
    workers = from_both_workers(client, model)

    def pause():
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(3 * HANG_SECONDS)
        for pid in workers:
            os.kill(pid, signal.SIGCONT)

    with ThreadPoolExecutor() as pool, holding(model, "work"):
        answer = pool.submit(client.annotate, "work")
        wait_until(lambda: has(model, "work.started"))
        server.loop.call_soon_threadsafe(pause)
        assert client.list_models()
    assert int(answer.result().entities[0].text) in workers
    assert server.sample("worker_hangs_total") == 0


@on_threads
def test_a_server_with_many_hung_threads_says_so_and_ends(server, stub, model, monkeypatch):
    monkeypatch.setattr("mner_server.threads._MAX_HUNG_THREADS", 1)
    with holding(model, "block"):
        call = stub.Annotate.future(request("block"))
        assert "2 threads are hung" in repr(server.ended.exception(timeout=60))
    assert call.code() != grpc.StatusCode.OK


def test_health_says_when_the_thread_for_short_records_stands_still(model):
    with (
        scripted_server(model, "threads", hang_seconds=3) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
        holding(model, "block"),
    ):
        call = ExtractionServiceStub(channel).Annotate.future(request("block once"))
        wait_until(lambda: not is_serving(server.address), seconds=20)
        assert call.code() == grpc.StatusCode.OK
        wait_until(lambda: is_serving(server.address))


@on_both_backends
def test_work_stops_when_its_call_expires_or_is_cancelled(server, stub, client, model):
    text = "work".ljust(900_000)
    with holding(model, "work"):
        assert stub.Annotate.future(request(text), timeout=2).code().name == "DEADLINE_EXCEEDED"
        wait_until(lambda: has(model, "work.ended"))
        for file in model.parent.glob("work.*"):
            file.unlink()
        stream = stub.AnnotateStream(iter([request(text, pb.AnnotateStreamRequest)]))
        wait_until(lambda: has(model, "work.started"))
        stream.cancel()
        wait_until(lambda: has(model, "work.ended"))
        assert client.annotate(" " * 900_000).entities, "the lane goes on to other work"
    assert server.sample("worker_hangs_total") == server.sample("worker_deaths_total") == 0


@on_threads
def test_a_batch_goes_on_for_the_callers_who_still_wait(server, stub, model):
    with holding(model, "work"):
        first = stub.Annotate.future(request("work"))
        wait_until(lambda: has(model, "work.started"))
        text = "work".ljust(1500)  # too long for the express lane, and too short for a backlog
        leaving, staying = (stub.Annotate.future(request(text)) for _ in range(2))
        wait_until(lambda: server.sample("queued_characters", queue="short") > 2 * len(text))
        first.cancel()
        wait_until(lambda: server.sample("queued_characters", queue="short") == 0)
        leaving.cancel()
        time.sleep(0.3)
    assert staying.code() == grpc.StatusCode.OK


@on_threads
def test_work_stops_at_the_end_of_the_drain(server, stub, model):
    with holding(model, "work"):
        call = stub.Annotate.future(request("work".ljust(900_000)))
        wait_until(lambda: has(model, "work.started"))
        server.stopping.set()
        wait_until(lambda: has(model, "work.ended"))
    assert call.code() == grpc.StatusCode.UNAVAILABLE
