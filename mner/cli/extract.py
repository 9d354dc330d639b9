"""`mner extract`"""

import contextlib
import enum
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli.options import Device, DeviceName, Encoding
from mner.cli.progress import progress
from mner.errors import MnerError
from mner.export.json_lines import to_json_line
from mner.export.table import to_table
from mner.files import STANDARD_INPUT, codec_for
from mner.inputs.paths import find_files, read_records
from mner.records import Options, Result

EXIT_SOME_REFUSED = 3


class Format(enum.StrEnum):
    TABLE = "table"
    JSONL = "jsonl"


_RENDERERS = {Format.TABLE: to_table, Format.JSONL: to_json_line}


def extract(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Text files (a record each), JSON Lines or CSV with id and text, folders, or -.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|DIR", help="A bundled or saved model, or one of the server's."),
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Send the records to this server.")
    ] = None,
    output_format: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="By default table on a terminal, else jsonl."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="Write here instead of to standard output.")
    ] = None,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
) -> None:
    """Find the entities in records. Exits with 3 if some records were refused."""
    codec_for(encoding)
    files = find_files(inputs)
    output = None if output == STANDARD_INPUT else output
    if (
        output
        and output.exists()
        and any(file.exists() and output.samefile(file) for file in files)
    ):
        raise MnerError(f"{output} is also an input; choose another --output")
    on_terminal = not output and sys.stdout.isatty()
    render = _RENDERERS[output_format or (Format.TABLE if on_terminal else Format.JSONL)]
    records = read_records(files, encoding)
    if server and device != DeviceName.AUTO:
        raise MnerError("with --server, it is `mner serve --device` that chooses the device")
    if server:
        with mner.Client(server) as client:
            names = [info.name for info in client.list_models()]
            if model and model not in names:
                raise MnerError(f"{server} has no model {model}; it has {', '.join(names)}")
            _write(client.annotate_stream(records, Options(model=model or "")), render, output)
    else:
        _write(mner.Extractor.load(model, device=device).annotate_stream(records), render, output)


def _write(results: Iterable[Result], render: Callable[[Result], str], output: Path | None) -> None:
    answered = refused = 0
    first_cause = ""
    with _opened(output) as write, progress() as update:
        for answered, result in enumerate(results, start=1):
            write(render(result))
            if result.error:
                refused += 1
                first_cause = first_cause or result.error.message
            update(answered, f"{answered:,} records")
    if refused:
        print(
            f"mner: {refused:,} of {answered:,} records refused, first: {first_cause}",
            file=sys.stderr,
        )
        raise typer.Exit(EXIT_SOME_REFUSED)


@contextlib.contextmanager
def _opened(output: Path | None) -> Iterator[Callable[[str], object]]:
    """UTF-8 whatever the locale. A lone surrogate in an id is written as its JSON escape."""
    if output:
        with output.open("w", encoding="utf-8", errors="backslashreplace") as file:
            yield file.write
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    yield lambda text: sys.stdout.write(text)  # looked up late: the progress bar may replace it
