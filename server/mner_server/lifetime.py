"""The server's process from start to exit: it loads, serves, reloads on SIGHUP and stops."""

import asyncio
import contextlib
import functools
import logging
import signal

from mner.allocator import keep_freed_memory
from mner.errors import MnerError
from mner_server import logs
from mner_server.answers import Load
from mner_server.engine import Engine, Threads
from mner_server.metrics import Metrics
from mner_server.pool import Pool
from mner_server.server import Addresses, Settings, serving

_log = logging.getLogger(__name__)


def serve_until_signalled(load: Load, workers: int, settings: Settings, json_logs: bool) -> None:
    metrics = Metrics()
    with contextlib.ExitStack() as on_exit:
        engine: Engine = Threads(load)
        if workers > 1:
            pool = Pool(
                workers, functools.partial(_prepare_worker, workers, json_logs), load, metrics
            )
            engine = on_exit.enter_context(contextlib.closing(pool))
        try:
            asyncio.run(_serve(engine, settings, metrics))
        except* MnerError as group:
            cause: BaseException = group
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            raise cause from None


def _prepare_worker(workers: int, json_logs: bool) -> None:
    import torch  # only here, so that the server's own process stays small

    torch.set_num_threads(max(torch.get_num_threads() // workers, 1))
    keep_freed_memory()
    logs.configure(json_logs)


async def _serve(engine: Engine, settings: Settings, metrics: Metrics) -> None:
    stop, hangup = asyncio.Event(), asyncio.Event()
    for number, event in ((signal.SIGINT, stop), (signal.SIGTERM, stop), (signal.SIGHUP, hangup)):
        asyncio.get_running_loop().add_signal_handler(number, event.set)

    async def reload_on_hangups() -> None:
        while await hangup.wait():
            hangup.clear()
            await _reload(engine, metrics)

    await engine.load()
    async with serving(engine, settings, metrics) as addresses, asyncio.TaskGroup() as tasks:
        reloading = tasks.create_task(reload_on_hangups())
        _announce(engine, addresses)
        await stop.wait()
        _log.info("stopping", extra={"event": "stopping"})
        reloading.cancel()


async def _reload(engine: Engine, metrics: Metrics) -> None:
    try:
        await engine.load()
    except MnerError as error:
        metrics.reloads.labels("failed").inc()
        _log.error(f"cannot reload, and serving on: {error}", extra={"event": "reload_failed"})
    else:
        metrics.reloads.labels("done").inc()
        versions = _versions(engine)
        names = ", ".join(f"{name} ({version})" for name, version in versions.items())
        _log.info(f"reloaded {names}", extra={"event": "reloaded", "models": versions})


def _announce(engine: Engine, addresses: Addresses) -> None:
    for event, address in (("health", addresses.health), ("metrics", addresses.metrics)):
        if address:
            _log.info(f"{event} on {address}", extra={"event": event, "address": address})
    versions = _versions(engine)
    _log.info(
        f"serving {', '.join(versions)} on {addresses.service}",
        extra={"event": "serving", "address": addresses.service, "models": versions},
    )


def _versions(engine: Engine) -> dict[str, str]:
    return {info.name: info.version for info in engine.models}
