"""The service as a caller sees it who has only the proto."""

import subprocess
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import mner
from mner import wire
from mner.requests import Request
from mner.v1 import extraction_pb2 as pb
from tests.server.running import Loaded, Server

ROOT = Path(__file__).parents[2]
SERVICE = "mner.v1.ExtractionService"


def request(record_id, text, **options):
    return pb.AnnotateStreamRequest(record={"id": record_id, "text": text}, options=options)


def outcomes(responses):
    return [
        (each.id, pb.ErrorCode.Name(each.error.code) if each.error.code else "ok")
        for each in responses
    ]


def test_a_five_megabyte_record_does_not_end_the_stream(stub):
    requests = [request("a", "咳嗽"), request("b", "肺" * 1_700_000), request("c", "头痛")]
    expected = [("a", "ok"), ("b", "ERROR_CODE_RECORD_TOO_LARGE"), ("c", "ok")]
    assert outcomes(stub.AnnotateStream(iter(requests))) == expected


def test_bytes_that_do_not_parse_do_not_end_the_stream(channel):
    call = channel.stream_stream(
        f"/{SERVICE}/AnnotateStream", response_deserializer=pb.AnnotateStreamResponse.FromString
    )
    good = request("r", "肺").SerializeToString()
    lone_surrogate = good.replace("肺".encode(), b"\xed\xa0\x80")
    invalid = "ERROR_CODE_INVALID_RECORD"
    expected = [("r", invalid), ("", invalid), ("r", "ok")]
    assert outcomes(call(iter([lone_surrogate, b"\xff\xff", good]))) == expected


def test_a_result_over_four_mebibytes_is_an_error_unless_the_caller_can_take_it(stub, client):
    record = mner.Record("big", "密" * 1000, entities=[mner.Entity(0, 1000, "", "note")] * 1500)
    big = pb.AnnotateStreamRequest.FromString(
        wire.ANNOTATE_RPC.encode_request(Request.of(record, None))
    )
    big.ClearField("options")
    expected = [("big", "ERROR_CODE_RESULT_TOO_LARGE"), ("small", "ok")]
    assert outcomes(stub.AnnotateStream(iter([big, request("small", "")]))) == expected
    assert len(client.annotate(record).entities) == 1500


def test_each_request_has_its_own_options(stub):
    units = [pb.OFFSET_UNIT_UNSPECIFIED, pb.OFFSET_UNIT_UTF16, pb.OFFSET_UNIT_UTF8, 99]
    *good, unknown = stub.AnnotateStream(
        request("", "𠀀😷😷咳嗽", offset_unit=unit) for unit in units
    )
    assert [each.result.entities[0].start for each in good] == [3, 6, 12]
    assert unknown.error.code == pb.ERROR_CODE_INVALID_OPTIONS


def test_a_record_without_entities_still_has_a_result(stub):
    (response,) = stub.AnnotateStream(iter([pb.AnnotateStreamRequest()]))
    assert response.WhichOneof("outcome") == "result"


def test_a_unary_failure_is_a_status(stub):
    with pytest.raises(grpc.RpcError) as raised:
        stub.Annotate(pb.AnnotateRequest(options={"model": "absent"}))
    assert raised.value.code() == grpc.StatusCode.NOT_FOUND


def test_the_stated_limit_is_the_real_one(stub):
    limit = stub.ListModels(pb.ListModelsRequest()).limits.max_record_characters
    responses = stub.AnnotateStream(request("", " " * length) for length in (limit, limit + 1))
    assert limit == 1_000_000
    assert [each.WhichOneof("outcome") for each in responses] == ["result", "error"]


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health(channel, service):
    answer = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(service=service)
    )
    assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
    methods = DescriptorPool(database).FindServiceByName(SERVICE).methods_by_name
    operations = {"Annotate", "AnnotateStream", "Deidentify", "DeidentifyStream"}
    assert set(methods) == {*operations, "ListModels"}


def test_a_second_server_cannot_take_the_port(extractor, address):
    with pytest.raises(mner.MnerError, match="is the port taken"):
        Server(Loaded(extractor), port=int(address.split(":")[1]))


def test_the_committed_stubs_are_those_of_the_proto(tmp_path):
    subprocess.run(["make", "stubs", f"STUBS={tmp_path}"], cwd=ROOT, check=True)
    generated = list(tmp_path.glob("mner/v1/*"))
    assert len(generated) == 4
    for file in generated:
        assert file.read_text() == (ROOT / "mner/v1" / file.name).read_text(), "run `make stubs`"
