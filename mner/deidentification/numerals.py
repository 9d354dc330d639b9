"""Reads and writes the small numbers in dates and ages, in digits or in Chinese characters."""

CHINESE_DIGITS = "〇一二三四五六七八九"
_VALUES = {character: value for value, character in enumerate(CHINESE_DIGITS)}
_VALUES |= dict.fromkeys("零○o", 0)
_TENS = str.maketrans({"廿": "二十", "卅": "三十", "初": "", "正": "一", "元": "一", "腊": "十二"})
_FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")


def read_number(text: str) -> int:
    """Returns the value of `05`, `二十五` or `二〇二四`."""
    if text.isdecimal():
        return int(text)
    tens, ten, ones = text.translate(_TENS).rpartition("十")
    if ten:
        return 10 * _VALUES.get(tens, 1) + _VALUES.get(ones, 0)
    return int("".join(str(_VALUES[character]) for character in ones))


def write_number(value: int, like: str, width: int = 1) -> str:
    """Writes a number in the script of `like`. Digits are padded with zeros to `width`."""
    if like.isdecimal():
        digits = f"{value:0{width}}"
        return digits if like.isascii() else digits.translate(_FULL_WIDTH)
    if value >= 100:
        return "".join(CHINESE_DIGITS[int(digit)] for digit in str(value))
    tens, ones = divmod(value, 10)
    return (
        f"{CHINESE_DIGITS[tens] * (tens > 1)}{'十' * (tens > 0)}{CHINESE_DIGITS[ones] * (ones > 0)}"
    )
