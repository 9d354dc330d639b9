"""The settings of a channel to a server, and the parts of a call that both clients share."""

import ipaddress

import grpc

from mner import wire
from mner.credentials import Tls, authorization, read_pem
from mner.errors import AnnotationError, MnerError
from mner.operations import OptionsT, ResultT
from mner.records import Record
from mner.requests import Request

CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": wire.MAX_RESPONSE_BYTES,
    # Records must not go to a web proxy just because the environment names one.
    "grpc.enable_http_proxy": 0,
    # A machine that loses power closes no socket, so ping it during calls.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    "grpc.http2.max_pings_without_data": 0,
    # Notice within a second that the server is back, perhaps at a new address.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    # Otherwise a new client would inherit the failure of an older one's connection.
    "grpc.use_local_subchannel_pool": 1,
}


def channel_credentials(tls: Tls) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(*read_pem(tls))


def call_metadata(target: str, tls: Tls | None, token: str | None) -> tuple[tuple[str, str], ...]:
    """Returns the headers of every call. Refuses to send a token unencrypted over a network."""
    if token is None:
        return ()
    if not tls and not _is_loopback(target):
        raise MnerError(f"the token would travel to {target} unencrypted; use TLS")
    return (("authorization", authorization(token)),)


def encode_unary_request(
    rpc: wire.Rpc[OptionsT, ResultT], item: str | Record, options: OptionsT | None
) -> bytes:
    """Returns the message of a unary call. Raises `AnnotationError` if it is not valid."""
    request = Request.of(item, options, operation=rpc.operation)
    if (refusal := request.refusal()) and refusal.error:
        raise AnnotationError(refusal.error.code, refusal.error.message)
    return rpc.encode_request(request)


def _is_loopback(target: str) -> bool:
    """Decides by the spelling alone, because gRPC's own lookup of a name might differ from ours."""
    host = target.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
