"""Describes the operations that an extractor offers. Needs neither torch nor gRPC.

The clients, the server and the Ray shards take an `Operation`, and so work for any of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol

from typing_extensions import TypeVar

from mner.records import (
    DeidentifyMode,
    DeidentifyOptions,
    DeidentifyResult,
    OffsetUnit,
    Options,
    RecordError,
    Result,
)

if TYPE_CHECKING:
    from mner.extractor import Extractor
    from mner.requests import Request

MAX_CANDIDATES = 100


class OperationResult(Protocol):
    """The fields that the result of every operation has."""

    @property
    def id(self) -> str: ...

    @property
    def model(self) -> str: ...

    @property
    def error(self) -> RecordError | None: ...


# With these defaults, a plain `Request` or `Operation` in an annotation means that of `ANNOTATE`.
OptionsT = TypeVar("OptionsT", default=Options)
ResultT = TypeVar("ResultT", bound=OperationResult, default=Result)


@dataclass(frozen=True, kw_only=True)
class Operation(Generic[OptionsT, ResultT]):
    """One thing that an extractor does to records, with its own types of options and result.

    It is pickled for other processes, so its functions must be at the top level of a module.

    Attributes:
        name: The name of the method that does this to one record.
        default_options: The options of a caller who gives none.
        check_options: Says what is wrong with the options, or returns `None`.
        answer_batch: Returns one result for each request, in order. A bad request gets a failed
            result, such as its `refusal()`, and does not affect the others.
        make_failure: Makes the result of a record that failed, from its id and its error.
    """

    name: str
    default_options: OptionsT
    check_options: Callable[[OptionsT], str | None]
    answer_batch: Callable[["Extractor", Sequence["Request[OptionsT, ResultT]"]], list[ResultT]]
    make_failure: Callable[[str, RecordError], ResultT]


def _check_annotate_options(options: Options) -> str | None:
    if not 0 <= options.min_score <= 1:
        return f"min_score must be from 0 to 1, not {options.min_score}"
    if not isinstance(options.candidates, int) or not 0 <= options.candidates <= MAX_CANDIDATES:
        return f"candidates must be a whole number from 0 to {MAX_CANDIDATES}"
    if options.offset_unit not in list(OffsetUnit):
        return f"offset_unit must be one of {', '.join(OffsetUnit)}"
    return None if options.deidentify is None else _check_deidentify_options(options.deidentify)


def _annotate_batch(extractor: "Extractor", requests: Sequence["Request"]) -> list[Result]:
    return extractor.answer_batch(requests)


def _make_annotate_failure(record_id: str, error: RecordError) -> Result:
    return Result(id=record_id, error=error)


ANNOTATE = Operation(
    name="annotate",
    default_options=Options(),
    check_options=_check_annotate_options,
    answer_batch=_annotate_batch,
    make_failure=_make_annotate_failure,
)


def _check_deidentify_options(options: DeidentifyOptions) -> str | None:
    if not isinstance(options, DeidentifyOptions):
        return f"expected an mner.DeidentifyOptions, not {type(options).__name__}"
    if options.mode not in list(DeidentifyMode):
        return f"mode must be one of {', '.join(DeidentifyMode)}"
    if options.offset_unit not in list(OffsetUnit):
        return f"offset_unit must be one of {', '.join(OffsetUnit)}"
    for keys in (options.identifying_metadata, options.kept_metadata):
        if not isinstance(keys, list | tuple) or not all(isinstance(key, str) for key in keys):
            return "identifying_metadata and kept_metadata must be lists of strings"
    return None


def _deidentify_batch(
    extractor: "Extractor", requests: Sequence["Request[DeidentifyOptions, DeidentifyResult]"]
) -> list[DeidentifyResult]:
    return extractor.deidentify_batch(requests)


def _make_deidentify_failure(record_id: str, error: RecordError) -> DeidentifyResult:
    return DeidentifyResult(id=record_id, error=error)


DEIDENTIFY = Operation(
    name="deidentify",
    default_options=DeidentifyOptions(),
    check_options=_check_deidentify_options,
    answer_batch=_deidentify_batch,
    make_failure=_make_deidentify_failure,
)
