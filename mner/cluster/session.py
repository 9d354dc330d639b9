"""Starts or joins Ray so that it talks only to its own processes."""

import contextlib
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

from mner.errors import MnerError

# Ray reads these when it is imported.
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this works on Linux too. Without it Ray learns its own address by opening a
    # socket towards a public DNS server, and then listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working folder, which may hold records.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_CONNECT_SECONDS = 10


@contextlib.contextmanager
def local_ray(workers: int | None = None, *, may_spill: bool = True) -> Iterator[None]:
    """Starts a Ray on this machine's loopback, and stops it at the end.

    If `may_spill`, it writes the shards that do not fit in memory to a private folder.
    """
    # Its own token keeps the machine's other users out of this Ray.
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()
    os.environ.update(_SETTINGS, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token)
    with (
        _without_dashboard(),
        tempfile.TemporaryDirectory(prefix="mner-") as private_folder,
        _connect(
            "local",
            num_cpus=workers,
            include_dashboard=False,
            resources={"TPU": 0},  # a TPU would be looked up in a metadata service too
            object_spilling_directory=private_folder,
            _system_config={"automatic_object_spilling_enabled": may_spill},
        ),
    ):
        yield


@contextlib.contextmanager
def cluster_at(address: str) -> Iterator[None]:
    """Joins the cluster at HOST:PORT, or with `auto` the one that this machine is in."""
    if address != "auto":
        _check_reachable(address)
    os.environ.update(_SETTINGS)
    with _connect(address):
        yield


@contextlib.contextmanager
def _without_dashboard() -> Iterator[None]:
    """Keeps Ray from starting its dashboard's process. Raises `MnerError` if it cannot.

    That process asks three clouds' metadata services where it is, even with the dashboard and
    usage statistics off. No setting prevents that, so this replaces a private method.
    """
    import ray

    with contextlib.ExitStack() as patches:
        try:
            patches.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError):
            raise MnerError(
                f"cannot keep Ray {ray.__version__} off the network; "
                "install a version that mner supports with: pip install 'mner[ray]'"
            ) from None
        yield


def _check_reachable(address: str) -> None:
    """Fails quickly if nothing listens at the address. Ray would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise MnerError(f"--address takes the head node's HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise MnerError(f"cannot reach Ray at {address}: {error.strerror or error}") from None


@contextlib.contextmanager
def _connect(address: str, **settings: Any) -> Iterator[None]:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise MnerError(f"cannot use Ray at {address}: {cause}") from None
    try:
        yield
    finally:
        ray.shutdown()
