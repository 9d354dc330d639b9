"""Declares the flags with which a command reaches a server."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.options import list_given_flags
from mner.credentials import TOKEN_VARIABLE, Tls, find_token
from mner.errors import MnerError
from mner.settings import Settings

TlsKey = Annotated[Path | None, typer.Option(metavar="FILE", help="The key of --tls-cert.")]
TokenFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help=f"Holds the bearer token. Or set {TOKEN_VARIABLE}."),
]


@dataclass(frozen=True, kw_only=True)
class Connection:
    """How to reach a server. Without a `server`, the command works in its own process."""

    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Send the records to this server.")
    ] = None
    tls: Annotated[
        bool,
        typer.Option("--tls", help="Reach the server over TLS. Any --tls-* option implies it."),
    ] = False
    tls_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The PEM certificate that signed the server's."),
    ] = None
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own PEM certificate, for mutual TLS.")
    ] = None
    tls_key: TlsKey = None
    token_file: TokenFile = None
    reconnect_seconds: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a lost server.")
    ] = 60

    def __post_init__(self) -> None:
        if not self.server and (self._uses_tls or self.token_file):
            raise MnerError("the TLS and token options need --server")

    @property
    def _uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca or self.tls_cert or self.tls_key)

    @contextlib.contextmanager
    def open(self, settings: Settings) -> Iterator["mner.Client | mner.Extractor"]:
        """Yields a client of the server or, without one, an extractor with these settings."""
        if not self.server:
            yield mner.Extractor.from_settings(settings)
            return
        if flags := [f for f in list_given_flags(settings) if f not in ("--model", "--encoding")]:
            raise MnerError(
                f"the server has its own settings ({', '.join(flags)}); give them to mner serve"
            )
        with self.connect() as client:
            yield client

    def connect(self) -> "mner.Client":
        """Returns a client of the server, which must be set."""
        assert self.server
        tls = Tls(ca=self.tls_ca, cert=self.tls_cert, key=self.tls_key) if self._uses_tls else None
        return mner.Client(
            self.server,
            tls=tls,
            token=find_token(self.token_file),
            reconnect_seconds=self.reconnect_seconds,
        )
