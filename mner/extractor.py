"""Turns records into results in this process. The commands, the server and Ray all call this."""

import os
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Self

from mner.batching import TOKEN_BUDGET, in_batches
from mner.cancellation import checkpoint
from mner.clinical.codes import Terms, load_terms
from mner.clinical.normalization import normalize
from mner.clinical.vocabulary import Vocabulary, standard_vocabulary
from mner.clinical.word_list import WordList
from mner.clinical.word_list.table import read_word_list
from mner.deidentification.key import Key
from mner.deidentification.new_record import NewRecord
from mner.deidentifier import Deidentifier, DeidentifyRequest
from mner.doc import Doc
from mner.errors import MnerError
from mner.isolation import answer_accepted
from mner.loading import load_named_tagger
from mner.models.catalogue import DEFAULT_MODEL, bundled_names, locate
from mner.offset_units import (
    entities_to_unit,
    spans_from_unit,
)
from mner.operations import DEIDENTIFY
from mner.pipeline import build_pipeline
from mner.records import (
    DeidentifyOptions,
    DeidentifyResult,
    ErrorCode,
    ModelInfo,
    Options,
    Record,
    Result,
)
from mner.requests import MAX_FIELD_CHARACTERS, Request, requests_of
from mner.settings import Settings
from mner.tagger import MENTIONS, Tagger
from mner.text.language import detect_language

_COST = attrgetter("cost")


