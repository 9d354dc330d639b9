"""Options that several commands share."""

from typing import Annotated

import typer

Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The encoding of input files, such as gb18030.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
