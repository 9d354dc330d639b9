"""A new setting and a new operation need no change to the flags, the runner or the shards."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from mner import MnerError, RecordError
from mner.cli.jobs import RecordJob
from mner.cli.main import app
from mner.cli.options import Sources, expand_flags, list_given_flags
from mner.cluster import shards
from mner.export.layouts import Layout
from mner.operations import Operation
from mner.settings import Flag, Settings


@dataclass(frozen=True, kw_only=True)
class MoreSettings(Settings):
    words: Annotated[tuple[Path, ...], Flag("--words", help="Words.", parse_as=list[Path])] = ()


@dataclass(frozen=True)
class Repeated:
    id: str
    text: str = ""
    model: str = ""
    error: RecordError | None = None


def repeat_batch(extractor, requests):
    return [
        each.refusal() or Repeated(each.record.id, each.record.text * each.options)
        for each in requests
    ]


REPEAT = Operation(
    name="repeat",
    default_options=1,
    check_options=lambda times: None,
    answer_batch=repeat_batch,
    make_failure=lambda record_id, error: Repeated(record_id, error=error),
)


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "_load_extractor", lambda settings: None)
    monkeypatch.setattr("mner.export.writers._CHUNK_SECONDS", 1e9)
    Path("in.csv").write_text(
        "id,text\n" + "".join(f"{number},{number}\n" for number in range(250))
    )
    Path("words").write_text("a")
    return RecordJob(
        sources=Sources(inputs=("in.csv",)),
        settings=MoreSettings(words=(Path("words"),)),
        options=2,
        layout=Layout(name="lines", render=lambda record, result, tally: f"{result.text}\n"),
        output=Path("out"),
    )


def run(job, stop_after=None):
    """Runs the job through shards, and returns how many records an earlier run had answered."""
    work = shards.Work(operation=REPEAT, options=job.options, settings=job.settings)
    resumed_at = []

    def answer(records, skipped):
        resumed_at.append(skipped)
        (shard,) = shards.pack_shards(records, work)
        yield from shards.unpack_answers(shards.answer_shard(shard, work))[:stop_after]
        if stop_after:
            raise MnerError("cut short")

    job.run(answer, models=[])
    return resumed_at[0]


@pytest.mark.parametrize(("words", "kept"), [("a", 100), ("b", 0)])
def test_another_operation_resumes_unless_a_new_settings_file_has_changed(job, words, kept):
    with pytest.raises(MnerError, match="cut short"):
        run(job, stop_after=150)
    Path("words").write_text(words)
    assert run(replace(job, settings=replace(job.settings, device="cpu"))) == kept
    assert Path("out").read_text().split() == [f"{number}{number}" for number in range(250)]


def test_a_new_settings_file_is_never_overwritten(job):
    with pytest.raises(MnerError, match="also an input"):
        replace(job, output=Path("words"))


def test_a_new_field_becomes_a_flag():
    given, command = [], typer.Typer()

    @command.command()
    @expand_flags
    def take(settings: MoreSettings):
        given.append(pickle.loads(pickle.dumps(settings)))

    for arguments in ("", "--words a --words b --terms c"):
        CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    assert given == [MoreSettings(), MoreSettings(words=(Path("a"), Path("b")), terms=(Path("c"),))]
    assert list(map(list_given_flags, given)) == [[], ["--terms", "--words"]]


@pytest.mark.parametrize("name", ["extract", "batch", "serve"])
def test_each_command_takes_every_setting(name):
    parameters = typer.main.get_command(app).commands[name].params
    assert {each.name for each in parameters} >= vars(Settings()).keys()
