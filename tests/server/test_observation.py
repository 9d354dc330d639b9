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
        assert {json.loads(line)["level"] for line in log.splitlines()} == {"error"}
