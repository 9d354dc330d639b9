"""A toy operation that finds a character. This file is all that a new operation has to write."""

import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import grpc

import mner
from mner import wire
from mner.operations import Operation

ROOT = Path(__file__).parents[2]

with mock.patch.object(sys, "path", [str(ROOT), str(ROOT / "proto"), *sys.path]):
    pb = grpc.protos("tests/server/search.proto")


@dataclass(frozen=True)
class SearchOptions:
    character: str = "痛"


@dataclass(frozen=True)
class SearchResult:
    id: str
    offsets: tuple[int, ...] = ()
    model: str = ""
    error: mner.RecordError | None = None


def check_options(options):
    return None if len(options.character) == 1 else "give one character"


def search(request):
    text = request.record.text
    if text == "fragile":
        raise KeyError(text)
    offsets = tuple(n for n, each in enumerate(text) if each == request.options.character)
    return SearchResult(request.record.id, offsets)


def search_batch(extractor, requests):
    return [request.refusal() or search(request) for request in requests]


def make_failure(record_id, error):
    return SearchResult(record_id, error=error)


def encode_options(options, message):
    message.character = options.character


def decode_options(message):
    return SearchOptions(message.character)


def encode_result(result, message):
    message.offsets.extend(result.offsets)


def decode_result(record_id, message):
    return SearchResult(record_id, tuple(message.offsets))


SEARCH_RPC = wire.Rpc(
    operation=Operation(
        name="search",
        default_options=SearchOptions(),
        check_options=check_options,
        answer_batch=search_batch,
        make_failure=make_failure,
    ),
    service=wire.SERVICE_NAME,
    method="Search",
    request_type=pb.Request,
    response_type=pb.Response,
    encode_options=encode_options,
    decode_options=decode_options,
    encode_result=encode_result,
    decode_result=decode_result,
)


class _SearchMethods:
    def search(self, text_or_record, options=None):
        return self._call(SEARCH_RPC, text_or_record, options)

    def search_stream(self, records, options=None):
        return self._stream(SEARCH_RPC, records, options)


class SearchClient(_SearchMethods, mner.Client):
    pass


class AsyncSearchClient(_SearchMethods, mner.AsyncClient):
    pass
