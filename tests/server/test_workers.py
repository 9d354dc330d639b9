"""Several worker processes, and reloading."""

import itertools
import os
import signal

import pytest

import mner
from tests.server.running import wait_until
from tests.server.scripted import from_both_workers, scripted_server


@pytest.fixture
def server(model, request):
    with scripted_server(model, getattr(request, "param", "workers")) as server:
        yield server


@pytest.fixture
def client(server):
    with mner.Client(server.address, reconnect_seconds=0) as client:
        yield client


def test_one_stream_uses_every_worker_and_outlives_one(server, client, model):
    victim, survivor = from_both_workers(client, model)
    ids = []
    for result in client.annotate_stream([" " * 500] * 400):
        result.raise_for_error()
        ids.append(int(result.id))
        if len(ids) == 50:
            os.kill(victim, signal.SIGKILL)
    assert ids == list(range(400))
    workers = from_both_workers(client, model)
    assert survivor in workers
    assert victim not in workers
    assert server.sample("worker_deaths_total") == 1
    assert server.sample("records_total", model="scripted") == 404


def test_workers_share_the_cores_and_keep_their_share_after_a_reload(server, client):
    assert client.annotate("").entities[1].text == "2"
    server.reload()
    assert client.annotate("").entities[1].text == "2"


def test_a_record_that_crashes_workers_costs_only_itself(server, client):
    results = list(client.annotate_stream(["a", "b", "crash", "c"]))
    assert [each.error and each.error.code for each in results] == [None, None, "INTERNAL", None]


def test_a_server_that_can_start_no_worker_ends(server, client, model):
    workers = from_both_workers(client, model)
    model.write_text("damaged")
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    assert "no worker is left, and none can start" in repr(server.ended.exception(timeout=60))


@pytest.mark.parametrize("server", ["threads", "workers"], indirect=True)
def test_a_stream_runs_through_a_failed_reload_and_a_good_one(server, client, model):
    results = enumerate(client.annotate_stream(itertools.repeat(" " * 5000)))

    def versions_from_now():
        taken = list(itertools.islice(results, 100))
        assert all(str(number) == result.id for number, result in taken)
        return {result.model_version for _, result in taken[-20:]}

    assert versions_from_now() == {"old"}
    for spoil in (lambda: model.write_text("damaged"), model.unlink):
        spoil()
        with pytest.raises(mner.MnerError):
            server.reload()
        assert versions_from_now() == {"old"}
    model.write_text("new")
    server.reload()
    versions_from_now()  # those that the client had in hand
    assert versions_from_now() == {"new"}
    assert client.list_models()[0].version == "new"


def test_a_model_that_crashes_on_loading_takes_one_worker_for_a_while(
    server, client, model, monkeypatch, caplog
):
    monkeypatch.setattr("mner_server.workers._RETRY_SECONDS", 0.05)
    model.write_text("crash")
    with pytest.raises(mner.MnerError, match="died"):
        server.reload()
    wait_until(lambda: "cannot start a worker" in caplog.text)
    assert client.annotate("").model_version == "old"
    model.with_name("next").write_text("new")
    model.with_name("next").replace(model)
    assert len(from_both_workers(client, model)) == 2
    server.reload()
    assert list(from_both_workers(client, model).values()) == ["new", "new"]
