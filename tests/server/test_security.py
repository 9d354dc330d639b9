"""TLS, mutual TLS and tokens, with both clients."""

from dataclasses import replace
from datetime import UTC, datetime

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import mner
from mner import Tls
from mner.cli.connection import Connection
from mner.v1 import extraction_pb2 as pb
from mner_server.security import Security
from tests.server.certificates import issue
from tests.server.running import Loaded, Server, running

TOKEN = "s3cret-t0ken"


@pytest.fixture
def ours(tmp_path):
    return issue(tmp_path / "ours")


@pytest.fixture
def theirs(tmp_path):
    return issue(tmp_path / "theirs")


@pytest.fixture
def address(extractor):
    with running(extractor, token=TOKEN) as address:
        yield address


def calls(client):
    return [
        client.list_models,
        lambda: client.annotate("咳嗽").entities,
        lambda: list(client.annotate_stream(["咳嗽"])),
    ]


def assert_refused(client, cause):
    for call in calls(client):
        with pytest.raises(mner.ServerError, match=cause) as raised:
            call()
        assert "\n" not in str(raised.value)


def test_tls(connect, extractor, ours, theirs):
    with running(extractor, tls=replace(ours, ca=None)) as address:
        for tls in (None, Tls(), Tls(ca=theirs.ca)):
            assert_refused(connect(address, tls=tls), "cannot reach.*TLS")
        assert not extractor.batches
        assert all(call() for call in calls(connect(address, tls=Tls(ca=ours.ca))))


def test_a_certificate_for_another_name_is_refused(connect, extractor, tmp_path):
    tls = issue(tmp_path, "elsewhere.invalid")
    with running(extractor, tls=replace(tls, ca=None)) as address:
        assert_refused(connect(address, tls=Tls(ca=tls.ca)), "cannot reach")


def test_mutual_tls_with_a_token(connect, extractor, ours, theirs):
    with running(extractor, tls=ours, token=TOKEN) as address:
        for tls in (Tls(ca=ours.ca), replace(theirs, ca=ours.ca)):
            assert_refused(connect(address, tls=tls, token=TOKEN), "cannot reach")
        assert_refused(connect(address, tls=ours), "UNAUTHENTICATED")
        assert not extractor.batches
        assert all(call() for call in calls(connect(address, tls=ours, token=TOKEN)))


def test_a_token(connect, address, extractor):
    for token in (None, "wrong", TOKEN[:-1], TOKEN.upper()):
        assert_refused(connect(address, token=token), "UNAUTHENTICATED")
    assert not extractor.batches
    assert all(call() for call in calls(connect(address, token=TOKEN)))


def test_only_health_needs_no_token(channel, stub):
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    assert stub.Annotate.future(pb.AnnotateRequest()).code() == grpc.StatusCode.UNAUTHENTICATED
    stream = stub.AnnotateStream(iter([pb.AnnotateStreamRequest()]))
    assert stream.code() == grpc.StatusCode.UNAUTHENTICATED
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        ProtoReflectionDescriptorDatabase(channel).get_services()
    assert stub.ListModels(pb.ListModelsRequest(), metadata=[("authorization", f"bearer {TOKEN}")])


def test_a_client_sends_no_token_in_clear_beyond_loopback(connect, address):
    with pytest.raises(mner.MnerError, match="unencrypted"):
        connect(address.replace("127.0.0.1", "0.0.0.0"), token=TOKEN)
    assert connect(address.replace("127.0.0.1", "localhost"), token=TOKEN).list_models()


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n\r\n", " {} "])
def test_a_token_file_as_people_save_it_wins_over_the_environment(
    address, tmp_path, monkeypatch, saved
):
    monkeypatch.setenv("MNER_TOKEN", "wrong")
    (tmp_path / "token").write_bytes(saved.format(TOKEN).encode())
    with Connection(server=address, token_file=tmp_path / "token").connect() as client:
        assert client.list_models()


@pytest.mark.parametrize("token", ["", "\n", "s3cret words", "s3cret\nagain", "s3cret密"])
def test_a_malformed_token_is_refused_and_not_repeated(token):
    with pytest.raises(mner.MnerError, match="one word") as raised:
        Security(token=token)
    assert "s3cret" not in str(raised.value)


def test_bad_certificates_are_named(ours, theirs, tmp_path):
    for tls, cause in [
        (replace(ours, key=theirs.key), "its own unencrypted key"),
        (replace(ours, cert=ours.key), "not a PEM certificate"),
        (replace(ours, ca=ours.key), "key.pem holds no PEM certificate"),
        (replace(ours, cert=tmp_path / "absent"), "cannot read .*absent"),
        (replace(ours, key=None), "name both"),
        (Tls(ca=ours.ca), "needs --tls-cert"),
    ]:
        with pytest.raises(mner.MnerError, match=cause):
            Security(tls)


def year(number):
    return datetime(number, 3, 5, tzinfo=UTC)


def test_a_certificate_that_is_out_of_date_is_refused(tmp_path):
    for dates, cause in [
        ({"not_after": year(2020)}, "cert.pem expired on 2020-03-05"),
        ({"not_before": year(2990), "not_after": year(2991)}, "not valid until 2990-03-05"),
    ]:
        with pytest.raises(mner.MnerError, match=cause):
            Security(replace(issue(tmp_path, **dates), ca=None))


def test_an_expired_issuer_or_authority_is_refused_unless_a_valid_one_is_beside_it(
    ours, monkeypatch
):
    valid = trustme.CA()
    with monkeypatch.context() as patch:
        patch.setattr(trustme, "DEFAULT_EXPIRY", year(2020))
        expired = valid.create_child_ca()
    ours.ca.write_bytes(expired.cert_pem.bytes())
    with pytest.raises(mner.MnerError, match=r"ca\.pem expired"):
        Security(ours)
    ours.ca.write_bytes(expired.cert_pem.bytes() + valid.cert_pem.bytes())
    ours.cert.write_bytes(ours.cert.read_bytes() + expired.cert_pem.bytes())  # not its issuer
    assert Security(ours).credentials

    leaf = expired.issue_cert("127.0.0.1", not_after=year(2990))
    leaf.private_key_and_cert_chain_pem.write_to_path(ours.cert)
    with pytest.raises(mner.MnerError, match=r"issuer's certificate in .* expired"):
        Security(Tls(cert=ours.cert, key=ours.cert))


def test_a_metric_says_when_the_certificate_expires(extractor, tmp_path):
    with Server(Loaded(extractor), tls=issue(tmp_path, not_after=year(2990))) as server:
        assert server.sample("certificate_expiry_timestamp_seconds") == year(2990).timestamp()


def test_beyond_loopback_takes_encryption_and_a_check_of_callers_or_a_flag(ours):
    one_way = replace(ours, ca=None)
    for security in (Security(ours), Security(one_way, TOKEN)):
        security.check_exposure("0.0.0.0", insecure=False)
    for security in (Security(), Security(one_way)):
        security.check_exposure("127.0.0.1", insecure=False)
        security.check_exposure("0.0.0.0", insecure=True)
        with pytest.raises(mner.MnerError, match="--insecure"):
            security.check_exposure("0.0.0.0", insecure=False)
    with pytest.raises(mner.MnerError, match="token would travel unencrypted"):
        Security(token=TOKEN).check_exposure("0.0.0.0", insecure=True)
