"""`mner extract`"""

import contextlib
import hashlib
import logging
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

import mner
from mner.cli import connection
from mner.cli.options import CuesFile, Device, DeviceName, Encoding, TermsFile
from mner.cli.progress import progress
from mner.errors import MnerError
from mner.export.formats import Format, open_writer
from mner.export.resumable import journal_of
from mner.export.writers import Writer
from mner.files import STANDARD_INPUT, codec_for
from mner.inputs.overlap import check_apart
from mner.inputs.paths import find_files, read_records
from mner.records import Options, Record, Result

_log = logging.getLogger(__name__)

EXIT_SOME_REFUSED = 3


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
            "--format",
            case_sensitive=False,
            metavar="FORMAT",
            help=f"One of {', '.join(Format)}. By default table on a terminal, else jsonl.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write here. The same command resumes a broken run."),
    ] = None,
    terms: TermsFile = None,
    cues: CuesFile = None,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, metavar="SCORE", help="Drop entities that score less.")
    ] = 0,
    own_entities: Annotated[
        bool, typer.Option("--own-entities", help="Take each JSON record's entities; run no model.")
    ] = False,
    no_sections: Annotated[bool, typer.Option("--no-sections", help="Skip sections.")] = False,
    no_assertion: Annotated[
        bool, typer.Option("--no-assertion", help="Skip negation, doubt, person and time.")
    ] = False,
    no_attributes: Annotated[
        bool, typer.Option("--no-attributes", help="Skip doses, values and the like.")
    ] = False,
    no_codes: Annotated[bool, typer.Option("--no-codes", help="Skip the term table.")] = False,
    encoding: Encoding = "utf-8",
    device: Device = DeviceName.AUTO,
    tls: connection.UseTls = False,
    tls_ca: connection.TlsCa = None,
    tls_cert: connection.TlsCert = None,
    tls_key: connection.TlsKey = None,
    token_file: connection.TokenFile = None,
    reconnect_seconds: connection.ReconnectSeconds = 60,
) -> None:
    """Find the clinical facts in records. Exits with 3 if some records were refused."""
    codec_for(encoding)
    if server and (terms or cues or device != DeviceName.AUTO):
        raise MnerError(
            "--terms, --cues and --device belong to the server; give them to mner serve"
        )
    if not server and (tls or tls_ca or tls_cert or tls_key or token_file):
        raise MnerError("the TLS and token options need --server")
    output = None if output == STANDARD_INPUT else output
    output_format = output_format or _default_format(output)
    files = _input_files(inputs, output)
    check_apart([*files, *filter(None, [terms, cues])], output)
    options = Options(
        model=(server and model) or "",
        min_score=min_score,
        skip_sections=no_sections,
        skip_assertion=no_assertion,
        skip_attributes=no_attributes,
        skip_codes=no_codes,
    )
    with contextlib.ExitStack() as stack:
        annotator: mner.Client | mner.Extractor
        if server:
            client = connection.connect(
                server,
                tls=tls,
                tls_ca=tls_ca,
                tls_cert=tls_cert,
                tls_key=tls_key,
                token_file=token_file,
                reconnect_seconds=reconnect_seconds,
            )
            annotator = stack.enter_context(client)
        else:
            annotator = mner.Extractor.load(
                model, device=device, terms=terms, cues=cues, encoding=encoding
            )
        models = annotator.list_models()
        if options.model and options.model not in (names := [each.name for each in models]):
            raise MnerError(f"{server} has no model {model}; it has {', '.join(names)}")
        job = (mner.__version__, server, models, options, encoding, _digest(terms), _digest(cues))
        writer = stack.enter_context(open_writer(output_format, output, repr(job)))
        records = read_records(files, encoding, own_entities=own_entities)
        _write(records, lambda unanswered: annotator.annotate_stream(unanswered, options), writer)


def _default_format(output: Path | None) -> Format:
    if output and (named := output.suffix[1:].lower()) in (Format.CSV, Format.HTML):
        _log.warning("%s gets JSON Lines, unless you add --format %s", output, named)
    return Format.TABLE if not output and sys.stdout.isatty() else Format.JSONL


def _input_files(inputs: list[Path], output: Path | None) -> list[Path]:
    """An unfinished output is no input, even if it lies in a folder of them."""
    files = find_files(inputs)
    if output and journal_of(output).exists():
        unfinished = output.resolve()
        return [file for file in files if file in inputs or file.resolve() != unfinished]
    return files


def _digest(table: Path | None) -> object:
    """A pipe cannot be read again, so it counts as changed."""
    if table and table.is_file():
        return table.name, hashlib.sha256(table.read_bytes()).hexdigest()
    return table and uuid.uuid4()


def _write(
    records: Iterator[Record],
    annotate: Callable[[Iterator[Record]], Iterator[Result]],
    writer: Writer,
) -> None:
    # Results come in order, and the annotator's limit on reading ahead bounds this too.
    waiting: deque[Record] = deque()

    def remembered(unanswered: Iterator[Record]) -> Iterator[Record]:
        for record in unanswered:
            waiting.append(record)
            yield record

    example = ""
    with progress() as update:
        for result in annotate(remembered(writer.begin(records))):
            writer.write(waiting.popleft(), result)
            if result.error and not example:
                example = f", such as: {result.error.message}"
            update(writer.tally.records, f"{writer.tally.records:,} records")
        writer.finish()
    if not writer.tally.records:
        _log.warning("the input holds no records")
    if refused := writer.tally.refused:
        summary = f"{refused:,} of {writer.tally.records:,} records refused{example}"
        print(f"mner: {summary}", file=sys.stderr)
        raise typer.Exit(EXIT_SOME_REFUSED)
