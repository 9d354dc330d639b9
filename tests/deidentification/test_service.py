"""De-identifying through a real server."""

import asyncio

import grpc
import pytest

import mner
from mner import DeidentifyOptions, Options, Record, wire
from mner.v1 import extraction_pb2 as pb
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from tests.server.relay import Relay
from tests.server.running import Loaded, Server

OPTIONS = DeidentifyOptions(
    mode=mner.DeidentifyMode.SURROGATE,
    offset_unit=mner.OffsetUnit.UTF16,
    replace_ids=True,
    identifying_metadata=("c7",),
    kept_metadata=("ward",),
)
RECORDS = [
    Record(
        id="a",
        text="😷患者王小明于2024年3月5日咳嗽，安静陪同。",
        patient_id="p",
        date="2024-03-09",
        metadata={"c7": "安静", "ward": "7"},
    ),
    Record(id="b", text="王\ud800"),
    Record(id="c", text=""),
    Record(id="d", text="Jane Doe, MRN 00482913, has a cough."),
]


@pytest.fixture(scope="module")
def address(keyed):
    with Server(Loaded(keyed)) as server:
        yield server.address


def test_both_clients_answer_as_the_extractor_does(keyed, address):
    expected = list(keyed.deidentify_stream(RECORDS, OPTIONS))
    assert [bool(each.error) for each in expected] == [False, True, False, False]

    async def ask():
        async with mner.AsyncClient(address) as client:
            streamed = [each async for each in client.deidentify_stream(RECORDS, OPTIONS)]
            return await client.deidentify(RECORDS[0], OPTIONS), streamed

    assert asyncio.run(ask()) == (expected[0], expected)
    with mner.Client(address) as client:
        assert client.deidentify(RECORDS[0], OPTIONS) == expected[0]
        assert list(client.deidentify_stream(RECORDS, OPTIONS)) == expected
        options = Options(deidentify=OPTIONS)
        assert client.annotate(RECORDS[0], options) == keyed.annotate(RECORDS[0], options)


def test_a_stream_resumes_after_a_lost_connection(keyed, address):
    records = [f"患者王小明，第{number}次复诊。" + " " * 5000 for number in range(200)]
    relay = Relay(address)
    try:
        with mner.Client(relay.address) as client:
            stream = client.deidentify_stream(records)
            results = [next(stream)]
            relay.cut()
            results += stream
    finally:
        relay.close()
    assert [each.text for each in results] == [each.replace("王小明", "[name]") for each in records]


def test_the_generated_stub_works(address):
    record = pb.Record(id="1", text="电话13800000000")
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = ExtractionServiceStub(channel)
        assert stub.Deidentify(pb.DeidentifyRequest(record=record)).result.text == "电话[phone]"
        requests = [
            pb.DeidentifyStreamRequest(record=record, options=pb.DeidentifyOptions(mode=mode))
            for mode in (99, pb.DEIDENTIFY_MODE_MASK)
        ]
        unknown, masked = stub.DeidentifyStream(iter(requests))
    assert unknown.error.code == pb.ERROR_CODE_INVALID_OPTIONS
    assert masked.result.text == "电话***********"


def test_facts_from_a_server_that_ignores_the_option_are_refused(keyed, monkeypatch):
    monkeypatch.setattr(wire, "_decode_deidentify_options", lambda message: None)
    options = Options(deidentify=DeidentifyOptions())
    with Server(Loaded(keyed)) as server, mner.Client(server.address) as client:
        with pytest.raises(mner.ServerError, match="too old"):
            client.annotate(RECORDS[0], options)
        with pytest.raises(mner.ServerError, match="too old"):
            list(client.annotate_stream(RECORDS, options))
