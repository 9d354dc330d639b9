from pathlib import Path

import pytest

from mner.inputs.options import ReadOptions
from mner.inputs.paths import find_files, read_records
from mner.requests import UnreadableRecord


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Saves a file, and returns its records. The keywords are those of `ReadOptions`."""
    monkeypatch.chdir(tmp_path)

    def read(name, content, encoding="utf-8", **options):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records(find_files([Path(name)]), encoding, ReadOptions(**options)))

    return read


def summary(records):
    return [each.error.message if isinstance(each, UnreadableRecord) else each for each in records]


def refusal(records):
    """Returns the message of a file that was refused as a whole."""
    (record,) = records
    return record.error.message
