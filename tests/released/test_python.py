"""The names that `mner` exported still work in the same way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mner
from tests.released.interface import describe_class, read_released

PROGRAM = Path(__file__).with_name("program.py")
RELEASED = read_released()["python"]


def test_the_program_runs(address, secure_address, files):
    command = [sys.executable, PROGRAM, address, secure_address, files.folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "finished\n", done.stderr


@pytest.mark.parametrize("name", RELEASED)
def test_the_program_uses_every_part_of(name):
    nodes = list(ast.walk(ast.parse(PROGRAM.read_text("utf-8"))))
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert name in {node.id for node in nodes if isinstance(node, ast.Name)}
    assert {*RELEASED[name].get("fields", ()), *RELEASED[name].get("members", ())} <= attributes
    for method, arguments in RELEASED[name].get("methods", {}).items():
        if method.startswith("__") and method != "__init__":
            continue  # `with` calls these
        called = name if method == "__init__" else method
        calls = [
            node
            for node in nodes
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == called
        ]
        kinds = {each["name"]: each["kind"] for each in arguments if each["name"] != "self"}
        by_keyword = {keyword.arg for call in calls for keyword in call.keywords}
        assert {each for each, kind in kinds.items() if "KEYWORD" in kind} <= by_keyword
        by_position = max(len(call.args) for call in calls)
        assert sum("POSITIONAL" in kind for kind in kinds.values()) <= by_position


@pytest.mark.parametrize("name", RELEASED)
def test_a_class_keeps_its_bases_members_and_signatures(name):
    assert name in mner.__all__
    old, new = RELEASED[name], describe_class(getattr(mner, name))
    assert set(old["bases"]) <= set(new["bases"])
    assert old.get("members", {}).items() <= new.get("members", {}).items()
    assert old.get("fields", []) == new.get("fields", [])[: len(old.get("fields", []))]
    for method, old_arguments in old.get("methods", {}).items():
        new_arguments = new["methods"][method]
        positional = [each for each in old_arguments if "POSITIONAL" in each["kind"]]
        assert new_arguments[: len(positional)] == positional, method
        assert not [each for each in old_arguments if each not in new_arguments], method
        assert all(each["default"] for each in new_arguments if each not in old_arguments), method
