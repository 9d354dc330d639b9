"""Finds the single findings that the heading of an ICD category names."""

from mner.patterns import lazy_pattern

# It has no number, which tells codes apart, and no abbreviation, which may be of a part only.
_OTHER_NAME = lazy_pattern(r"[^\[]+\[((?:(?![A-Z]{2})[^\[\]\d]){2,})\]")
_RESIDUAL = lazy_pattern("其他(?:和原因不明的|和未特指的)?(?!特指)(.{2,})")
_HEAD = "(?:恶性肿瘤|良性肿瘤|结石|炎)"
# A word such as 急性 or 先天性 may govern both parts, so a heading that has one is not split.
_PART = "(?:(?![性的伴有]|其他|未特指)[\u4e00-\u9fff]){1,6}?"
_SHARED_HEAD = lazy_pattern(f"({_PART})(?<![炎瘤石])和({_PART})的?({_HEAD})")
_EITHER = lazy_pattern(f"({_PART})和({_PART})")
_EITHER_WORD = lazy_pattern("([A-Za-z][a-z-]{4,}) and ([a-z]{5,})")


def members(heading: str) -> list[str]:
    """Returns the findings in a heading.

    急性鼻咽炎[感冒] has 感冒, 其他贫血 has 贫血, and 肾和输尿管结石 has 肾结石 and 输尿管结石.
    """
    if match := _OTHER_NAME.fullmatch(heading) or _RESIDUAL.fullmatch(heading):
        return [match[1]]
    if match := _EITHER_WORD.fullmatch(heading):
        return list(match.groups())
    if "和" not in heading:
        return []
    if match := _SHARED_HEAD.fullmatch(heading):
        return [match[1] + match[3], match[2] + match[3]]
    if (match := _EITHER.fullmatch(heading)) and _are_both_whole(*match.groups()):
        return list(match.groups())
    return []


def _are_both_whole(first: str, second: str) -> bool:
    """Whether each part is a whole name, as in 恶心和呕吐. In 角膜瘢痕和混浊, 混浊 is not."""
    is_parallel = len(first) <= len(second) and (len(second) == 2 or first[-1] == second[-1])
    return is_parallel or first[0] == second[0]
