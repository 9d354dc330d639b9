"""A port is the server's own on every address of its host, or the server does not start."""

import asyncio
import contextlib
import socket

import pytest

import mner
from mner_server.metrics import Metrics
from mner_server.server import ServerConfig, serving
from mner_server.threads import ThreadBackend
from tests.server.scripted import Scripted


def listen(address, port=0):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family)


@pytest.fixture(params=["127.0.0.1", "::1"])
def loopback(request):
    try:
        listen(request.param).close()
    except OSError:
        pytest.skip(f"this machine lacks {request.param}")
    return request.param


@contextlib.asynccontextmanager
async def served(model, **ports):
    metrics = Metrics()
    backend = ThreadBackend(lambda: Scripted(model), metrics=metrics)
    await backend.load()
    config = ServerConfig(host="localhost", **{"port": 0} | ports)
    async with serving(backend, config, metrics) as addresses:
        yield addresses


@pytest.mark.parametrize("which", ["port", "health_port", "metrics_port"])
def test_a_port_that_is_taken_on_one_address_of_a_name_is_refused(model, loopback, which):
    async def start(port):
        async with served(model, **{which: port}):
            pass

    with listen(loopback) as other, pytest.raises(mner.MnerError, match="is the port taken"):
        asyncio.run(start(other.getsockname()[1]))


def test_a_name_is_served_on_all_its_addresses(model, loopback):
    async def list_models():
        async with served(model) as addresses:
            host = f"[{loopback}]" if ":" in loopback else loopback
            async with mner.AsyncClient(addresses.service.replace("localhost", host)) as client:
                return await client.list_models()

    assert asyncio.run(list_models())[0].name == "scripted"
