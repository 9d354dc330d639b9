import pytest
from hypothesis import given
from hypothesis import strategies as st

from mner.text.windows import cover


@given(st.lists(st.integers(1, 5), max_size=200), st.integers(0, 10), st.integers(5, 30))
def test_cores_tile_the_record_and_keep_their_margins(sizes, margin, room):
    capacity = 2 * margin + room
    windows = list(cover(sizes, capacity, margin))
    cores = [index for window in windows for index in range(window.core_start, window.core_end)]
    assert cores == list(range(len(sizes)))
    for window in windows:
        assert window.start <= window.core_start < window.core_end <= window.end
        assert sum(sizes[window.start : window.end]) <= capacity
        assert window.start == 0 or sum(sizes[window.start - 1 : window.core_start]) > margin
        assert window.end == len(sizes) or sum(sizes[window.core_end : window.end + 1]) > margin


def test_a_record_that_fits_is_one_window():
    assert len(list(cover([1] * 64, capacity=64, margin=8))) == 1


def test_a_token_that_no_core_can_hold_is_refused():
    with pytest.raises(ValueError, match="no room"):
        list(cover([1, 9, 1], capacity=16, margin=4))
