import pytest

from mner.corpus.reading import read_corpus


@pytest.fixture
def read(tmp_path):
    """Saves `content` under a name that says nothing of its format, and reads it."""

    def read(content, name="corpus.txt", unit=None):
        (tmp_path / name).write_bytes(content.encode())
        return read_corpus(tmp_path / name, unit=unit)

    return read
