"""A record's patient, date and metadata, and an entity's kind, with and without a server."""

import dataclasses
import datetime
import itertools
import types
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner import Entity, Kind, Record, Result, wire
from mner.client.replay import READ_AHEAD_CHARACTERS
from mner.requests import MAX_METADATA_CHARACTERS, MAX_METADATA_KEYS, Request
from mner.v1 import extraction_pb2 as pb
from tests.server.running import settled

MARKER = "zq7marker"


@pytest.fixture(autouse=True)
def no_earlier_warnings(monkeypatch):
    monkeypatch.setattr("mner.requests._times_left_out", Counter())


def every_field(result):
    """Includes the fields that `==` ignores, and the order of the metadata."""
    return dataclasses.asdict(result), list(result.metadata)


def test_the_result_repeats_the_records_fields_and_names_kinds(annotator):
    metadata = types.MappingProxyType({"ward": "呼吸科", "": "", "bed": "7"})
    record = Record("r1", "肺炎，咳嗽", patient_id="p1", date="2024-03-05", metadata=metadata)
    for result in (annotator.annotate(record), *annotator.annotate_stream([record])):
        assert (result.patient_id, result.date) == ("p1", "2024-03-05")
        assert list(result.metadata.items()) == [("", ""), ("bed", "7"), ("ward", "呼吸科")]
        assert [each.kind for each in result.entities] == [Kind.DISEASE, Kind.SYMPTOM]


@given(
    st.lists(
        st.builds(
            Record,
            id=st.text(max_size=3),
            text=st.sampled_from(["否认咳嗽，肺炎3天", "COPD", "\ud800   "]),
            patient_id=st.text(max_size=3),
            entities=st.sampled_from(
                [None, [], [Entity(0, 2, "", "药物"), Entity(2, 4, "", "x", kind=Kind.DRUG)]]
            ),
            date=st.one_of(st.dates().map(str), st.text(max_size=4), st.none(), st.integers()),
            metadata=st.dictionaries(st.text(max_size=3), st.text(max_size=3) | st.none()),
        ),
        max_size=4,
    )
)
def test_every_field_is_the_same_through_the_server(extractor, client, records):
    local, remote = extractor.annotate_stream(records), client.annotate_stream(records)
    assert list(map(every_field, remote)) == list(map(every_field, local))


def test_valid_dates_are_kept_as_written(annotator, caplog):
    dates = ["2024", "2024-03", "2024-02-29", "20240305", "2024-W10-2", "2024-03-05 14:30"]
    dates += ["2024-03-05T14:30:00.250Z", "2024-03-05T14:30:00+08:00", "20240305T1430", ""]
    results = annotator.annotate_stream(Record("", "", date=date) for date in dates)
    assert [each.date for each in results] == dates
    assert not caplog.records


@pytest.mark.parametrize(
    "date",
    [
        MARKER,
        "2023-02-29",
        "2024-13",
        "05/03/2024",
        "２０２４-03-05",
        "2024-03-05\ud80014:30",
        "2024-03-05T14:30:00." + "0" * 99,
        20240305,
        datetime.date(2024, 3, 5),
    ],
    ids=ascii,
)
def test_a_bad_date_is_left_out_with_a_warning(annotator, caplog, date):
    result = annotator.annotate(Record(MARKER, "咳嗽", date=date, metadata={"a": "b"}))
    assert (len(result.entities), result.date, result.metadata) == (1, "", {"a": "b"})
    (warning,) = caplog.messages
    assert warning.startswith("leaving out a record's date")
    assert MARKER not in warning


@pytest.mark.parametrize(
    "metadata",
    [
        {MARKER: 7},
        {7: MARKER, "a": "b"},
        {MARKER: "\ud800"},
        [MARKER],
        0,
        {MARKER: "x" * MAX_METADATA_CHARACTERS},
        {str(number): "" for number in range(MAX_METADATA_KEYS + 1)},
    ],
    ids=["number", "number key", "surrogate", "list", "zero", "too long", "too many keys"],
)
def test_bad_metadata_is_left_out_with_a_warning(annotator, caplog, metadata):
    result = annotator.annotate(Record(MARKER, "咳嗽", date="2024", metadata=metadata))
    assert (len(result.entities), result.date, result.metadata) == (1, "2024", {})
    (warning,) = caplog.messages
    assert warning.startswith("leaving out a record's metadata")
    assert MARKER not in warning


