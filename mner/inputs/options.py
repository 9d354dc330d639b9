"""Declares the choices that say how records are read, together with their flags."""

from dataclasses import dataclass
from typing import Annotated

from mner.settings import Flag


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Where the records are in a table, a workbook or a database.

    A column that is not named is found by its usual heading, such as `id` or `text`.

    Attributes:
        lone_heading: Whether a single column of text is put under its heading, as several are.
        own_entities: Whether each record brings its entities.
    """

    id_column: Annotated[
        str, Flag("--id-column", metavar="NAME", help="The column of each record's id.")
    ] = ""
    patient_column: Annotated[
        str, Flag("--patient-column", metavar="NAME", help="The column of the patient's id.")
    ] = ""
    date_column: Annotated[
        str, Flag("--date-column", metavar="NAME", help="The column of the day it was written.")
    ] = ""
    text_columns: Annotated[
        tuple[str, ...],
        Flag(
            "--text-column",
            metavar="NAME",
            help="A column of text. Repeat it to join several, each under its heading.",
            parse_as=list[str],
        ),
    ] = ()
    metadata_columns: Annotated[
        tuple[str, ...],
        Flag(
            "--metadata-column",
            metavar="NAME",
            help="A column to pass on as metadata. It may be repeated.",
            parse_as=list[str],
        ),
    ] = ()
    other_columns: Annotated[
        bool, Flag("--other-columns", help="Pass every other column on as metadata.")
    ] = False
    sheet: Annotated[
        str, Flag("--sheet", metavar="NAME", help="Read only this sheet, by its name or number.")
    ] = ""
    query: Annotated[
        str, Flag("--query", metavar="SQL", help="Selects the records, if INPUT is a database URL.")
    ] = ""
    lone_heading: bool = True
    own_entities: bool = False
    # Whether a message may list a first row. With no header, that row is a record.
    may_list_headings: bool = True
