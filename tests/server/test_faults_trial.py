"""The check in `benchmarks/faults.py` sees each way in which an output can be wrong."""

import pytest

from benchmarks.faults import compare

A, B, C = ({"id": str(n), "entities": [{"start": n, "end": 9, "label": "drug"}]} for n in range(3))


@pytest.mark.parametrize(
    ("results", "verdicts"),
    [
        ([A, B, C], {}),
        ([A, B], {"lost": 1}),
        ([A, B, B, C], {"doubled": 1}),
        ([A, C, B], {"out of order": 1}),
        ([A, C | {"id": "1"}, C], {"refused or changed": 1}),
        ([A, {"id": "1", "error": {"code": "INTERNAL"}}, C], {"refused or changed": 1}),
    ],
)
def test_verdicts(results, verdicts):
    assert +compare(results, [A, B, C]) == verdicts
