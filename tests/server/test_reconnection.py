"""Both clients, when the server is lost."""

import contextlib
import itertools
import queue
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mner
from mner import ErrorCode, Record
from mner.client.channel import CHANNEL_OPTIONS
from mner.client.replay import ReplayBuffer
from mner.requests import Request
from mner.v1 import extraction_pb2 as pb
from mner.wire import ANNOTATE_RPC
from tests.server.relay import Relay


@pytest.fixture
def relay(address):
    with contextlib.closing(Relay(address)) as relay:
        yield relay


def test_each_result_comes_once_and_in_order_across_cuts(connect, relay, monkeypatch):
    monkeypatch.setattr("mner.client.replay.READ_AHEAD_CHARACTERS", 5000)
    texts = ["\ud800" if n % 17 == 0 else "的" * (n % 90) + "肺炎" for n in range(300)]
    seen = []
    for result in connect(relay.address).annotate_stream(iter(texts)):
        seen.append((result.id, None if result.error else result.entities[0].end))
        if len(seen) % 70 == 0:
            relay.cut()
    assert seen == [(str(n), len(text) if n % 17 else None) for n, text in enumerate(texts)]


@given(st.lists(st.sampled_from(["add", "send", "send", "answer", "rewind"]), max_size=60))
def test_the_replay_buffer_answers_each_record_once_in_any_order_of_events(events):
    buffer, on_the_wire, answered, added = ReplayBuffer(ANNOTATE_RPC), [], [], 0
    for event in events + ["send", "answer"] * len(events):
        if event == "add":
            buffer.add(Request.of("\ud800" if added % 3 == 0 else "咳嗽", None, added))
            added += 1
        elif event == "send" and buffer.ready_to_take(buffer.call_number).done():
            assert buffer.take(buffer.call_number - 1) is None, "an old call gets nothing"
            on_the_wire.append(buffer.take(buffer.call_number))
        elif event == "answer" and on_the_wire:
            request = pb.AnnotateStreamRequest.FromString(on_the_wire.pop(0))
            response = pb.AnnotateStreamResponse(id=request.record.id)
            answered.append(buffer.acknowledge(response).id)
        elif event == "rewind":
            buffer.rewind(broken=True)
            on_the_wire.clear()
    assert answered == [str(number) for number in range(added)]
    assert buffer.is_empty


def test_calls_wait_for_a_server_that_comes_back(connect, relay):
    client = connect(relay.address)
    client.list_models()
    for call in (client.annotate, lambda text: next(client.annotate_stream([text]))):
        relay.down = True
        relay.cut()
        threading.Timer(0.3, setattr, [relay, "down", False]).start()
        assert call("咳嗽").entities


def test_a_server_that_stays_away_is_given_up(connect, relay):
    client = connect(relay.address, reconnect_seconds=0.3)
    results = client.annotate_stream(itertools.repeat("咳嗽" + " " * 5000))
    next(results)
    relay.down = True
    relay.cut()
    for call in (lambda: list(results), lambda: client.annotate("咳嗽")):
        with pytest.raises(mner.ServerError, match=f"lost the server at {relay.address}.* 0.3 sec"):
            call()


def test_a_server_that_never_was_there_is_not_waited_for(connect):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistened.getsockname()[1]}"
        client = connect(address)
        for call in (client.annotate, lambda text: list(client.annotate_stream([text]))):
            with pytest.raises(mner.ServerError, match=f"^cannot reach .* {address};.*$"):
                call("咳嗽")


def test_a_port_that_never_speaks_is_not_waited_for(connect, monkeypatch):
    for module in ("blocking", "asynchronous"):
        monkeypatch.setattr(f"mner.client.{module}.PROBE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        client = connect(f"127.0.0.1:{mute.getsockname()[1]}")
        with pytest.raises(mner.ServerError, match="cannot reach"):
            client.annotate("咳嗽")


def test_a_peer_that_dies_in_silence_is_noticed(connect, relay, monkeypatch):
    for name in ("keepalive_time_ms", "keepalive_timeout_ms", "http2.ping_timeout_ms"):
        assert CHANNEL_OPTIONS[f"grpc.{name}"] <= 10_000
        monkeypatch.setitem(CHANNEL_OPTIONS, f"grpc.{name}", 400)
    source = queue.Queue()
    results = connect(relay.address).annotate_stream(iter(source.get, None))
    source.put("咳嗽")
    assert next(results).id == "0"
    relay.silence()
    source.put("头痛")
    source.put(None)
    assert [each.id for each in results] == ["1"]


def test_a_record_that_kills_the_server_costs_only_itself(connect, relay):
    relay.deadly = b"DEADLY"
    records = ["咳嗽", "头痛", Record("killer", "DEADLY"), "肺炎"]
    results = list(connect(relay.address).annotate_stream(records))
    assert [each.id for each in results] == ["0", "1", "killer", "3"]
    assert [len(each.entities) for each in results] == [1, 1, 0, 1]
    assert results[2].error.code == ErrorCode.INTERNAL
    assert relay.deaths <= 7
