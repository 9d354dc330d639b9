"""An encoder as people serve it today: in the `transformers` pipeline, and in ONNX Runtime."""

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

from mner.models.catalogue import DEFAULT_MODEL, locate
from mner.models.config import parse_model_files, read_model_files

BERT = "google-bert/bert-base-chinese"
_TAGS = 15
_CHUNK = 126

Peer = Callable[[Sequence[str]], object]


class Bert:
    """An encoder with an untrained head that always says O, so the peers build no spans."""

    def __init__(self, encoder: str = BERT) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(encoder)
        names = dict(enumerate(["O", *(f"B-{number}" for number in range(1, _TAGS))]))
        self._model: Any = transformers.AutoModelForTokenClassification.from_pretrained(
            encoder, id2label=names, dtype=torch.float32
        )
        self._model.eval().requires_grad_(False).classifier.bias[0] = 100

    def in_pipeline(self) -> Peer:
        """Returns the `transformers` pipeline, with a stride so that it reads a whole record."""
        tag = self._make_pipeline(stride=32)
        return lambda texts: tag(list(texts))

    def in_batched_pipeline(self) -> Peer:
        """Returns the pipeline as it is fastest: on short chunks with no overlap, in batches."""
        tag = self._make_pipeline(batch_size=16)

        def tag_chunks(texts: Sequence[str]) -> object:
            chunks = [
                text[start : start + _CHUNK]
                for text in texts
                for start in range(0, len(text), _CHUNK)
            ]
            return tag(sorted(chunks, key=len))

        return tag_chunks

    def _make_pipeline(self, **options: int) -> Any:
        return transformers.pipeline(
            "token-classification",
            self._model,
            tokenizer=self._tokenizer,
            aggregation_strategy="simple",
            device="cpu",
            **options,
        )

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


def save_bundled_encoder(folder: Path) -> None:
    """Saves a `transformers` ALBERT with the shape and the pieces of `zh-clinical`'s encoder."""
    model = locate(DEFAULT_MODEL)
    config, featurizer = parse_model_files(read_model_files(model), model)
    assert config.encoder
    assert featurizer.piece_tokenizer
    encoder = config.encoder
    shape = transformers.AlbertConfig(
        vocab_size=encoder.vocabulary,
        max_position_embeddings=encoder.positions,
        embedding_size=encoder.embedding_width,
        hidden_size=encoder.width,
        num_attention_heads=encoder.heads,
        intermediate_size=encoder.feed_forward_width,
        num_hidden_layers=len(encoder.passes),
        num_hidden_groups=len(set(encoder.passes)),
        hidden_act=encoder.activation,
    )
    transformers.AlbertModel(shape).save_pretrained(folder)
    pieces = featurizer.piece_tokenizer.tokenizer.get_vocab()
    tokenizer = transformers.BertTokenizer(vocab=pieces, model_max_length=encoder.positions)
    tokenizer.save_pretrained(folder)
