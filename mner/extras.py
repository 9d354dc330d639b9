"""Imports the libraries that a slim install leaves out."""

import importlib
from types import ModuleType

from mner.errors import MnerError


def import_extra(module: str, *, needed_for: str, package: str = "") -> ModuleType:
    """Imports a module, or raises `MnerError` with what to install.

    Args:
        module: The name to import.
        needed_for: What the user asked for, such as "reading Excel".
        package: The name for pip, if it is not the module's.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        package = package or error.name
        raise MnerError(f"{needed_for} needs {package}; pip install {package}") from None
