"""Turns records into results in this process. The commands, the server and Ray all call this."""

import logging
import os
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from mner.batching import in_batches
from mner.cancellation import checkpoint
from mner.clinical.codes import Terms, load_terms
from mner.clinical.normalization import normalize
from mner.clinical.vocabulary import Vocabulary, standard_vocabulary
from mner.clinical.word_list import WordList
from mner.clinical.word_list.table import read_word_list
from mner.doc import Doc
from mner.errors import MnerError
from mner.loading import load_tagger
from mner.models.catalogue import DEFAULT_MODEL, bundled_names, fingerprint, locate
from mner.offset_units import MisplacedEntityError, entities_to_unit, spans_from_unit
from mner.pipeline import build_pipeline
from mner.records import ErrorCode, ModelInfo, Options, Record, Result
from mner.requests import Request, requests_of
from mner.settings import Settings
from mner.tagger import Tagger
from mner.text.language import detect_language

_log = logging.getLogger(__name__)


class Extractor:
    """Finds clinical facts with models that run in this process. Make one with `load`."""

    def __init__(
        self,
        models: Sequence[tuple[ModelInfo, Tagger]],
        vocabulary: Vocabulary | None = None,
        terms: Terms | None = None,
        words: WordList | None = None,
    ) -> None:
        self._infos = {info.name: info for info, _ in models}
        self._taggers = {info.name: tagger for info, tagger in models}
        if len(self._taggers) < len(models):
            raise MnerError("two models have the same name; a model is named after its folder")
        self._first_model = next(iter(self._taggers), "")
        bundled = [name for name in self._taggers if name in bundled_names()]
        shares_records = self._first_model in bundled and len(bundled) > 1
        self._models_by_language = (
            {self._taggers[name].language: name for name in bundled} if shares_records else {}
        )
        self._vocabulary = vocabulary or standard_vocabulary()
        self._stages = build_pipeline(
            self._taggers, self._vocabulary, terms, words or WordList({}, {}, {})
        )

    @classmethod
    def load(
        cls,
        name_or_dir: str | os.PathLike[str] | None = None,
        *others: str | os.PathLike[str],
        device: str = Settings.device,
        terms: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
        cues: str | os.PathLike[str] | None = None,
        words: str | os.PathLike[str] | None = None,
        encoding: str = Settings.encoding,
        examples: str | os.PathLike[str] | None = None,
        table_encoding: str | None = None,
    ) -> Self:
        """Loads bundled models by name and saved ones by folder, or else all the bundled ones.

        The first model answers the records that name none. If it is a bundled one, such a record
        goes to the loaded bundled model of its language.

        Args:
            name_or_dir: The first model.
            others: More models, which `Options.model` can name.
            device: `cpu`, `cuda`, or `auto` for a GPU if there is one that mner can use.
            terms: A table of codes to link entities to, or several.
            cues: A file of cues and headings that extends mner's own.
            words: A table of names to add, and of names never to report.
            encoding: The encoding of these files.
            examples: A table of texts with their codes, from which the linking learns.
            table_encoding: The encoding of `terms`, `examples` and `words`, if it is another.

        Raises:
            MnerError: If a model or a file cannot be used.
        """
        tables = [terms] if isinstance(terms, str | os.PathLike) else terms or []
        settings = Settings(
            models=(name_or_dir, *others) if name_or_dir else _with_bundled(others),
            device=device,
            terms=tuple(map(Path, tables)),
            cues=None if cues is None else Path(cues),
            words=None if words is None else Path(words),
            encoding=encoding,
            examples=None if examples is None else Path(examples),
            table_encoding=table_encoding,
        )
        return cls.from_settings(settings)

    def list_models(self) -> list[ModelInfo]:
        """Returns the loaded models, in the order in which they were named."""
        return list(self._infos.values())

    def annotate(self, text_or_record: str | Record, options: Options | None = None) -> Result:
        """Returns the facts in one record.

        Raises:
            AnnotationError: Where `annotate_stream` would yield a result with an error.
        """
        (result,) = self.annotate_stream([text_or_record], options)
        result.raise_for_error()
        return result

    def annotate_stream(
        self, records: Iterable[str | Record], options: Options | None = None
    ) -> Iterator[Result]:
        """Yields one result for each record, in order. It reads a batch ahead, on this thread."""
        for batch in in_batches(requests_of(records, options), size=lambda request: request.cost):
            yield from self.answer_batch(batch)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Loads the models and the files that the settings name. Internal."""
        vocabulary = Vocabulary(settings.cues, settings.encoding) if settings.cues else None
        terms = load_terms(settings)
        models = []
        for folder in map(locate, settings.models or _with_bundled(())):
            tagger = load_tagger(folder, settings.device)
            info = ModelInfo(
                name=folder.name, labels=tuple(tagger.kinds), version=fingerprint(folder)
            )
            models.append((info, tagger))
        kinds = {label: kind for _, tagger in models for label, kind in tagger.kinds.items()}
        kinds = vocabulary.override_kinds(kinds) if vocabulary else kinds
        encoding = settings.table_encoding or settings.encoding
        words = read_word_list(settings.words, encoding, kinds) if settings.words else None
        return cls(models, vocabulary, terms, words)

    @property
    def threads(self) -> int:
        """How many threads the models use when this thread calls them. Internal."""
        return max(tagger.threads for tagger in self._taggers.values())

    def use_threads(self, count: int) -> None:
        """Sets `threads` for the calling thread. Internal."""
        for tagger in self._taggers.values():
            tagger.use_threads(count)

    def answer_batch(self, requests: Sequence[Request]) -> list[Result]:
        """Returns one result for each request, in order. A bad one affects no other. Internal."""
        refusals = [self._refusal(request) for request in requests]
        accepted = [each for each, refusal in zip(requests, refusals, strict=True) if not refusal]
        answers = iter(self._answer(accepted))
        return [refusal or next(answers) for refusal in refusals]

    def _refusal(self, request: Request) -> Result | None:
        if refusal := request.refusal():
            return refusal
        if request.options.model and request.options.model not in self._taggers:
            message = f"no such model is loaded; choose from {', '.join(self._taggers)}"
            return request.failure(ErrorCode.UNKNOWN_MODEL, message)
        return None

    def _answer(self, requests: Sequence[Request]) -> list[Result]:
        """Runs the pipeline. If it fails, runs each record alone, so that only one is lost."""
        try:
            docs = [self._make_doc(request) for request in requests]
            for stage in self._stages:
                checkpoint()
                stage(docs)
        except Exception as error:
            if len(requests) == 1:
                return [_failure(requests[0], error)]
            return [result for request in requests for result in self._answer([request])]
        return [self._result(each.record, doc) for each, doc in zip(requests, docs, strict=True)]

    def _make_doc(self, request: Request) -> Doc:
        record, options = request.record, request.options
        text, offsets = normalize(record.text)
        doc = Doc(source=record.text, text=text, offsets=offsets, options=options, date=record.date)
        if record.entities is not None:
            spans = spans_from_unit(record.text, record.entities, options.offset_unit)
            kinds = {span.label: self._vocabulary.kind_of(span.label) for span in spans}
            doc.set_mentions(spans, kinds)
        elif not options.as_field:
            doc.model = options.model or self._model_for(record.text)
        return doc

    def _model_for(self, text: str) -> str:
        if not self._models_by_language:
            return self._first_model
        return self._models_by_language.get(detect_language(text), self._first_model)

    def _result(self, record: Record, doc: Doc) -> Result:
        return Result(
            id=record.id,
            model=doc.model,
            entities=entities_to_unit(record.text, doc.entities(), doc.options.offset_unit),
            model_version=self._infos[doc.model].version if doc.model else "",
            patient_id=record.patient_id,
            date=record.date,
            metadata=record.metadata,
        )


def _with_bundled(models: Sequence[str | os.PathLike[str]]) -> tuple[str | os.PathLike[str], ...]:
    """Returns the default model, then `models`, then the other bundled ones."""
    first = (DEFAULT_MODEL, *models)
    return (*first, *(name for name in bundled_names() if name not in first))


def _failure(request: Request, error: Exception) -> Result:
    """Reports an exception by its type and place. Its message may quote the record."""
    if isinstance(error, MisplacedEntityError):
        return request.failure(ErrorCode.INVALID_RECORD, str(error))
    message = f"the model or a stage failed with {type(error).__name__}"
    place = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s\n%s", message, place, extra={"event": "record_failed"})
    return request.failure(ErrorCode.INTERNAL, message)
