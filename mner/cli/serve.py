"""`mner serve`"""

import asyncio
import sys
from typing import Annotated

import typer

import mner
from mner.cli.options import Device, DeviceName
from mner.errors import MnerError


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free port.")] = 50051,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME|DIR", help="May repeat. The first is the default."),
    ] = None,
    device: Device = DeviceName.AUTO,
    insecure: Annotated[
        bool,
        typer.Option("--insecure", help="Listen beyond loopback, unencrypted and open to anyone."),
    ] = False,
) -> None:
    """Serve models over gRPC until interrupted."""
    from mner_server.server import is_loopback, serve_until_signalled

    if not is_loopback(host) and not insecure:
        raise MnerError(
            f"on {host}, records would cross the network unencrypted and anyone could connect; "
            "add --insecure if a proxy or the network protects them"
        )
    extractor = mner.Extractor.load(*models or [], device=device)
    names = ", ".join(info.name for info in extractor.list_models())

    def announce(address: str) -> None:
        print(f"mner: serving {names} on {address}", file=sys.stderr, flush=True)

    asyncio.run(serve_until_signalled(extractor, host, port, announce))
