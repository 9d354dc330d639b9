"""Writes docs/api.md from the docstrings of the public interface: `make api`."""

import dataclasses
import enum
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mner

_INTRODUCTION = """\
# Python API

Everything that `import mner` offers. It keeps working in later releases; other modules may change.
[The proto](../proto/mner/v1/extraction.proto) documents the gRPC interface. `make api` writes
this page from the docstrings.
"""
_GROUPS = {
    "Extracting": ["Extractor", "Client", "AsyncClient", "Tls"],
    "Input": ["Record", "Options", "OffsetUnit"],
    "Errors": ["MnerError", "AnnotationError", "ServerError", "RecordError", "ErrorCode"],
}
_MODULE_PREFIX = re.compile(r"\b(?:mner|collections|typing)(?:\.[a-z_]+)*\.")
_ENUM_DEFAULT = re.compile(r"<(\w+\.\w+): '\w+'>")


def render_api() -> str:
    """Returns the page. A name that no group lists is part of the output."""
    grouped = {name for names in _GROUPS.values() for name in names}
    groups = {**_GROUPS, "Output": [name for name in mner.__all__ if name not in grouped]}
    blocks = [_INTRODUCTION.strip()]
    for title in ("Extracting", "Input", "Output", "Errors"):
        blocks.append(f"## {title}")
        for name in groups[title]:
            blocks += _describe_class(getattr(mner, name))
    return "\n\n".join(blocks) + "\n"


def _describe_class(public: type) -> Iterator[str]:
    yield f"### {public.__name__}"
    if issubclass(public, enum.Enum):
        yield _to_markdown(public)
        yield ", ".join(f"`{member.name}`" for member in public)
        return
    # An extractor is made with `load`, and an error by mner.
    if dataclasses.is_dataclass(public) or public.__name__.endswith("Client"):
        yield _signature(public.__name__, public)
    yield _to_markdown(public)
    for name in vars(public):
        method = getattr(public, name)
        is_method = inspect.isroutine(method) and not name.startswith("_")
        if is_method and not _to_markdown(method).endswith("Internal."):
            yield f"#### {public.__name__}.{name}"
            yield _signature(name, method)
            yield _to_markdown(method)


def _signature(name: str, function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    returns = signature.empty if inspect.isclass(function) else signature.return_annotation
    text = str(signature.replace(parameters=parameters, return_annotation=returns))
    text = _ENUM_DEFAULT.sub(r"\1", _MODULE_PREFIX.sub("", text)).replace("<factory>", "{}")
    if len(name + text) > 90:  # one parameter on each line
        text = re.sub(r", (?=\*|\w+:)", ",\n    ", text).replace("(", "(\n    ", 1)
        text = re.sub(r"\)( -> .*)?$", r"\n)\1", text)
    prefix = "async " if inspect.iscoroutinefunction(function) else ""
    return f"```text\n{prefix}{name}{text}\n```"


def _to_markdown(documented: object) -> str:
    """Returns a docstring with each entry of its `Args:` and similar sections as a list item."""
    text = inspect.getdoc(documented) or ""
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^Raises:\n    (\w+): ", r"Raises `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}", "  ", text, flags=re.MULTILINE)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render_api(), "utf-8")
