"""Sets up TLS and checks bearer tokens."""

import hmac
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

import grpc
from grpc_health.v1 import health

from mner.credentials import Tls, authorization, read_pem
from mner.errors import MnerError
from mner_server.addresses import is_loopback
from mner_server.metrics import Metrics


class Security:
    """The server's certificates and token.

    It reads and checks the files at once, so that a bad one is reported before any model loads.

    Attributes:
        expiry: When the server's own certificate expires.
    """

    def __init__(self, tls: Tls | None = None, token: str | None = None) -> None:
        self.credentials: grpc.ServerCredentials | None = None
        self.expiry: datetime | None = None
        if tls:
            self.credentials, self.expiry = _load_credentials(tls)
        self._mutual = bool(tls and tls.ca)
        self._header = None if token is None else authorization(token)

    def check_exposure(self, host: str, insecure: bool) -> None:
        """Raises if listening on `host` would expose the records or the token to a network."""
        if is_loopback(host):
            return
        if self._header and not self.credentials:
            raise MnerError(f"on {host}, the token would travel unencrypted; add --tls-cert")
        if not insecure and not self._header and not self._mutual:
            risk = "" if self.credentials else "records would travel unencrypted and "
            remedy = "" if self.credentials else "--tls-cert with "
            raise MnerError(
                f"on {host}, {risk}anyone could connect; add {remedy}--token-file or "
                "--tls-client-ca, or --insecure if a proxy or the network protects the server"
            )

    def interceptors(self, metrics: Metrics) -> list[grpc.aio.ServerInterceptor]:
        return [_TokenCheck(self._header, metrics)] if self._header else []


def _load_credentials(tls: Tls) -> tuple[grpc.ServerCredentials, datetime | None]:
    from mner_server import certificates  # slow to import, and only TLS needs it

    ca, key, cert = read_pem(tls)
    if not key or not cert:
        raise MnerError("--tls-client-ca needs --tls-cert and --tls-key")
    expiry = certificates.check_chain(cert, str(tls.cert))
    if ca:
        certificates.check_authorities(ca, str(tls.ca))
    credentials = grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=ca is not None)
    return credentials, expiry


class _TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses a call without the token, before any message is read.

    Health checks need no token, because probes cannot send one.
    """

    def __init__(self, header: str, metrics: Metrics) -> None:
        self._token = header.partition(" ")[2].encode()
        self._metrics = metrics

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        header = dict(handler_call_details.invocation_metadata).get("authorization", "")
        scheme, _, token = str(header).partition(" ")
        is_known = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)
        if is_known or handler_call_details.method.startswith(f"/{health.SERVICE_NAME}/"):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(self._refuse)

    async def _refuse(self, _: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
        self._metrics.refusals.labels(grpc.StatusCode.UNAUTHENTICATED.name).inc()
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the bearer token is missing or wrong")
