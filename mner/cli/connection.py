"""The options with which a command reaches a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import mner
from mner.credentials import TOKEN_VARIABLE, Tls, find_token

if TYPE_CHECKING:
    from mner.client.blocking import Client

UseTls = Annotated[
    bool, typer.Option("--tls", help="Reach the server over TLS. Any --tls-* option implies it.")
]
TlsCa = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The PEM certificate that signed the server's."),
]
TlsCert = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own PEM certificate, for mutual TLS.")
]
TlsKey = Annotated[Path | None, typer.Option(metavar="FILE", help="The key of --tls-cert.")]
TokenFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Holds the bearer token. Or set {TOKEN_VARIABLE}."),
]
ReconnectSeconds = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a lost server.")
]


def connect(
    server: str,
    *,
    tls: bool = False,
    tls_ca: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    token_file: Path | None = None,
    reconnect_seconds: float = 60,
) -> "Client":
    encrypted = tls or tls_ca or tls_cert or tls_key
    return mner.Client(
        server,
        tls=Tls(ca=tls_ca, cert=tls_cert, key=tls_key) if encrypted else None,
        token=find_token(token_file),
        reconnect_seconds=reconnect_seconds,
    )
