"""Where a server is, and how to open a channel to it."""

import ipaddress

import grpc

from mner import wire
from mner.credentials import Tls, authorization, read_pem
from mner.errors import MnerError

CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": wire.MAX_RESPONSE_BYTES,
    # Records must not leave for a web proxy just because the environment names one.
    "grpc.enable_http_proxy": 0,
    # A machine that loses power closes no socket, so ask it for signs of life during calls.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    # Notice within a second that the server is back, perhaps at a new address.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    # Or a new client would inherit the failure of an older one's connection.
    "grpc.use_local_subchannel_pool": 1,
}


def channel_credentials(tls: Tls) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(*read_pem(tls))


def call_metadata(target: str, tls: Tls | None, token: str | None) -> tuple[tuple[str, str], ...]:
    if token is None:
        return ()
    if not tls and not _is_loopback(target):
        raise MnerError(f"the token would travel to {target} unencrypted; use TLS")
    return (("authorization", authorization(token)),)


def _is_loopback(target: str) -> bool:
    """By its spelling: gRPC looks a name up for itself, and might get another answer than ours."""
    host = target.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
