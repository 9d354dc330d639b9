"""Records in, results out, in this process. The command line and the server both call this."""

import logging
import os
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from mner.batching import in_batches
from mner.clinical.codes import Terms
from mner.clinical.kinds import guess_kind
from mner.clinical.offsets import MisplacedEntityError, mentions_of, recounted
from mner.clinical.stages import Mention, Stages
from mner.clinical.vocabulary import Vocabulary
from mner.errors import MnerError
from mner.models.catalogue import (
    DEFAULT_MODEL,
    ENGLISH_MODEL,
    bundled_for,
    bundled_names,
    fingerprint,
    locate,
)
from mner.models.serving import load_tagger
from mner.records import Entity, ErrorCode, ModelInfo, Options, Record, Result
from mner.requests import Request, requests_of
from mner.settings import Settings
from mner.tagger import MENTIONS, Tagger

_log = logging.getLogger(__name__)

# More would only show float32 rounding, which varies with the CPU and the batch.
_SCORE_DIGITS = 4


class Extractor:
    """Finds entities with models loaded into this process. Make one with `load`."""

    def __init__(
        self, models: Sequence[tuple[ModelInfo, Tagger]], stages: Stages | None = None
    ) -> None:
        self._stages = stages or Stages()
        self._infos = {info.name: info for info, _ in models}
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
        """Loads bundled models by name or saved ones by folder; by default, every bundled one.

        The first answers the records that name no model, but the two bundled ones share theirs by
        language. `device` is `cpu`, `cuda`, or `auto` for a GPU if there is one that mner can use.
        `terms` is a table of codes, and `cues` a file of cues and headings that extends ours.
        """
        settings = Settings(
            models=(name_or_dir or DEFAULT_MODEL, *others) if name_or_dir or others else (),
            device=device,
            terms=None if terms is None else Path(terms),
            cues=None if cues is None else Path(cues),
            encoding=encoding,
        )
        if others and not name_or_dir:
            rest = [name for name in bundled_names() if name not in settings.models]
            settings = replace(settings, models=(*settings.models, *rest))
        return cls.from_settings(settings)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Loads an extractor for the commands and the server. Not part of the public interface."""
        stages = Stages(
            Vocabulary(settings.cues, settings.encoding) if settings.cues else None,
            Terms.load(settings.terms, settings.encoding) if settings.terms else None,
        )
        models = []
        for folder in map(
            locate, settings.models or dict.fromkeys([DEFAULT_MODEL, *bundled_names()])
        ):
            tagger = load_tagger(folder, settings.device)
            models.append(
                (ModelInfo(folder.name, tuple(tagger.kinds), fingerprint(folder)), tagger)
            )
        return cls(models, stages)

    @property
    def threads(self) -> int:
        """How many threads the models use for this thread. Not part of the public interface."""
        return max(tagger.threads for tagger in self._taggers.values())

    def use_threads(self, count: int) -> None:
        """Sets `threads` for the calling thread. Not part of the public interface."""
        for tagger in self._taggers.values():
            tagger.use_threads(count)

    def list_models(self) -> list[ModelInfo]:
        return list(self._infos.values())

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
            name, record = request.options.model, request.record
            if refusal := request.refusal():
                results[index] = refusal
            elif name and name not in self._taggers:
                message = f"no such model is loaded; choose from {', '.join(self._taggers)}"
                results[index] = request.failure(ErrorCode.UNKNOWN_MODEL, message)
            elif record.entities is not None:
                results[index] = self._answer_own_spans(request, record.entities)
            else:
                by_model[name or self._model_for(record.text)].append(index)
        for name, indices in by_model.items():
            answers = self._run(name, [requests[index] for index in indices])
            results.update(zip(indices, answers, strict=True))
        return [results[index] for index in range(len(requests))]

    def _model_for(self, text: str) -> str:
        first, bundled = next(iter(self._infos)), {DEFAULT_MODEL, ENGLISH_MODEL}
        return bundled_for(text) if first in bundled and bundled <= self._infos.keys() else first

    def _run(self, name: str, requests: Sequence[Request]) -> list[Result]:
        try:
            found = self._taggers[name].tag([request.record.text for request in requests])
        except Exception as error:
            if len(requests) > 1:  # one by one, so that only the record at fault is lost
                return [result for request in requests for result in self._run(name, [request])]
            return [_internal_failure(requests[0], "the model", error)]
        results = []
        for request, spans in zip(requests, found, strict=True):
            mentions = [
                (s.start, s.end, s.label, round(s.score, _SCORE_DIGITS)) for s in spans[MENTIONS]
            ]
            results.append(self._answer(request, mentions, name, self._infos[name].version))
        return results

    def _answer_own_spans(self, request: Request, entities: Sequence[Entity]) -> Result:
        try:
            mentions = mentions_of(request.record.text, entities, request.options.offset_unit)
        except MisplacedEntityError as error:
            return request.failure(ErrorCode.INVALID_RECORD, str(error))
        return self._answer(request, mentions)

    def _answer(
        self, request: Request, mentions: Sequence[Mention], model: str = "", version: str = ""
    ) -> Result:
        """Mentions below the minimum score are still context, so it changes no other's facts."""
        record, options = request.record, request.options
        try:
            if model:
                mentions = self._stages.trim(record.text, mentions)
            found = self._stages.entities(record.text, mentions, options)
        except Exception as error:
            return _internal_failure(request, "a stage", error)
        kept = [
            replace(entity, kind=guess_kind(entity.label))
            for entity in found
            if entity.score >= options.min_score
        ]
        entities = recounted(record.text, kept, options.offset_unit)
        return Result(
            record.id,
            model,
            entities,
            model_version=version,
            patient_id=record.patient_id,
            date=record.date,
            metadata=record.metadata,
        )


def _internal_failure(request: Request, culprit: str, error: Exception) -> Result:
    """The type and the place, but not the exception's message, which may quote the record."""
    message = f"{culprit} failed with {type(error).__name__}"
    _log.error("%s\n%s", message, "".join(traceback.format_tb(error.__traceback__)))
    return request.failure(ErrorCode.INTERNAL, message)
