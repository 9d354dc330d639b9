"""`mner info`"""

import json
import os
import platform
from importlib import metadata
from typing import Annotated

import typer

import mner
from mner.cli.options import AsJson
from mner.errors import MnerError
from mner.models.catalogue import bundled_names, locate


def info(
    as_json: AsJson = False,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME|DIR", help="Say what serves this model."),
    ] = None,
) -> None:
    """Show versions, the kernels in use, and what serves each model."""
    from mner.hardware import FLOAT_KERNEL, choose_linear_kernel, cpu_backend, cpu_backends
    from mner.loading import describe_engine

    obstacle = _find_gpu_obstacle()
    kernel = choose_linear_kernel() if obstacle else _find_gpu_precision()
    engines = {
        name: describe_engine(locate(name)) if obstacle else "torch"
        for name in models or bundled_names()
    }
    facts = {
        "version": mner.__version__,
        "backend": cpu_backend() if obstacle else "cuda",
        "backends": cpu_backends() if obstacle else ["cuda", *cpu_backends()],
        "precision": kernel if kernel in (FLOAT_KERNEL, "bf16") else "int8",
        "cuda": obstacle or "ready",
        "cpus": os.cpu_count(),
        "models": bundled_names(),
        "python": platform.python_version(),
        "torch": _find_torch_version(),
        "products": kernel,
        "engines": engines,
    }
    if as_json:
        print(json.dumps(facts))
        return
    facts["engines"] = "; ".join(f"{name}: {engine}" for name, engine in engines.items())
    for name, value in facts.items():
        print(f"{name:9} {', '.join(value) if isinstance(value, list) else value}")


def _find_gpu_obstacle() -> str | None:
    from mner.hardware import has_gpu
    from mner.loading import uses_gpu

    if not has_gpu():
        return "this process sees no GPU"
    try:
        uses_gpu("cuda")
    except MnerError as error:
        return str(error.__cause__ or error)
    return None


def _find_gpu_precision() -> str:
    from mner.ops.accelerators import choose_accelerator_precision

    return {2: "bf16", 4: "fp32"}[choose_accelerator_precision().itemsize]


def _find_torch_version() -> str:
    try:
        return metadata.version("torch")
    except metadata.PackageNotFoundError:
        return "not installed"