def test_none_means_no_date_and_no_metadata(annotator, caplog):
    result = annotator.annotate(Record("r1", "咳嗽", date=None, metadata=None))
    assert (result.date, result.metadata, caplog.messages) == ("", {}, [])


def test_a_repeated_problem_is_rarely_logged_again(caplog):
    for _ in range(2500):
        Request.of(Record("", "", date="yesterday"), None)
    assert len(caplog.messages) == 4
    assert caplog.messages[-1].endswith("(1,000 records so far)")


def test_a_source_may_reuse_its_metadata(annotator):
    def records(metadata={}):  # noqa: B006
        for number in "123":
            metadata["row"] = number
            yield Record(number, "", metadata=metadata)

    assert [each.metadata["row"] for each in annotator.annotate_stream(records())] == list("123")


def test_the_server_keeps_metadata_up_to_its_stated_limits(stub):
    limits = stub.ListModels(pb.ListModelsRequest()).limits
    for excess in (0, 1):
        long = {"": "痛" * (limits.max_metadata_characters + excess)}
        many = {str(number): "" for number in range(limits.max_metadata_keys + excess)}
        for metadata in (long, many):
            result = stub.Annotate(pb.AnnotateRequest(record={"metadata": metadata})).result
            assert dict(result.metadata) == ({} if excess else metadata)


@pytest.mark.parametrize(
    ("date", "value", "kept"),
    [
        (MARKER, "7", ("", {"bed": "7"})),
        ("坏", "7", ("", {"bed": "7"})),
        ("2024", "坏", ("2024", {})),
        ("坏", "坏", ("", {})),
    ],
)
def test_the_server_answers_a_record_with_a_bad_date_or_bytes_that_are_not_utf8(
    channel, caplog, date, value, kept
):
    request = pb.AnnotateRequest(
        record={"id": "r1", "text": "的咳嗽", "date": date, "metadata": {"bed": value}},
        options={"offset_unit": pb.OFFSET_UNIT_UTF8},
    )
    data = request.SerializeToString().replace("坏".encode(), b"\xff\xff\xff")
    call = channel.unary_unary(f"/{wire.SERVICE_NAME}/Annotate")
    response = pb.AnnotateResponse.FromString(call(data))
    assert (response.id, response.result.entities[0].start) == ("r1", 3)
    assert (response.result.date, dict(response.result.metadata)) == kept
    assert len(caplog.messages) == sum(not each for each in kept)
    assert MARKER not in caplog.text


def test_metadata_counts_against_the_read_ahead(client):
    def records():
        for number in itertools.count():
            read.append(number)
            yield Record("", "", metadata={"note": "x" * 50_000})

    read = []
    results = client.annotate_stream(records())
    next(results)
    assert settled(lambda: len(read)) <= READ_AHEAD_CHARACTERS / 50_000 + 2
    results.close()


def test_every_kind_crosses_the_wire_and_a_newer_one_is_unknown():
    result = Result("r1", entities=tuple(Entity(0, 1, "x", "x", kind=kind) for kind in Kind))
    response = pb.AnnotateStreamResponse.FromString(wire.ANNOTATE_RPC.encode_response(result))
    names = [pb.Kind.Name(each.kind) for each in response.result.entities]
    assert names == [f"KIND_{kind.upper()}" for kind in Kind]
    response.result.entities.add(kind=999)
    response.result.entities.add()
    kinds = [each.kind for each in wire.ANNOTATE_RPC.decode_response(response).entities]
    assert kinds == [*Kind, Kind.UNKNOWN, Kind.UNKNOWN]
