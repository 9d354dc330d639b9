"""Makes a slim environment with no network, by linking to the packages that are installed here."""

import sys
import venv
from importlib import metadata

from packaging.requirements import Requirement

from tests.cli.command import ROOT

_LINES = (ROOT / "requirements-slim.txt").read_text().splitlines()
PINS = [Requirement(line) for line in _LINES if line and not line.startswith("#")]


def make_slim_environment(folder):
    """Returns the Python and the site-packages of a new environment, which lacks mner itself."""
    venv.create(folder, symlinks=True)
    site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
    entries = {
        file.parts[0]: distribution.locate_file(file.parts[0])
        for distribution in (metadata.distribution(pin.name) for pin in PINS)
        for file in distribution.files
        if file.parts[0] not in ("..", "__pycache__")
    }
    for name, target in entries.items():
        (site / name).symlink_to(target)
    return folder / "bin/python", site
