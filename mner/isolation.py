"""Answers a batch of requests so that a bad record costs no other its result."""

import logging
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from mner.offset_units import MisplacedEntityError
from mner.operations import OptionsT, ResultT
from mner.records import ErrorCode
from mner.requests import Request

# The name under which operators filter these events.
_log = logging.getLogger("mner.extractor")


def answer_accepted(
    requests: Sequence[Request[OptionsT, ResultT]],
    refuse: Callable[[Request[OptionsT, ResultT]], ResultT | None],
    answer: Callable[[Sequence[Request[OptionsT, ResultT]]], list[ResultT]],
) -> list[ResultT]:
    """Answers the requests that are not refused, and returns all results in order."""
    refusals = list(map(refuse, requests))
    accepted = [each for each, refusal in zip(requests, refusals, strict=True) if not refusal]
    answers = iter(_answer_or_isolate(accepted, answer))
    return [refusal or next(answers) for refusal in refusals]


def _answer_or_isolate(
    requests: Sequence[Request[OptionsT, ResultT]],
    answer: Callable[[Sequence[Request[OptionsT, ResultT]]], list[ResultT]],
) -> list[ResultT]:
    """Answers a batch. If that fails, answers each record alone, so that only one is lost."""
    try:
        return answer(requests)
    except Exception as error:
        if len(requests) == 1:
            return [_failure(requests[0], error)]
    return [result for request in requests for result in _answer_or_isolate([request], answer)]


def _failure(request: Request[Any, ResultT], error: Exception) -> ResultT:
    """Reports an exception by its type and place. Its message may quote the record."""
    if isinstance(error, MisplacedEntityError):
        return request.failure(ErrorCode.INVALID_RECORD, str(error))
    message = f"the model or a stage failed with {type(error).__name__}"
    place = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s\n%s", message, place, extra={"event": "record_failed"})
    return request.failure(ErrorCode.INTERNAL, message)
