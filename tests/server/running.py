"""A real server on loopback, on a thread of the test's process."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from mner import wire
from mner_server.metrics import Metrics
from mner_server.scheduling import Limits
from mner_server.security import Security
from mner_server.server import ServerConfig, serving
from mner_server.threads import ThreadBackend


class Loaded(ThreadBackend):
    """Skips the trial record, which would show among the batches that tests observe."""

    def __init__(self, extractor):
        super().__init__(lambda: extractor, metrics=Metrics())
        self._extractor = extractor
        self.models = extractor.list_models()


class Server:
    def __init__(
        self,
        backend,
        port=0,
        health_port=None,
        tls=None,
        token=None,
        metrics=None,
        rpcs=wire.RPCS,
        **limits,
    ):
        self.metrics = metrics or Metrics()
        config = ServerConfig(
            host="127.0.0.1",
            port=port,
            health_port=health_port,
            security=Security(tls, token),
            limits=Limits(**limits),
            rpcs=rpcs,
        )
        started = Future()
        self.stopping = threading.Event()

        async def serve():
            if not backend.models:
                await backend.load()
            async with serving(backend, config, self.metrics) as addresses:
                self.health_address = addresses.health
                started.set_result((addresses.service, asyncio.get_running_loop()))
                while not self.stopping.is_set():
                    await asyncio.sleep(0.01)

        self.ended = ThreadPoolExecutor(1).submit(asyncio.run, serve())
        wait([started, self.ended], timeout=120, return_when=FIRST_COMPLETED)
        self.address, self.loop = (started if started.done() else self.ended).result(timeout=0)
        self.port = int(self.address.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.ended.result(timeout=120)

    def sample(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"mner_{name}", labels)


@contextlib.contextmanager
def running(extractor, **settings):
    with Server(Loaded(extractor), **{"drain_seconds": 5} | settings) as server:
        try:
            yield server.address
        finally:
            extractor.running.set()


def is_serving(address):
    """Asks the standard health service."""
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        answers = {
            HealthStub(channel).Check(HealthCheckRequest(service=name), timeout=60).status
            for name in ("", wire.SERVICE_NAME)
        }
    return answers == {HealthCheckResponse.SERVING}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def settled(count):
    """Waits for the value at which `count()` stops rising."""
    deadline = time.monotonic() + 60
    while (before := count()) == 0 or time.sleep(0.5) or count() != before:
        assert time.monotonic() < deadline
    return before
