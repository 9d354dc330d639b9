"""Lists the public Python and the commands of the installed mner. As a script, prints the list."""

import dataclasses
import enum
import inspect
import json
from pathlib import Path

import typer.main

import mner
from mner.cli.main import app

# These were documented as not public.
PRIVATE = {"Extractor.__init__", "Extractor.answer_batch"}
PROTOCOL_METHODS = ("__init__", "__enter__", "__exit__", "__aenter__", "__aexit__")


def read_released():
    return json.loads(Path(__file__).with_name("interface.json").read_text("utf-8"))


def describe_class(cls):
    description = {"bases": [base.__name__ for base in cls.__mro__[1:] if _is_public(base)]}
    if issubclass(cls, enum.Enum):
        return description | {"members": {member.name: member.value for member in cls}}
    methods = {
        name: [_describe_argument(each) for each in inspect.signature(method).parameters.values()]
        for name, method in inspect.getmembers(cls, _is_written_in_python)
        if (name in PROTOCOL_METHODS or not name.startswith("_"))
        and f"{cls.__name__}.{name}" not in PRIVATE
    }
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return description | {"fields": [field.name for field in fields], "methods": methods}


def describe_commands(command=None, name="mner"):
    command = command or typer.main.get_command(app)
    commands = {name: [_describe_parameter(each) for each in command.params]}
    for word, subcommand in getattr(command, "commands", {}).items():
        commands |= describe_commands(subcommand, f"{name} {word}")
    return commands


def _is_public(cls):
    return cls.__name__ in mner.__all__ or cls in (str, Exception)


def _is_written_in_python(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


def _describe_argument(argument):
    default = None if argument.default is argument.empty else repr(argument.default)
    return {"name": argument.name, "kind": argument.kind.name, "default": default}


def _describe_parameter(parameter):
    is_option = parameter.param_type_name == "option"
    default, value_type = parameter.default, parameter.type_descriptor.annotation
    choices = [each.value for each in value_type] if isinstance(value_type, enum.EnumType) else []
    return {
        "flags": [*parameter.opts, *parameter.secondary_opts] if is_option else [],
        "takes_value": not (is_option and parameter.is_flag),
        "repeats": bool(parameter.multiple or parameter.nargs == -1),
        "required": parameter.required,
        "default": None if default in ((), []) else getattr(default, "value", default),
        "number": value_type.__name__ if value_type in (int, float) else None,
        "min": parameter.min,
        "max": parameter.max,
        "choices": choices,
        "ignores_case": not parameter.type_descriptor.parameter_info.case_sensitive,
    }


if __name__ == "__main__":
    python = {name: describe_class(getattr(mner, name)) for name in mner.__all__}
    print(json.dumps({"python": python, "commands": describe_commands()}, indent=1))
