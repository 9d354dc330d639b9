"""The server's Prometheus metrics. No label's value comes from a caller."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from mner.records import ErrorCode, ModelInfo
from mner_server.addresses import find_free_addresses, format_address, port_taken_error

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_FRACTIONS = (0.1, 0.25, 0.5, 0.75, 0.9, 1)
_REFUSALS = ("RESOURCE_EXHAUSTED", "UNAUTHENTICATED", "UNAVAILABLE")


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.records = self._counter("records", "Records answered with a result.", "model")
        self.characters = self._counter("characters", "The text of those records.", "model")
        self.errors = self._counter("errors", "Records answered with an error.", "code")
        self.refusals = self._counter("refused_calls", "Calls that were not admitted.", "status")
        self.reloads = self._counter("reloads", "Reloads of the models.", "outcome")
        self.worker_deaths = self._counter("worker_deaths", "Workers that had to be replaced.")
        self.worker_hangs = self._counter("worker_hangs", "Workers and threads that hung.")
        self.latency = self._histogram("record_seconds", "From admission to answer.", _SECONDS)
        self.batch_fill = self._histogram("batch_fill", "The used part of a batch.", _FRACTIONS)
        self.queued = self._gauge("queued_characters", "Text waiting for a model.", "queue")
        self.streams = self._gauge("open_streams", "Streaming calls in progress.")
        # Start these at zero. Otherwise Prometheus would not see their first increase.
        for code in ErrorCode:
            self.errors.labels(code)
        for outcome in ("done", "failed"):
            self.reloads.labels(outcome)
        for status in _REFUSALS:
            self.refusals.labels(status)

    def add_models(self, models: Iterable[ModelInfo]) -> None:
        """Starts the models' counters at zero. Records with their own entities have no model."""
        for name in ("", *(info.name for info in models)):
            self.records.labels(name)
            self.characters.labels(name)

    def add_certificate(self, expiry: datetime) -> None:
        """Reports when the server's certificate expires."""
        meaning = "When the server's certificate expires."
        self._gauge("certificate_expiry_timestamp_seconds", meaning).set(expiry.timestamp())

    @contextlib.contextmanager
    def serve_http(self, host: str, port: int) -> Iterator[str]:
        """Serves the metrics during the block, and yields their address."""
        first_address = find_free_addresses(host, port)[0]
        try:
            server, _ = start_http_server(port, first_address, self.registry)
        except OSError:
            raise port_taken_error(host, port) from None
        with server:
            try:
                yield format_address(host, server.server_port)
            finally:
                server.shutdown()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"mner_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"mner_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(f"mner_{name}", meaning, buckets=buckets, registry=self.registry)
