"""Declares the choices within a format, each with its flag."""

import enum
import re
from dataclasses import dataclass
from typing import Annotated

from mner.errors import MnerError
from mner.settings import Flag


class BundleType(enum.StrEnum):
    """The values of `--bundle`."""

    COLLECTION = "collection"
    TRANSACTION = "transaction"


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """What the system that loads the output needs. Each choice is for one format."""

    patient_system: Annotated[
        str | None,
        Flag(
            "--patient-system",
            metavar="URI",
            help="For fhir: name each patient by an identifier in this system, not as Patient/ID.",
        ),
    ] = None
    bundle: Annotated[
        BundleType, Flag("--bundle", help="For fhir: a server takes a transaction.")
    ] = BundleType.COLLECTION
    bigint: Annotated[
        bool, Flag("--bigint", help="For omop: your note_id column is a bigint, not an integer.")
    ] = False

    def __post_init__(self) -> None:
        system = self.patient_system
        if system is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:\S+", system):
            raise MnerError("--patient-system takes a URI, such as https://hospital.example/mrn")
