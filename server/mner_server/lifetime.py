"""Runs the server's process: loads the models, serves, reloads on SIGHUP, and stops."""

import asyncio
import contextlib
import functools
import logging
import os
import signal
import time

from mner.allocator import keep_freed_memory
from mner.errors import MnerError
from mner.settings import Settings
from mner_server import logs
from mner_server.backend import Backend, load_extractor
from mner_server.metrics import Metrics
from mner_server.server import Addresses, ServerConfig, serving
from mner_server.threads import ThreadBackend, list_model_threads
from mner_server.workers import ProcessBackend

_log = logging.getLogger(__name__)

# How long a stop waits for a cancelled call or thread to end.
_EXIT_SECONDS = 0.5


def serve_until_signalled(
    settings: Settings, config: ServerConfig, *, workers: int, json_logs: bool
) -> None:
    """Serves until SIGINT or SIGTERM. Raises `MnerError` if the server cannot start or continue."""
    load = functools.partial(load_extractor, settings)
    metrics, hang_seconds = Metrics(), config.limits.hang_seconds
    with contextlib.ExitStack() as on_exit:
        backend: Backend = ThreadBackend(load, metrics=metrics, hang_seconds=hang_seconds)
        if workers > 1:
            prepare = functools.partial(_prepare_worker, json_logs)
            pool = ProcessBackend(
                workers=workers,
                prepare=prepare,
                load=load,
                metrics=metrics,
                hang_seconds=hang_seconds,
            )
            backend = on_exit.enter_context(contextlib.closing(pool))
        try:
            asyncio.run(_serve(backend, config, metrics))
        except* MnerError as group:
            cause: BaseException = group
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise cause from None


def exit_if_threads_linger(status: int) -> None:
    """Ends the process if a model's thread is hung or still loading. Python would wait for it."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for thread in list_model_threads():
        thread.join(deadline - time.monotonic())
        if thread.is_alive():
            logging.shutdown()
            os._exit(status)


def _prepare_worker(json_logs: bool) -> None:
    keep_freed_memory()
    logs.configure(json_logs)


async def _serve(backend: Backend, config: ServerConfig, metrics: Metrics) -> None:
    stop, hangup = asyncio.Event(), asyncio.Event()
    for number, event in ((signal.SIGINT, stop), (signal.SIGTERM, stop), (signal.SIGHUP, hangup)):
        asyncio.get_running_loop().add_signal_handler(number, event.set)

    async def reload_on_hangups() -> None:
        while await hangup.wait():
            hangup.clear()
            await _reload(backend, metrics)

    if not await _load_unless_stopped(backend, stop):
        _log.info("stopping", extra={"event": "stopping"})
        return
    async with serving(backend, config, metrics) as addresses, asyncio.TaskGroup() as tasks:
        reloading = tasks.create_task(reload_on_hangups())
        _log_addresses(backend, addresses)
        await stop.wait()
        _log.info("stopping", extra={"event": "stopping"})
        reloading.cancel()
    # Let gRPC finish with the calls that it has cut off. Otherwise it logs a traceback for each.
    if calls := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(calls, timeout=_EXIT_SECONDS)


async def _load_unless_stopped(backend: Backend, stop: asyncio.Event) -> bool:
    """Loads the models, and returns true. Returns false as soon as `stop` is set."""
    async with asyncio.TaskGroup() as tasks:
        loading, stopping = tasks.create_task(backend.load()), tasks.create_task(stop.wait())
        await asyncio.wait([loading, stopping], return_when=asyncio.FIRST_COMPLETED)
        loading.cancel()
        stopping.cancel()
    return not stop.is_set()


async def _reload(backend: Backend, metrics: Metrics) -> None:
    try:
        await backend.load()
    except MnerError as error:
        metrics.reloads.labels("failed").inc()
        _log.error(
            f"cannot reload, so the old models keep serving: {error}",
            extra={"event": "reload_failed"},
        )
    else:
        metrics.reloads.labels("done").inc()
        metrics.add_models(backend.models)
        versions = _model_versions(backend)
        names = ", ".join(f"{name} ({version})" for name, version in versions.items())
        _log.info(f"reloaded {names}", extra={"event": "reloaded", "models": versions})


def _log_addresses(backend: Backend, addresses: Addresses) -> None:
    for event, address in (("health", addresses.health), ("metrics", addresses.metrics)):
        if address:
            _log.info(f"{event} on {address}", extra={"event": event, "address": address})
    versions = _model_versions(backend)
    _log.info(
        f"serving {', '.join(versions)} on {addresses.service}",
        extra={"event": "serving", "address": addresses.service, "models": versions},
    )


def _model_versions(backend: Backend) -> dict[str, str]:
    return {info.name: info.version for info in backend.models}
