"""Options that several commands share."""

import enum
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