class Extractor:
    """Finds clinical facts with models that run in this process. Make one with `load`."""

    def __init__(
        self,
        models: Sequence[tuple[ModelInfo, Tagger]],
        vocabulary: Vocabulary | None = None,
        terms: Terms | None = None,
        words: WordList | None = None,
        key: Key | None = None,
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
        self._has_terms = terms is not None
        self._deidentifier = Deidentifier(models, key)
        self._vocabulary = vocabulary or standard_vocabulary()
        self._tag, *self._stages = build_pipeline(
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
        systems: str | Sequence[str] = (),
        key_file: str | os.PathLike[str] | None = None,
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
            systems: The code system of each table in `terms`, by name or URI. `auto` leaves one as
                it is.
            key_file: Holds the secret key for surrogates and replaced ids.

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
            systems=(systems,) if isinstance(systems, str) else tuple(systems),
            key_file=None if key_file is None else Path(key_file),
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
        for batch in in_batches(requests_of(records, options), _COST, self.batch_characters):
            yield from self.answer_batch(batch)

    def deidentify(
        self, text_or_record: str | Record, options: DeidentifyOptions | None = None
    ) -> DeidentifyResult:
        """Returns one record without its identifiers. The bundled models find them.

        Raises:
            AnnotationError: Where `deidentify_stream` would yield a result with an error.
        """
        (result,) = self.deidentify_stream([text_or_record], options)
        result.raise_for_error()
        return result

    def deidentify_stream(
        self, records: Iterable[str | Record], options: DeidentifyOptions | None = None
    ) -> Iterator[DeidentifyResult]:
        """Yields each record without its identifiers, in order. It reads as `annotate_stream`."""
        requests = requests_of(records, options, DEIDENTIFY)
        for batch in in_batches(requests, _COST, self.batch_characters):
            yield from self.deidentify_batch(batch)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Loads the models and the files that the settings name. Internal."""
        vocabulary = Vocabulary(settings.cues, settings.encoding) if settings.cues else None
        terms = load_terms(settings)
        key = Key.read(settings.key_file) if settings.key_file else None
        folders = map(locate, settings.models or _with_bundled(()))
        models = [load_named_tagger(folder, settings.device) for folder in folders]
        kinds = {label: kind for _, tagger in models for label, kind in tagger.kinds.items()}
        kinds = vocabulary.override_kinds(kinds) if vocabulary else kinds
        encoding = settings.table_encoding or settings.encoding
        words = read_word_list(settings.words, encoding, kinds) if settings.words else None
        return cls(models, vocabulary, terms, words, key)

    @property
    def batch_characters(self) -> int:
        """How much text the models should get at once. Internal."""
        return max((each.batch_characters for each in self._taggers.values()), default=TOKEN_BUDGET)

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
        return answer_accepted(requests, self._refuse_annotation, self._annotate_all)

    def deidentify_batch(self, requests: Sequence[DeidentifyRequest]) -> list[DeidentifyResult]:
        """Does for de-identifying what `answer_batch` does for facts. Internal."""
        return self._deidentifier.answer_batch(requests)

    def _refuse_annotation(self, request: Request) -> Result | None:
        if refusal := request.refusal():
            return refusal
        if request.options.model and request.options.model not in self._taggers:
            message = f"no such model is loaded; choose from {', '.join(self._taggers)}"
            return request.failure(ErrorCode.UNKNOWN_MODEL, message)
        if request.options.as_field and (refusal := self._refuse_field(request)):
            return refusal
        return self._deidentifier.refuse_without_key(request, request.options.deidentify)

    def _refuse_field(self, request: Request) -> Result | None:
        if not self._has_terms:
            message = "no term table is loaded; give --terms to mner serve"
            return request.failure(ErrorCode.INVALID_OPTIONS, message)
        if len(request.record.text) > MAX_FIELD_CHARACTERS:
            limit = f"a field may have at most {MAX_FIELD_CHARACTERS:,} characters"
            return request.failure(
                ErrorCode.RECORD_TOO_LARGE, f"{limit}; use mner extract for notes"
            )
        return None

    def _annotate_all(self, requests: Sequence[Request]) -> list[Result]:
        jobs = [(each.record, how) for each in requests if (how := each.options.deidentify)]
        deidentified = iter(self._deidentifier.deidentify(jobs) if jobs else ())
        new_records = [next(deidentified) if each.options.deidentify else None for each in requests]
        docs = list(map(self._make_doc, requests, new_records))
        self._tag([doc for doc, new in zip(docs, new_records, strict=True) if not new])
        for request, new, doc in zip(requests, new_records, docs, strict=True):
            if new and doc.model:
                self._tag_from_original(doc, request.record.text, new)
        for stage in self._stages:
            checkpoint()
            stage(docs)
        return list(map(self._make_result, requests, new_records, docs))

    def _tag_from_original(self, doc: Doc, original: str, new: NewRecord) -> None:
        """Gives a de-identified doc the spans of its original. Replacements mislead a model."""
        tagger = self._taggers[doc.model]
        _, has_read = self._deidentifier.model_for(new.language)
        for head, spans in (new.heads if tagger is has_read else tagger.tag([original])[0]).items():
            if head == MENTIONS:
                doc.set_mentions(new.move_all(spans), self._vocabulary.override_kinds(tagger.kinds))
            else:
                doc.layers[head] = doc.from_source(new.move_all(spans))

    def _make_doc(self, request: Request, new: NewRecord | None) -> Doc:
        original, options = request.record, request.options
        record = new.record if new else original
        text, offsets = normalize(record.text)
        doc = Doc(source=record.text, text=text, offsets=offsets, options=options, date=record.date)
        if original.entities is not None:
            spans = spans_from_unit(original.text, original.entities, options.offset_unit)
            kinds = {span.label: self._vocabulary.kind_of(span.label) for span in spans}
            doc.set_mentions(list(map(new.move, spans)) if new else spans, kinds)
        elif not options.as_field:
            doc.model = options.model or self._model_for(original.text)
        return doc

    def _model_for(self, text: str) -> str:
        if not self._models_by_language:
            return self._first_model
        return self._models_by_language.get(detect_language(text), self._first_model)

    def _make_result(self, request: Request, new: NewRecord | None, doc: Doc) -> Result:
        record = new.record if new else request.record
        return Result(
            id=record.id,
            model=doc.model,
            entities=entities_to_unit(record.text, doc.entities(), doc.options.offset_unit),
            model_version=self._infos[doc.model].version if doc.model else "",
            patient_id=record.patient_id,
            date=record.date,
            metadata=record.metadata,
            text=record.text if new else None,
        )


def _with_bundled(models: Sequence[str | os.PathLike[str]]) -> tuple[str | os.PathLike[str], ...]:
    """Returns the default model, then `models`, then the other bundled ones."""
    first = (DEFAULT_MODEL, *models)
    return (*first, *(name for name in bundled_names() if name not in first))
