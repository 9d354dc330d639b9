"""Options that several commands share."""

import enum
from pathlib import Path
from typing import Annotated

import typer


class DeviceName(enum.StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


Device = Annotated[
    DeviceName, typer.Option(case_sensitive=False, help="auto takes a GPU if it can use one.")
]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The encoding of input files, such as gb18030.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
TermsFile = Annotated[
    Path | None,
    typer.Option(
        "--terms", metavar="FILE", help="Link entities to this table of code, name and synonyms."
    ),
]
CuesFile = Annotated[
    Path | None,
    typer.Option("--cues", metavar="FILE", help="Your own cues and headings, added to mner's."),
]
