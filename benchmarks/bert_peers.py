"""BERT-base as people serve it today: in the `transformers` pipeline, and in ONNX Runtime."""

import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic

BERT = "google-bert/bert-base-chinese"
_TAGS = 15

Peer = Callable[[Sequence[str]], object]


class Bert:
    """BERT-base with an untrained head that always says O, so the peers build no spans."""

    def __init__(self) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(BERT)
        names = dict(enumerate(["O", *(f"B-{number}" for number in range(1, _TAGS))]))
        self._model: Any = transformers.AutoModelForTokenClassification.from_pretrained(
            BERT, id2label=names, dtype=torch.float32
        )
        self._model.eval().requires_grad_(False).classifier.bias[0] = 100

    def in_pipeline(self) -> Peer:
        """Returns the `transformers` pipeline, with a stride so that it reads a whole record."""
        tag = transformers.pipeline(
            "token-classification",
            self._model,
            tokenizer=self._tokenizer,
            aggregation_strategy="simple",
            stride=32,
            device="cpu",
        )
        return lambda texts: tag(list(texts))

    def in_onnx_runtime(self, scratch: Path) -> Peer:
        """Returns an int8 session that reads one unpadded window at a time.

        On a CPU that is as fast as padded batches.
        """
        exported, quantized = scratch / "bert.onnx", scratch / "bert-int8.onnx"
        logging.disable(logging.WARNING)
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self._model,
                (torch.ones(1, 9, dtype=torch.int64),),
                exported,
                input_names=["ids"],
                dynamic_axes={"ids": {1: "pieces"}},
                dynamo=False,
            )
        quantize_dynamic(exported, quantized, weight_type=QuantType.QInt8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(quantized, options)

        def tag(texts: Sequence[str]) -> object:
            windows = self._tokenizer(
                list(texts), truncation=True, stride=32, return_overflowing_tokens=True
            )["input_ids"]
            return [session.run(None, {"ids": np.array([ids])})[0].argmax(-1) for ids in windows]

        return tag
