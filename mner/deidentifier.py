"""Answers an extractor's requests to de-identify, with the bundled models."""

import threading
from collections.abc import Sequence
from typing import Any

from mner.deidentification.key import NO_KEY, Key, needs_key
from mner.deidentification.new_record import NewRecord
from mner.isolation import answer_accepted
from mner.loading import load_named_tagger
from mner.models.catalogue import DEFAULT_MODEL, ENGLISH_MODEL, fingerprint, locate
from mner.offset_units import identifiers_to_unit
from mner.operations import ResultT
from mner.records import DeidentifyOptions, DeidentifyResult, ErrorCode, ModelInfo, Record
from mner.requests import Request
from mner.settings import DeviceName
from mner.tagger import Tagger
from mner.text.language import Language

DeidentifyRequest = Request[DeidentifyOptions, DeidentifyResult]


class Deidentifier:
    """Uses the bundled models among those `loaded`, and loads another when it is first needed."""

    def __init__(self, loaded: Sequence[tuple[ModelInfo, Tagger]], key: Key | None) -> None:
        self._loaded = {info.name: (info, tagger) for info, tagger in loaded}
        self._key = key
        self._bundled: dict[str, tuple[ModelInfo, Tagger]] = {}
        self._lock = threading.Lock()

    def answer_batch(self, requests: Sequence[DeidentifyRequest]) -> list[DeidentifyResult]:
        """Returns one result for each request, in order. A bad one affects no other."""
        return answer_accepted(
            requests,
            lambda each: each.refusal() or self.refuse_without_key(each, each.options),
            self._answer_all,
        )

    def refuse_without_key(
        self, request: Request[Any, ResultT], options: DeidentifyOptions | None
    ) -> ResultT | None:
        """Returns an error if the options need a key and there is none."""
        if options and needs_key(options) and not self._key:
            return request.failure(ErrorCode.INVALID_OPTIONS, NO_KEY)
        return None

    def deidentify(self, jobs: Sequence[tuple[Record, DeidentifyOptions]]) -> list[NewRecord]:
        """Returns each record without its identifiers, on as many threads as the loaded models."""
        # Imported here, so that only those who de-identify wait for its word lists to load.
        from mner.deidentification.batch import deidentify_records

        def tagger_for(language: Language) -> Tagger:
            _, tagger = self.model_for(language)
            tagger.use_threads(max(each.threads for _, each in self._loaded.values()))
            return tagger

        return deidentify_records(jobs, tagger_for, self._key)

    def model_for(self, language: Language) -> tuple[ModelInfo, Tagger]:
        """Returns the bundled model of a language."""
        name = ENGLISH_MODEL if language == "en" else DEFAULT_MODEL
        with self._lock:
            if name not in self._bundled:
                folder, loaded = locate(name), self._loaded.get(name)
                if not loaded or loaded[0].version != fingerprint(folder):
                    loaded = load_named_tagger(folder, DeviceName.CPU)
                self._bundled[name] = loaded
            return self._bundled[name]

    def _answer_all(self, requests: Sequence[DeidentifyRequest]) -> list[DeidentifyResult]:
        new_records = self.deidentify([(each.record, each.options) for each in requests])
        return list(map(self._make_result, requests, new_records))

    def _make_result(self, request: DeidentifyRequest, new: NewRecord) -> DeidentifyResult:
        original, unit = request.record.text, request.options.offset_unit
        info, _ = self.model_for(new.language)
        return DeidentifyResult(
            id=new.record.id,
            text=new.record.text,
            identifiers=identifiers_to_unit(original, new.record.text, new.identifiers, unit),
            model=info.name,
            model_version=info.version,
            patient_id=new.record.patient_id,
            date=new.record.date,
            metadata=new.record.metadata,
        )
