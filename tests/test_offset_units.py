from hypothesis import given
from hypothesis import strategies as st

from mner import OffsetUnit
from mner.offset_units import recount


@given(st.text("a肺é😷𠀀"), st.data())
def test_offsets_count_the_units_before_them(text, data):
    offsets = data.draw(st.lists(st.integers(0, len(text))))
    utf16, utf8 = (recount(text, offsets, unit) for unit in (OffsetUnit.UTF16, OffsetUnit.UTF8))
    for offset in offsets:
        points = [ord(each) for each in text[:offset]]
        assert utf16[offset] == sum(1 + (point > 0xFFFF) for point in points)
        assert utf8[offset] == sum(1 + (p > 0x7F) + (p > 0x7FF) + (p > 0xFFFF) for p in points)
