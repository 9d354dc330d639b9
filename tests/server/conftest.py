import contextlib

import grpc
import pytest

import mner
from mner.v1.extraction_pb2_grpc import ExtractionServiceStub
from tests.server.awaiting import Awaiting
from tests.server.running import running
from tests.taggers import ObservedExtractor


@pytest.fixture
def extractor():
    return ObservedExtractor()


@pytest.fixture
def model(tmp_path):
    """The file that `Scripted` loads."""
    (tmp_path / "model").write_text("old")
    return tmp_path / "model"


@pytest.fixture
def address(extractor):
    with running(extractor) as address:
        yield address


@pytest.fixture
def client(address):
    with mner.Client(address) as client:
        yield client


@pytest.fixture(params=[mner.Client, Awaiting], ids=["client", "async client"])
def connect(request):
    with contextlib.ExitStack() as clients:
        yield lambda *target, **settings: clients.enter_context(request.param(*target, **settings))


@pytest.fixture(params=["extractor", "client", "async client"])
def annotator(request):
    if request.param != "async client":
        yield request.getfixturevalue(request.param)
        return
    with Awaiting(request.getfixturevalue("address")) as awaiting:
        yield awaiting


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    return ExtractionServiceStub(channel)
