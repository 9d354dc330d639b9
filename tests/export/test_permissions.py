import os
import stat

import pytest

from mner.export.formats import Format, choose_layout
from mner.export.permissions import EVERYONE, OWNER_ONLY, Permissions
from mner.export.writers import is_unfinished, open_writer
from tests.export.answers import FULL, export


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    """The bits for the group and for others, of everything in a folder."""
    return {stat.S_IMODE(path.stat().st_mode) & 0o066 for path in folder.rglob("*")}


def readable(folder, *file_modes):
    paths = [folder / str(number) for number in range(len(file_modes))]
    for path, mode in zip(paths, file_modes, strict=True):
        path.touch()
        path.chmod(mode)
    return paths


def test_the_most_private_input_decides(tmp_path):
    public, shared, private = readable(tmp_path, 0o644, 0o640, 0o400)
    os.mkfifo(tmp_path / "pipe", 0o600)
    (tmp_path / "folder").mkdir(0o700)
    assert Permissions.of_inputs([public, tmp_path / "pipe"]) == EVERYONE
    assert Permissions.of_inputs([public, shared]) == Permissions(group=shared.stat().st_gid)
    assert Permissions.of_inputs([public, shared, private]) == OWNER_ONLY
    assert Permissions.of_inputs([public, tmp_path / "folder"]) == OWNER_ONLY


@pytest.mark.parametrize("output_format", list(Format))
@pytest.mark.parametrize(("mode", "expected"), [(0o664, 0o044), (0o640, 0o040), (0o600, 0)])
def test_an_output_is_no_more_readable_than_its_input(tmp_path, output_format, mode, expected):
    permissions = Permissions.of_inputs(readable(tmp_path, mode))
    (folder := tmp_path / "results").mkdir()
    export(output_format, folder / "out", [FULL], permissions)
    assert modes(folder) == {expected}


@pytest.mark.parametrize("output_format", list(Format))
def test_nor_is_an_unfinished_one_or_one_that_was_there_before(tmp_path, output_format):
    layout = choose_layout(output_format)
    with open_writer(layout, tmp_path / "out", permissions=OWNER_ONLY) as writer:
        writer.begin(iter([]))
        writer.write(*FULL)
    assert is_unfinished(layout, tmp_path / "out")
    assert modes(tmp_path) == {0}
    export(output_format, tmp_path / "earlier", [FULL])
    assert not is_unfinished(layout, tmp_path / "earlier")
    export(output_format, tmp_path / "earlier", [FULL], OWNER_ONLY)
    assert modes(tmp_path) == {0}


@pytest.mark.parametrize("output_format", sorted(set(Format) - {Format.BRAT}))
def test_a_private_output_stays_private(tmp_path, output_format):
    (tmp_path / "out").touch(0o600)
    export(output_format, tmp_path / "out", [FULL])
    assert modes(tmp_path) == {0}


def test_a_group_that_is_not_the_inputs_cannot_read(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    export("html", tmp_path / "out", [FULL], Permissions(group=tmp_path.stat().st_gid + 1))
    assert modes(tmp_path) == {0}
