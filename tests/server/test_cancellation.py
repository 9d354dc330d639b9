"""Checkpoints in the real extractor."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from mner.cancellation import Cancelled, checkpoint, supervised


def test_a_cancelled_batch_is_not_taken_for_a_failed_record(extractor, caplog):
    passed = itertools.count()
    with supervised(lambda: next(passed) >= 3), pytest.raises(Cancelled):
        list(extractor.annotate_stream(["咳嗽", "头痛"]))
    assert next(passed) == 4, "it stops at the first checkpoint that says so"
    assert not caplog.records
    assert extractor.annotate("咳嗽").entities


def test_other_threads_are_not_cancelled():
    with supervised(lambda: True), ThreadPoolExecutor() as pool:
        assert pool.submit(checkpoint).exception() is None
        with pytest.raises(Cancelled):
            checkpoint()
