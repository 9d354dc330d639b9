"""`mner info`"""

import json
import os
import platform
from importlib import metadata

import mner
from mner.cli.options import AsJson
from mner.errors import MnerError
from mner.models.catalogue import bundled_names


def info(as_json: AsJson = False) -> None:
    """Show versions, the kernels in use and the bundled models."""
    from mner.ops.backend import cpu_backend, cpu_backends
    from mner.ops.devices import choose_device, serves_in_int8

    try:
        device, obstacle = choose_device("cuda"), None
    except MnerError as error:
        device, obstacle = choose_device("cpu"), str(error.__cause__)
    facts = {
        "version": mner.__version__,
        "backend": cpu_backend() if obstacle else "cuda",
        "backends": cpu_backends() if obstacle else ["cuda", *cpu_backends()],
        "precision": "int8" if serves_in_int8(device) else "fp32",
        "cuda": obstacle or "ready",
        "cpus": os.cpu_count(),
        "models": bundled_names(),
        "python": platform.python_version(),
        "torch": metadata.version("torch"),
    }
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        print(f"{name:9} {', '.join(value) if isinstance(value, list) else value}")
