"""Declares each setting with which an extractor is loaded, together with its flag.

To add a setting, add a field with a `Flag` to `Settings`, use it in `Extractor.from_settings`,
and give the public `Extractor.load` its keyword.
It then reaches `extract`, `batch`, `serve`, Ray's workers and the key for resuming.
"""

import enum
import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Self


@dataclass(frozen=True)
class Flag:
    """How a setting is given on the command line.

    Attributes:
        parse_as: The type that the command line reads, if it is not the field's. Use a list for a
            flag that may repeat; the field gets a tuple.
    """

    name: str
    help: str
    metavar: str | None = None
    parse_as: object = None


class DeviceName(enum.StrEnum):
    """The values of `--device`."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


# The training commands take these two flags as well.
DEVICE_FLAG = Flag("--device", help="auto takes a GPU if it can use one.", parse_as=DeviceName)
ENCODING_FLAG = Flag(
    "--encoding", metavar="NAME", help="The encoding of input files, such as gb18030."
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that `Extractor.load` takes. It can be pickled, to load in another process.

    A `Path`, alone or in a tuple, is a file that the extractor reads. Commands never overwrite
    it, and do not resume after it has changed.
    """

    # With none, every bundled model is loaded.
    models: Annotated[
        tuple[str | os.PathLike[str], ...],
        Flag(
            "--model",
            metavar="NAME|DIR",
            help="A bundled or saved model. serve takes several, and the first is its default.",
            parse_as=list[str],
        ),
    ] = ()
    device: Annotated[str, DEVICE_FLAG] = DeviceName.AUTO.value
    terms: Annotated[
        tuple[Path, ...],
        Flag(
            "--terms",
            metavar="FILE",
            help="Link entities to this table of codes and names. May repeat.",
            parse_as=list[Path],
        ),
    ] = ()
    cues: Annotated[
        Path | None,
        Flag("--cues", metavar="FILE", help="Your own cues and headings, added to mner's."),
    ] = None
    words: Annotated[
        Path | None,
        Flag("--words", metavar="FILE", help="A table of names to add, and never to report."),
    ] = None
    encoding: Annotated[str, ENCODING_FLAG] = "utf-8"
    examples: Annotated[
        Path | None,
        Flag("--examples", metavar="FILE", help="A table of texts and their codes to learn from."),
    ] = None
    table_encoding: Annotated[
        str | None,
        Flag(
            "--table-encoding",
            metavar="NAME",
            help="The encoding of --terms, --examples and --words, if it is not --encoding.",
        ),
    ] = None
    key_file: Annotated[
        Path | None,
        Flag("--key-file", metavar="FILE", help="The secret key for surrogates and replaced ids."),
    ] = None
    systems: Annotated[
        tuple[str, ...],
        Flag(
            "--system",
            metavar="NAME|URI",
            help="The code system of a table, such as ICD-10. One for each --terms, or auto.",
            parse_as=list[str],
        ),
    ] = ()

    def list_files(self) -> list[Path]:
        """Lists the files that the settings name."""
        files: list[Path] = []
        self.map_files(files.append)
        return files

    def map_files(self, change: Callable[[Path], object]) -> Self:
        """Returns a copy in which each file is replaced by what `change` returns for it."""

        def visit(value: object) -> Any:
            if isinstance(value, tuple):
                return tuple(visit(each) for each in value)
            return change(value) if isinstance(value, Path) else value

        names = [field.name for field in fields(self) if field.name != "models"]
        return replace(self, **{name: visit(getattr(self, name)) for name in names})
