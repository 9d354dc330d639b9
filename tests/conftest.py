import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import mner

# The folder of another build of the native core, such as that of `make sanitize`.
if native_folder := os.environ.get("MNER_TEST_NATIVE"):
    mner.__path__.insert(0, native_folder)

settings.register_profile(
    "mner",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("mner")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def isa(request):
    """Selects the instruction set that the test is parametrised with."""
    from mner import _native  # only now, so that it comes from MNER_TEST_NATIVE

    before = _native.selected_isa()
    _native.select_isa(request.param)
    yield request.param
    _native.select_isa(before)


@pytest.fixture(scope="session")
def extractor():
    return mner.Extractor.load()


@pytest.fixture(scope="session")
def corpora():
    folder = Path(os.environ.get("MNER_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("the public corpora are not in the repository; set MNER_DATA to their folder")
    return folder
