"""The slim install agrees with pyproject.toml, and does all but train and evaluate."""

import ast
import json
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mner.errors import MnerError
from mner.training import word_vectors
from tests.cli.command import RECORDS, ROOT
from tests.slim import PINS, make_slim_environment

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DEPENDENCIES = list(map(Requirement, PROJECT["dependencies"]))
# tokenizers wants huggingface-hub only to download.
LEFT_OUT = {"gensim", "huggingface-hub", "pyarrow", "sqlalchemy", "torch", "transformers"}
TERMS, WARD = ROOT / "examples/terms.csv", ROOT / "examples/ward"
COLUMNS = ["--patient-column=患者号", "--date-column=记录日期", "--text-column=病历内容"]

# Runs commands in one process, and then prints how each ended.
RUN_COMMANDS = """
import json, sys
from mner.cli.main import main

endings = []
for arguments in json.load(sys.stdin):
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as ending:
        endings.append(ending.code)
print(json.dumps(endings))
"""


def test_the_pins_are_the_dependencies_and_theirs_within_every_range():
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in PINS}
    waiting, reached = list(DEPENDENCIES), set()
    for requirement in waiting:
        name = canonicalize_name(requirement.name)
        if name in LEFT_OUT or (requirement.marker and not requirement.marker.evaluate()):
            continue
        assert name in versions, "add it to requirements-slim.txt"
        assert versions[name] in requirement.specifier, requirement
        if name not in reached:
            reached.add(name)
            waiting += map(Requirement, metadata.requires(name) or [])
    assert reached == set(versions)


def find_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=module, level=0):
                yield module
            case ast.Call(func=ast.Name(id="import_extra"), args=[ast.Constant(value=module)]):
                yield module


def test_whatever_the_package_imports_is_a_dependency():
    paths = [*ROOT.glob("mner/**/*.py"), *ROOT.glob("server/mner_server/**/*.py")]
    modules = {module.partition(".")[0] for path in paths for module in find_imports(path)}
    declared = {each.name for each in DEPENDENCIES} | {"ray", "sentencepiece"}  # the extras
    providers = metadata.packages_distributions()
    undeclared = [
        module
        for module in modules - sys.stdlib_module_names - {"mner", "mner_server"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert not undeclared


@pytest.fixture(scope="module")
def slim_python(tmp_path_factory):
    python, site = make_slim_environment(tmp_path_factory.mktemp("slim"))
    (site / "mner.pth").write_text(f"{ROOT}\n{ROOT / 'server'}\n")
    return python


def run_commands(python, folder, *commands):
    """Returns the exit status of each command, or the line that it ended with."""
    done = subprocess.run(
        [python, "-I", "-c", RUN_COMMANDS],
        input=json.dumps(commands, default=str),
        capture_output=True,
        encoding="utf-8",
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_everyday_commands_need_nothing_else(slim_python, tmp_path):
    """test_install.py runs the server in the same environment."""
    (tmp_path / "field.txt").write_text("社区获得性肺炎", "utf-8")
    (tmp_path / "note.txt").write_text("肺炎。电话：13800138000。", "utf-8")
    (tmp_path / "key").write_text("an invented key that is long enough to use")
    commands = [
        ["extract", RECORDS, "--terms", TERMS, "--format", "html", "--output", "page.html"],
        ["extract", RECORDS, "--format", "xlsx", "--output", "facts.xlsx"],
        ["extract", WARD / "notes.zh.csv", *COLUMNS, "--output", "facts.jsonl"],
        ["tabulate", "facts.jsonl", "--variables", WARD / "variables.zh.toml", "--output", "t.csv"],
        ["code", "field.txt", "--terms", TERMS, "--output", "codes.jsonl"],
        ["deidentify", "note.txt", "--mode=surrogate", "--key-file=key", "--output=safe.jsonl"],
        ["info"],
        ["--help"],
    ]
    assert run_commands(slim_python, tmp_path, *commands) == [0] * len(commands)
    assert "阿莫西林" in (tmp_path / "page.html").read_text("utf-8")
    assert "J18.9" in (tmp_path / "codes.jsonl").read_text("utf-8")
    safe = json.loads((tmp_path / "safe.jsonl").read_bytes())["text"]
    assert safe.startswith("肺炎")
    assert "13800138000" not in safe
    assert len((tmp_path / "t.csv").read_text("utf-8").splitlines()) > 1


def test_the_other_commands_say_what_to_install(slim_python, tmp_path):
    (tmp_path / "gold.bio").write_text("头 B-symptom\n痛 I-symptom\n", "utf-8")
    endings = run_commands(
        slim_python,
        tmp_path,
        ["corpus", "check", "gold.bio"],
        ["train", "abs-hdl", "--train=gold.bio", "--dev=gold.bio", "--output=model"],
        ["distill", RECORDS, "--teacher=zh-clinical", "--dev=gold.bio", "--output=model"],
        ["evaluate", "--data=gold.bio"],
        ["extract", RECORDS, "--device=cuda"],
        ["extract", RECORDS, "--format=parquet", "--output=facts.parquet"],
        ["extract", "sqlite:///notes.db", "--query=select 1"],
    )
    assert endings == [
        0,
        "mner: mner train needs torch; pip install torch",
        "mner: mner distill needs torch; pip install torch",
        "mner: mner evaluate needs torch; pip install torch",
        "mner: the device cuda needs torch; pip install torch",
        "mner: writing Parquet needs pyarrow; pip install pyarrow",
        "mner: reading a database needs sqlalchemy; pip install sqlalchemy",
    ]


def test_without_gensim_on_python_3_14_only_a_binary_word2vec_file_is_refused(
    tmp_path, monkeypatch
):
    for name in ("words.txt", "words.bin"):
        (tmp_path / name).write_text("2 1\n头痛 1\n肺炎 3\n", "utf-8")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "gensim", None)
        patch.setattr(sys, "version_info", (3, 14))
        assert word_vectors.read_word2vec(tmp_path / "words.txt", "utf-8").words == ["头痛", "肺炎"]
        with pytest.raises(MnerError, match=r"words.bin needs gensim.*use Python 3\.13"):
            word_vectors.read_word2vec(tmp_path / "words.bin", "utf-8")
