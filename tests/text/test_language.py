import pytest

from mner.text.language import detect_language


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("氨氯地平 5mg po qd", "zh"),
        ("血钾：K 3.2mmol/L，Na 131mmol/L，Cl 96mmol/L。", "zh"),
        ("K 3.2 mmol/L，Na 131 mmol/L，Cl 96 mmol/L。", "en"),
        ("Mrs Wang (王) has had a cough since Monday.", "en"),
    ],
)
def test_a_record_is_chinese_by_its_characters_and_marks(text, language):
    assert detect_language(text) == language
