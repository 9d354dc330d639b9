"""`mner serve` answers records over gRPC."""

import enum
import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.connection import TlsKey, TokenFile
from mner.cli.options import expand_flags
from mner.credentials import Tls, find_token
from mner.errors import MnerError
from mner.settings import Settings


class LogFormat(enum.StrEnum):
    """The values of `--log-format`."""

    TEXT = "text"
    JSON = "json"


@expand_flags
def serve(
    *,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 50051,
    settings: Settings,
    workers: Annotated[
        int, typer.Option(min=1, help="Processes that run the models. They share out the cores.")
    ] = 1,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve TLS with this PEM certificate chain.")
    ] = None,
    tls_key: TlsKey = None,
    tls_client_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Admit only clients whose certificate this one signed."),
    ] = None,
    token_file: TokenFile = None,
    health_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Also answer gRPC health checks here, without TLS."),
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve Prometheus metrics here, over HTTP.")
    ] = None,
    log_format: Annotated[
        LogFormat, typer.Option(case_sensitive=False, help="Of the log on standard error.")
    ] = LogFormat.TEXT,
    insecure: Annotated[
        bool,
        typer.Option("--insecure", help="Listen beyond loopback though anyone could connect."),
    ] = False,
    hang_seconds: Annotated[
        float,
        typer.Option(min=0.1, max=86_400, help="Replace a worker that stands still for this long."),
    ] = 20,
) -> None:
    """Serve models over gRPC until interrupted. SIGHUP reloads them."""
    from mner_server import logs
    from mner_server.lifetime import exit_if_threads_linger, serve_until_signalled
    from mner_server.scheduling import Limits
    from mner_server.security import Security
    from mner_server.server import ServerConfig

    json_logs = log_format == LogFormat.JSON
    logs.configure(json_logs)
    # An empty --model, as from an unset variable, counts as not given.
    settings = replace(settings, models=tuple(filter(None, settings.models)))
    try:
        tls = Tls(ca=tls_client_ca, cert=tls_cert, key=tls_key)
        security = Security(None if tls == Tls() else tls, find_token(token_file))
        security.check_exposure(host, insecure)
        config = ServerConfig(
            host=host,
            port=port,
            health_port=health_port,
            metrics_port=metrics_port,
            security=security,
            limits=Limits(hang_seconds=hang_seconds),
        )
        serve_until_signalled(settings, config, workers=workers, json_logs=json_logs)
    except MnerError as error:  # logged here, so that the last line is also in the log's format
        logging.error(error, extra={"event": "failed"})
        exit_if_threads_linger(1)
        raise typer.Exit(1) from None
    exit_if_threads_linger(0)
