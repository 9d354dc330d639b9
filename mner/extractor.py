"""Records in, results out, in this process. The command line and the server both call this."""

import logging
import os
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from mner.batching import in_batches
from mner.errors import MnerError
from mner.layers.crf import ScoredSpan
from mner.models.catalogue import DEFAULT_MODEL, fingerprint, locate
from mner.models.storage import load_model
from mner.models.tagger import Tagger
from mner.ops.devices import choose_device
from mner.records import Entity, ErrorCode, ModelInfo, Options, Record, Result
from mner.requests import Request, requests_of
from mner.text.offsets import recount

_log = logging.getLogger(__name__)

# More would only show float32 rounding, which varies with the CPU and the batch.
_SCORE_DIGITS = 4


class Extractor:
    """Finds entities with models loaded into this process. Make one with `load`."""

    def __init__(self, models: Sequence[tuple[ModelInfo, Tagger]]) -> None:
        self._infos = [info for info, _ in models]
        self._taggers = {info.name: tagger for info, tagger in models}
        if len(self._taggers) < len(models):
            raise MnerError("two models have the same name; a model is named after its folder")

    @classmethod
    def load(
        cls,
        name_or_dir: str | os.PathLike[str] | None = None,
        *others: str | os.PathLike[str],
        device: str = "auto",
        terms: str | os.PathLike[str] | None = None,
        cues: str | os.PathLike[str] | None = None,
        encoding: str = "utf-8",
    ) -> Self:
        """Loads bundled models by name or saved ones by folder. The first is the default.

        `device` is `cpu`, `cuda`, or `auto` for a GPU if there is one that mner can use.
        """
        models = []
        for folder in map(locate, [name_or_dir or DEFAULT_MODEL, *others]):
            tagger = load_model(folder).to(choose_device(device))
            tagger.prepare_for_serving()
            models.append((ModelInfo(folder.name, tagger.labels, fingerprint(folder)), tagger))
        return cls(models)

    def list_models(self) -> list[ModelInfo]:
        return list(self._infos)

    def annotate(self, text_or_record: str | Record, options: Options | None = None) -> Result:
        """Raises `AnnotationError` where a stream would yield an error."""
        (result,) = self.annotate_stream([text_or_record], options)
        result.raise_for_error()
        return result

    def annotate_stream(
        self, records: Iterable[str | Record], options: Options | None = None
    ) -> Iterator[Result]:
        """One result for each record, in order. Reads a batch ahead, on the calling thread."""
        for batch in in_batches(requests_of(records, options), size=lambda request: request.cost):
            yield from self.answer_batch(batch)

    def answer_batch(self, requests: Sequence[Request]) -> list[Result]:
        """For the server, which forms its own batches. Not part of the public interface."""
        results: dict[int, Result] = {}
        by_model: defaultdict[str, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            name = request.options.model or self._infos[0].name
            if refusal := request.refusal():
                results[index] = refusal
            elif name not in self._taggers:
                message = f"no such model is loaded; choose from {', '.join(self._taggers)}"
                results[index] = request.failure(ErrorCode.UNKNOWN_MODEL, message)
            else:
                by_model[name].append(index)
        for name, indices in by_model.items():
            answers = self._run(name, [requests[index] for index in indices])
            results.update(zip(indices, answers, strict=True))
        return [results[index] for index in range(len(requests))]

    def _run(self, name: str, requests: Sequence[Request]) -> list[Result]:
        try:
            found = self._taggers[name].tag([request.record.text for request in requests])
        except Exception as error:
            if len(requests) > 1:  # one by one, so that only the record at fault is lost
                return [result for request in requests for result in self._run(name, [request])]
            # The type and the place, but not the exception's message, which may quote the record.
            message = f"the model failed with {type(error).__name__}"
            _log.error("%s\n%s", message, "".join(traceback.format_tb(error.__traceback__)))
            return [requests[0].failure(ErrorCode.INTERNAL, message)]
        version = next(info.version for info in self._infos if info.name == name)
        return [
            Result(request.record.id, name, _entities(request, spans), model_version=version)
            for request, spans in zip(requests, found, strict=True)
        ]


def _entities(request: Request, spans: Sequence[ScoredSpan]) -> tuple[Entity, ...]:
    text, options = request.record.text, request.options
    offsets = recount(text, (edge for span in spans for edge in span[:2]), options.offset_unit)
    entities = (
        Entity(offsets[start], offsets[end], text[start:end], label, round(score, _SCORE_DIGITS))
        for start, end, label, score in spans
    )
    return tuple(entity for entity in entities if entity.score >= options.min_score)
