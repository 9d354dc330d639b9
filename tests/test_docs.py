"""The examples in the README and the manual run, and their links lead somewhere."""

import csv
import json
import plistlib
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer.main

from docs.write_api import render_api
from mner import Extractor, Options
from mner.cli.main import app
from mner.clinical.normalization import normalize
from mner.clinical.vocabulary import Vocabulary
from mner.doc import Doc
from mner.export import formats
from mner.inputs import paths
from mner.pipeline import for_each_doc
from mner.spans import Span
from mner.tabulation.variables import read_study
from mner.training.recipes import load_recipe
from tests.cli.command import ROOT, in_process
from tests.server.running import Loaded, Server
from tests.tabulation.test_tutorial import list_tables, narrow

PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *ROOT.glob("recipes/*/*.md"),
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("mner/bundled/*/README.md"),
    ]
)
USUAL_ADDRESS = "127.0.0.1:50051"


def blocks(language):
    return [
        pytest.param(block, id=str(page.relative_to(ROOT)))
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    ]


def commands():
    lines = (line for block in blocks("sh") for line in block.values[0].splitlines())
    return sorted({re.sub(r" +[#&].*", "", line) for line in lines if line.startswith("mner ")})


@pytest.fixture(scope="module")
def address():
    with Server(Loaded(Extractor.load())) as server:
        yield server.address


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("program", blocks("python"))
def test_python_runs(program, address, capsys):
    exec(program.replace(USUAL_ADDRESS, address), {})
    assert ("阿莫西林 drug" in capsys.readouterr().out) == ("print(" in program)


@pytest.mark.parametrize("line", [each for each in commands() if "examples/records" in each])
def test_commands_on_the_examples_run(line, address):
    _, *arguments = shlex.split(line.replace(USUAL_ADDRESS, address))
    written = in_process(*arguments)
    for file in Path().rglob("*"):
        written += file.read_text("utf-8") if file.is_file() else ""
    assert "阿莫西林" in written


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_first_screen_shows_rows_that_its_command_writes(name):
    page = (ROOT / name).read_text("utf-8")
    in_process(*shlex.split(re.search("^mner (extract .*)", page, re.M)[1]))
    shown = next(list_tables(page))
    with open("facts.csv", encoding="utf-8-sig", newline="") as file:
        written = narrow(csv.DictReader(file), shown[0])
    assert [row for row in written if row in shown] == shown


@pytest.mark.parametrize("line", commands())
def test_commands_use_only_real_options(line):
    command, (_, *words) = typer.main.get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    known = {name for parameter in command.params for name in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("text", blocks("toml"))
def test_toml_is_a_recipe_variables_or_cues(text):
    Path("example").write_text(text, "utf-8")
    table = tomllib.loads(text)
    if "architecture" in table:
        assert load_recipe("example").architecture == table["architecture"]
    elif re.search(r"^(names|codes) = ", text, re.M):
        assert read_study(Path("example")).variables
    else:
        assert Vocabulary(Path("example")).cues.find(table["absent"]["before"][0])


@pytest.mark.parametrize("text", [each for each in blocks("csv") if "code" not in each.values[0]])
def test_a_word_list_adds_its_names(text):
    Path("words.csv").write_text(text, "utf-8")
    (entity,) = Extractor.load(words="words.csv").annotate("高血压门诊予康复新液。").entities
    assert (entity.text, entity.label, entity.score) == ("康复新液", "drug", 1)


@pytest.mark.parametrize("text", blocks("json"))
def test_json_parses(text):
    assert all(map(json.loads, re.split(r"\n(?=\{)", text)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_reference_is_what_the_docstrings_say():
    assert (ROOT / "docs/api.md").read_text("utf-8") == render_api(), "run make api"


def example(name, page="CONTRIBUTING.md"):
    """Runs the page's example that defines `name`, and returns that."""
    (program,) = (
        each.values[0] for each in blocks("python") if each.id == page and name in each.values[0]
    )
    exec(program, defined := {})
    return defined[name]


def test_the_guides_stage_adds_its_layer():
    text, offsets = normalize("１９９８年手术")
    doc = Doc(source="", text=text, offsets=offsets, options=Options())
    for_each_doc(example("find_years"))([doc])
    assert doc.layers == {"years": [Span(0, 4, "year")]}


def test_the_guides_reader_and_writer_work_in_the_command(monkeypatch):
    monkeypatch.setitem(paths._READERS, ".plist", example("read_plist"))
    monkeypatch.setitem(formats._LAYOUTS, formats.Format.CSV, example("LAYOUT"))
    Path("notes.plist").write_bytes(plistlib.dumps([{"id": "a", "text": "诊断：肺炎"}]))
    assert in_process("extract", "notes.plist", "--format", "csv").split() == [
        "record,entities",
        "1,1",
    ]
