"""Metrics and logs tell how the server does, and nothing of its records."""

import json
import logging

import pytest
from prometheus_client import generate_latest

import mner
from mner import Options, Record
from mner_server import logs
from tests.server.running import Loaded, Server
from tests.taggers import POISON

MARKER = "zq7marker"


@pytest.fixture
def server(extractor):
    with Server(Loaded(extractor)) as server:
        yield server


@pytest.fixture
def address(server):
    return server.address


def test_metrics_count_what_was_answered(server, client, extractor):
    list(client.annotate_stream(["咳嗽", "头痛3天", POISON]))
    list(client.annotate_stream(["咳嗽"], Options(model="absent")))
    assert server.sample("records_total", model="dictionary") == 2
    assert server.sample("characters_total", model="dictionary") == 6
    for code, count in {"INTERNAL": 1, "UNKNOWN_MODEL": 1, "INVALID_RECORD": 0}.items():
        assert server.sample("errors_total", code=code) == count
    assert server.sample("record_seconds_count") == 4
    assert server.sample("batch_fill_count") == len(extractor.batches)
    assert server.sample("queued_characters", queue="short") == 0


def test_every_counter_starts_at_zero_with_each_label_that_it_can_have(server):
    counters = [each for each in server.metrics.registry.collect() if each.type == "counter"]
    for counter in counters:
        assert {each.value for each in counter.samples if each.name.endswith("_total")} == {0}
    for model in ("dictionary", ""):
        assert server.sample("records_total", model=model) == 0
        assert server.sample("characters_total", model=model) == 0
    for status in ("RESOURCE_EXHAUSTED", "UNAUTHENTICATED", "UNAVAILABLE"):
        assert server.sample("refused_calls_total", status=status) == 0


def test_a_record_with_its_own_entities_adds_no_new_series(server, client):
    def series():
        return {line.rpartition(b" ")[0] for line in generate_latest(registry).splitlines()}

    registry = server.metrics.registry
    before = series()
    client.annotate(Record("own", "咳嗽", entities=[]))
    assert series() == before


@pytest.mark.parametrize("as_json", [False, True])
def test_a_marker_in_records_is_in_no_log_metric_or_error(
    server, client, channel, extractor, capfd, monkeypatch, as_json
):
    def fragile(requests, answer=extractor.answer_batch):
        for each in requests:
            if "fragile" in each.record.text:
                raise KeyError(each.record.text)
        return answer(requests)

    monkeypatch.setattr(extractor, "answer_batch", fragile)
    monkeypatch.setattr(logging.root, "handlers", [])
    logs.configure(as_json)
    tails = ["咳嗽", POISON, "fragile", "\ud800", " " * 1_000_000, "头痛"]
    records = [Record(MARKER, f"{MARKER} {tail}", MARKER) for tail in tails]
    results = [
        *client.annotate_stream(records),
        *client.annotate_stream([""], Options(model=MARKER)),
    ]
    assert [bool(each.error) for each in results] == [0, 1, 1, 1, 1, 0, 1]
    errors = [each.error for each in results]
    for record in records[1:-1]:
        with pytest.raises(mner.AnnotationError) as raised:
            client.annotate(record)
        errors.append(raised.value)
    for method in ("Annotate", "ListModels", MARKER):
        call = channel.unary_unary(f"/mner.v1.ExtractionService/{method}")
        errors.append(call.future(b"\xff" + MARKER.encode()).details())

    log = capfd.readouterr().err
    assert "ValueError" in log
    assert "KeyError" in log
    assert MARKER not in f"{log} {errors} {generate_latest(server.metrics.registry)}"
    if as_json:
        lines = list(map(json.loads, log.splitlines()))
        assert {line["level"] for line in lines} == {"error"}
        failures = [line for line in lines if line.get("event") == "record_failed"]
        assert len(failures) == 4, "two records, each in a stream and alone"
        assert all("\n" not in each["message"] and "File" in each["traceback"] for each in failures)
