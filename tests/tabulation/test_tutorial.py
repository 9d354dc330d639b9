"""The tutorials' commands run, and give the tables that the pages show."""

import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from tests.cli.command import ROOT, in_process
from tests.tabulation.studies import read


def list_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.S | re.M)


def list_tables(page):
    for table in re.findall(r"(?:^\|.*\n)+", page, re.M):
        header, _, *rows = (
            [cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()
        )
        yield [dict(zip(header, row, strict=True)) for row in rows]


def narrow(rows, columns):
    return [{column: row[column] for column in columns} for row in rows]


@pytest.mark.parametrize("language", ["", ".zh"], ids=["en", "zh"])
def test_the_tutorial(language, monkeypatch, caplog):
    page = (ROOT / f"docs/tutorial{language}.md").read_text("utf-8")
    for line in "".join(list_blocks(page, "sh")).splitlines():
        match shlex.split(line):
            case ["cp", "-r", source, target]:
                shutil.copytree(ROOT / source, target)
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case [program, *arguments]:
                assert program == "mner"
                in_process(*arguments)
    assert not caplog.messages

    assert list_blocks(page, "toml") == [Path(f"variables{language}.toml").read_text("utf-8")]
    assert list_blocks(page, "text")[0].strip() in Path(f"notes{language}.csv").read_text("utf-8")
    patients, evidence = list_tables(page)
    assert narrow(read(), patients[0]) == patients
    cell = evidence[0]["variable"], evidence[0]["patient_id"]
    behind = [r for r in read("study.evidence.csv") if (r["variable"], r["patient_id"]) == cell]
    assert narrow(behind, evidence[0]) == evidence
    assert openpyxl.load_workbook("study.xlsx").sheetnames == ["patients", "evidence"]
