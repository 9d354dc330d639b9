"""`mner code`, in this process and through a server."""

import json
import re
from pathlib import Path

import pytest

from mner import Extractor, MnerError, Options
from tests.cli.command import ROOT, in_process
from tests.server.running import Loaded, Server

FIELDS = "id,出院诊断\n1,左侧肺炎；胃炎伴出血\n2,\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fields.csv").write_text(FIELDS, "gb18030")
    Path("terms.dat").write_text("J18.900 肺炎\nK29.700 胃炎\nK92.200 胃出血\n", "utf-8")


def run(*options):
    reading = ("fields.csv", "--encoding", "gb18030", "--text-column", "出院诊断")
    return list(map(json.loads, in_process("code", *reading, *options).splitlines()))


def test_a_column_is_coded_alike_here_and_by_a_server():
    here = run("--terms", "terms.dat", "--table-encoding", "utf-8", "--candidates", 2)
    parts = [(each["text"], each["codes"][0]["code"]) for each in here[0]["entities"]]
    assert parts == [("左侧肺炎", "J18.900"), ("胃炎", "K29.700"), ("出血", "K92.200")]
    assert all(each["candidates"][0] == each["codes"][0] for each in here[0]["entities"])
    with Server(Loaded(Extractor.load("zh-clinical", terms="terms.dat"))) as server:
        assert run("--server", server.address, "--candidates", 2) == here


def test_a_recognised_system_reaches_fhir_as_its_uri():
    bundle, _ = run("--terms", "terms.dat", "--table-encoding", "utf-8", "--format", "fhir")
    (coding,) = bundle["entry"][0]["resource"]["code"]["coding"]
    assert (coding["system"], coding["code"]) == ("http://hl7.org/fhir/sid/icd-10", "J18.900")


@pytest.mark.parametrize(
    ("options", "advice"), [([], "--terms"), (["--terms", "terms.dat"], "--table-encoding utf-8")]
)
def test_a_missing_or_garbled_table_is_refused_with_advice(options, advice):
    with pytest.raises(MnerError, match=advice):
        run(*options)


def test_the_documented_table_links_what_the_page_says():
    page = (ROOT / "docs/codes.md").read_text("utf-8")
    Path("terms.csv").write_text(re.search("```text\n(code,name.*?)```", page, re.S)[1], "utf-8")
    extractor = Extractor.load("zh-clinical", terms="terms.csv")
    parts = extractor.annotate("Ⅱ型糖尿病；1型糖尿病", Options(as_field=True)).entities
    assert [[code.code for code in each.codes] for each in parts] == [["E11"], []]
