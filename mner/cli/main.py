"""Builds the `mner` command from its subcommands."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

import mner
from mner.allocator import keep_freed_memory
from mner.cli import corpus
from mner.cli.batch import batch
from mner.cli.code import code
from mner.cli.deidentify import deidentify
from mner.cli.distill import distill
from mner.cli.evaluate import evaluate
from mner.cli.extract import extract
from mner.cli.info import info
from mner.cli.serve import serve
from mner.cli.tabulate import tabulate
from mner.cli.train import train
from mner.errors import MnerError

# Pretty tracebacks print local variables, and those hold record text.
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (extract, code, deidentify, tabulate, serve, batch, train, distill, evaluate, info):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mner {mner.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find diseases, symptoms, drugs and more in hospital records."""


def main() -> None:
    """Runs the command. A failure that the user can act on is printed as one line."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own logs repeat our errors at length
    keep_freed_memory()
    logging.basicConfig(format="mner: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels may be Chinese in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="mner")
    except MnerError as error:
        sys.exit(f"mner: {error}")
    except OSError as error:
        sys.exit(f"mner: {error.filename or 'cannot write'}: {error.strerror}")
