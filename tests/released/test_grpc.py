"""The released proto is a part of today's, and a caller who has only that one is still served."""

from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory
from grpc_tools import protoc

from mner.v1 import extraction_pb2

FOLDER = Path(__file__).parent
NOTE = {
    "id": "r1",
    "text": "😷诊断：查毋肺炎。予阿莫西林0.5g口服。",
    "patient_id": "p1",
    "entities": [
        {"start": 7, "end": 9, "label": "disease"},
        {"start": 11, "end": 15, "label": "drug", "score": 0.5},
    ],
}
UTF16 = {"offset_unit": "OFFSET_UNIT_UTF16"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    output = tmp_path_factory.mktemp("proto") / "descriptors"
    arguments = [f"-I{FOLDER}", f"--descriptor_set_out={output}", "extraction.proto"]
    assert protoc.main(["protoc", *arguments]) == 0
    return descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file[0]


def list_promises(file):
    """Returns everything in a proto that a caller's generated code or JSON depends on."""
    promises = {("file", file.syntax, file.package, str(file.options))}
    for message in file.message_type:
        promises.add(("message", message.name))
        for field in message.field:
            in_oneof = field.HasField("oneof_index")
            oneof = message.oneof_decl[field.oneof_index].name if in_oneof else None
            # Protoc always fills in `json_name`, but generated code has it only if it is unusual.
            json_name = field.json_name or camel_case(field.name)
            value = (field.type, field.type_name, field.label, field.proto3_optional, oneof)
            promises.add(("field", message.name, field.name, json_name, field.number, *value))
    for enum in file.enum_type:
        promises |= {("enum", enum.name, each.name, each.number) for each in enum.value}
    for service in file.service:
        for rpc in service.method:
            sides = (rpc.input_type, rpc.client_streaming, rpc.output_type, rpc.server_streaming)
            promises.add(("rpc", service.name, rpc.name, *sides))
    return promises


def camel_case(name):
    first, *others = name.split("_")
    return first + "".join(each.capitalize() for each in others)


def test_todays_proto_keeps_every_field_enum_and_rpc(released):
    today = descriptor_pb2.FileDescriptorProto.FromString(extraction_pb2.DESCRIPTOR.serialized_pb)
    assert not list_promises(released) - list_promises(today)


@pytest.fixture
def call(released, address):
    """Calls an RPC with the released proto's own messages, which are given as dicts."""
    types = message_factory.GetMessages([released])
    (service,) = released.service

    def call(name, *requests):
        (rpc,) = (each for each in service.method if each.name == name)
        request_type, response_type = types[rpc.input_type[1:]], types[rpc.output_type[1:]]
        method = (channel.stream_stream if rpc.client_streaming else channel.unary_unary)(
            f"/{released.package}.{service.name}/{name}",
            request_type.SerializeToString,
            response_type.FromString,
        )
        messages = [request_type(**each) for each in requests]
        return list(method(iter(messages))) if rpc.client_streaming else method(*messages)

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield call


def as_dict(message):
    """Returns the fields that the released proto knows, with the names of enum values."""
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def check_note(response):
    disease, drug = as_dict(response)["result"]["entities"]
    assert response.id == "r1"
    assert disease == {
        "start": 7,
        "end": 9,
        "text": "肺炎",
        "label": "disease",
        "score": 1,
        "section": "diagnosis",
        "assertion": {
            "certainty": "CERTAINTY_ABSENT",
            "experiencer": "EXPERIENCER_PATIENT",
            "temporality": "TEMPORALITY_CURRENT",
            "cues": [{"start": 5, "end": 7}],
        },
        "codes": [{"system": "ICD-10", "code": "J18.9", "display": "肺炎", "score": 1}],
        "attributes_sought": True,
        "codes_sought": True,
    }
    dose = {"kind": "dose", "start": 15, "end": 19, "text": "0.5g", "value": 0.5, "unit": "g"}
    assert dose in drug["attributes"]


def test_list_models(call):
    response = call("ListModels", {})
    assert [each.name for each in response.models] == ["zh-clinical", "en-clinical"]
    assert all("drug" in each.labels and each.version for each in response.models)
    assert response.server_version
    limits = response.limits
    assert limits.max_record_characters >= 1_000_000
    assert limits.max_id_characters >= 1_000
    assert limits.max_request_bytes >= 64 << 20
    assert limits.max_streams >= 256
    assert limits.max_queued_characters >= 4_000_000


def test_annotate(call):
    check_note(call("Annotate", {"record": NOTE, "options": UTF16}))

    result = call("Annotate", {"record": {"text": "予阿莫西林口服。"}}).result
    assert result.model == "zh-clinical"
    assert result.model_version == call("ListModels", {}).models[0].version
    assert (1, 5, "drug") in [(each.start, each.end, each.label) for each in result.entities]

    skips = {f"skip_{name}": True for name in ("sections", "assertion", "attributes", "codes")}
    response = call("Annotate", {"record": NOTE, "options": UTF16 | skips | {"min_score": 0.6}})
    assert as_dict(response.result) == {
        "entities": [{"start": 7, "end": 9, "text": "肺炎", "label": "disease", "score": 1}]
    }


FAILURES = [
    ({"record": {"id": "x" * 1_001}}, "INVALID_RECORD", "INVALID_ARGUMENT"),
    ({"record": {"text": " " * 1_000_001}}, "RECORD_TOO_LARGE", "INVALID_ARGUMENT"),
    ({"options": {"min_score": 2}}, "INVALID_OPTIONS", "INVALID_ARGUMENT"),
    ({"options": {"model": "absent"}}, "UNKNOWN_MODEL", "NOT_FOUND"),
    (
        {"record": NOTE, "options": UTF16 | {"max_response_bytes": 9}},
        "RESULT_TOO_LARGE",
        "OUT_OF_RANGE",
    ),
]


def test_annotate_fails_with_a_status_and_a_code(call):
    for request, code, status in FAILURES:
        with pytest.raises(grpc.RpcError) as raised:
            call("Annotate", request)
        assert raised.value.code().name == status
        assert ("mner-error-code", code) in raised.value.trailing_metadata()


def test_annotate_stream(call):
    note, *failed, skipped = call(
        "AnnotateStream",
        {"record": NOTE, "options": UTF16},
        *(request for request, _, _ in FAILURES),
        {"record": {"id": "r2", "text": "予阿莫西林口服。", "skip_model": True}},
    )
    check_note(note)
    codes = [as_dict(each)["error"]["code"] for each in failed]
    assert codes == [f"ERROR_CODE_{code}" for _, code, _ in FAILURES]
    assert as_dict(skipped) == {"id": "r2", "result": {}}
