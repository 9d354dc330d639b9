"""`mner tabulate` turns results into a table with a row for each patient."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mner.cli.options import Encoding

_EXIT_SOME_DAMAGED = 3


def tabulate(
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS...", help="The jsonl of mner extract.")
    ],
    variables: Annotated[
        Path, typer.Option(metavar="FILE", help="A TOML file with a table for each variable.")
    ],
    output: Annotated[Path, typer.Option(metavar="PATH", help="Ends in .csv, .parquet or .xlsx.")],
    encoding: Encoding = "utf-8",
) -> None:
    """Make a table with a row for each patient or record, and the evidence for each cell.

    RESULTS of - is standard input. Exits with 3 if some of its lines could not be read.
    """
    # These load the clinical word lists, which the other commands may not need.
    from mner.tabulation import run
    from mner.tabulation.output import Output
    from mner.tabulation.results import ResultFiles
    from mner.tabulation.variables import read_study

    study = read_study(variables, encoding)
    destination = Output(output)
    files = ResultFiles(results, encoding)
    records = run.tabulate(files, study, destination)
    evidence = destination.evidence_path
    place = "on its second sheet" if evidence == output else f"in {evidence}"
    print(f"Wrote {output} from {records:,} records, with the evidence {place}.", file=sys.stderr)
    if files.damaged_lines:
        raise typer.Exit(_EXIT_SOME_DAMAGED)
