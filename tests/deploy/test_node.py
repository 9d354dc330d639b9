import json
import os
import shutil
import subprocess

import pytest

import mner
from tests.cli.command import ROOT
from tests.server.certificates import issue
from tests.server.running import running
from tests.taggers import POISON, ObservedExtractor

EXAMPLE = ROOT / "examples/node"
pytestmark = pytest.mark.skipif(
    not shutil.which("node") or not (EXAMPLE / "node_modules").is_dir(),
    reason="needs Node.js, and `npm ci` in examples/node",
)


def node(*arguments, **environment):
    return subprocess.run(
        ["node", EXAMPLE / "client.mjs", *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        timeout=60,
    )


def test_javascript_slices_entities_by_utf16_offsets_and_a_bad_record_costs_only_itself():
    with running(ObservedExtractor()) as address:
        done = node(address, "𠀀😷😷咳嗽3天", POISON, "😷否认肺炎")
    found = [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]
    assert found == [
        ("0", 6, 8, "咳嗽", "symptom", "CERTAINTY_PRESENT"),
        ("2", 4, 6, "肺炎", "disease", "CERTAINTY_ABSENT"),
    ]
    assert done.returncode == 3
    assert done.stderr.startswith("record 1: ERROR_CODE_INTERNAL")


def test_tls_and_a_token(tmp_path):
    tls = issue(tmp_path)
    own = mner.Tls(cert=tls.cert, key=tls.key)
    with running(ObservedExtractor(), tls=own, token="right") as address:
        right, wrong = (
            node(address, "头痛", MNER_CA=str(tls.ca), MNER_TOKEN=token)
            for token in ("right", "wrong")
        )
    assert json.loads(right.stdout)["text"] == "头痛"
    assert wrong.returncode == 1
    assert "UNAUTHENTICATED" in wrong.stderr
