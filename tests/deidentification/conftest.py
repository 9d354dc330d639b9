import pytest

import mner

SECRET = "0123456789abcdef" * 4


@pytest.fixture(scope="package")
def key_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "mner.key"
    path.write_text(f"{SECRET}\n")
    return path


@pytest.fixture(scope="package")
def keyed(key_file):
    return mner.Extractor.load(key_file=key_file)
