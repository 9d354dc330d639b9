"""What a lane does, on its thread or in its process: load the models, and answer batches."""

import functools
import gc
import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import mner
from mner import wire
from mner.errors import MnerError
from mner.records import ErrorCode, Options, RecordError, Result
from mner_server.parsing import Parsed

if TYPE_CHECKING:
    from mner.extractor import Extractor

_log = logging.getLogger(__name__)

Load = Callable[[], "Extractor"]


class Answer(NamedTuple):
    """Serialised in the lane, to spare the event loop. Both kinds of response share the bytes."""

    response: bytes
    model: str
    error: RecordError | None

    @classmethod
    def of(cls, result: Result, max_bytes: int = wire.STOCK_RESPONSE_BYTES) -> "Answer":
        response = wire.encode_result(result).SerializeToString()
        if result.error or len(response) <= max_bytes:
            return cls(response, result.model, result.error)
        message = (
            f"the result takes {len(response):,} bytes and the caller accepts {max_bytes:,}; "
            "raise the channel's limit and say so in options.max_response_bytes"
        )
        return cls.of(Result(result.id, error=RecordError(ErrorCode.RESULT_TOO_LARGE, message)))


def load_extractor(*models: str, **settings: Any) -> "Extractor":
    """`Extractor.load`, which a process can pass to another without itself importing torch."""
    return _import_extractor().load(*models, **settings)


@functools.cache
def _import_extractor() -> type["Extractor"]:
    """Torch's objects live for ever. Searching them for garbage takes a third of its import's
    time, and later would stall every call for a tenth of a second.
    """
    gc.disable()
    try:
        return mner.Extractor
    finally:
        gc.freeze()
        gc.enable()


def load_and_try(load: Load) -> "Extractor":
    """A model that loads but cannot answer is broken too. The trial also warms it up."""
    try:
        extractor = load()
        for info in extractor.list_models():
            (trial,) = extractor.annotate_stream(["发热 fever"], Options(model=info.name))
            if trial.error:
                raise MnerError(f"{info.name} is damaged: {trial.error.message}")
    except MnerError:
        raise
    except Exception as error:  # whatever it is, a reload must survive it
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise MnerError(f"cannot load the models ({cause})") from error
    return extractor


def answer_batch(extractor: "Extractor", batch: Sequence[Parsed]) -> list[Answer]:
    try:
        results = extractor.answer_batch([each.request for each in batch])
        return [
            Answer.of(result, each.max_response_bytes)
            for result, each in zip(results, batch, strict=True)
        ]
    except Exception as error:
        if len(batch) > 1:  # one by one, so that only the record at fault is lost
            return [answer for each in batch for answer in answer_batch(extractor, [each])]
        message = f"the server failed with {type(error).__name__}"
        _log.error(message, exc_info=error, extra={"event": "record_failed"})
        return [Answer.of(batch[0].request.failure(ErrorCode.INTERNAL, message))]
