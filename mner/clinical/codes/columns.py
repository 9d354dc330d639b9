"""Works out which column of a term table holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mner.clinical.codes.wording import spelling

_SUBJECT = (
    "(?:icd(?:9|10|11)?(?:cm)?|snomed(?:ct)?|loinc|atc|mesh|concept|term|item|preferred|standard"
    "|disease|diagnosis|drug|procedure|test|display|long|chinese"
    "|疾病|诊断|药品|药物|手术|操作|项目|术语|检验|检查|概念|标准|主要|医保|院内|中文)"
)
_CODE = re.compile(rf"{_SUBJECT}*(?:codes?|编码|代码)|icd(?:9|10|11)?(?:cm)?码?")
_ID = re.compile(rf"{_SUBJECT}*(?:id|cui|编号)")
_NAME = re.compile(rf"{_SUBJECT}*(?:names?|term|display|名称?)")
_VAGUE_NAME = re.compile(rf"{_SUBJECT}*(?:description|title|label|text|描述)?|通用名称?")
_SYNONYMS = re.compile(
    rf"(?:{_SUBJECT}*(?:synonyms?|alias(?:es)?|abbreviations?|(?:other|english|brand)names?"
    r"|同义词|近义词|别名|别称|又名|俗称|简称|缩写|(?:英文|商品|通用)名?称?)|name|名称)\d*"
)
_SYSTEM = re.compile("(?:code|coding)?system|vocabulary(?:id)?|(?:编码|代码)?(?:体系|系统)")
_LABEL = re.compile("(?:entity)?label|标签|实体类[型别]")
_CODE_LIKE = re.compile(r"(?=.*\d)[\w.:/+*†×-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Columns:
    code: int
    name: int
    synonyms: tuple[int, ...] = ()
    system: int | None = None
    label: int | None = None
    # Cells from here on have no heading.
    width: int = 2
    # Whether those cells are further synonyms.
    is_open_ended: bool = True


def _heading(cell: str) -> str:
    return spelling(re.sub("[(（].*[)）]", "", cell)).replace(" ", "")


def heads_no_name(row: Sequence[str]) -> bool:
    """Whether a heading says that its column holds neither codes nor names."""
    return any(_SYSTEM.fullmatch(each) or _SYNONYMS.fullmatch(each) for each in map(_heading, row))


def named_columns(row: Sequence[str]) -> Columns | None:
    """`None` unless the row is a header."""
    headings = list(map(_heading, row))

    def find(*patterns: re.Pattern[str], besides: Sequence[int] = ()) -> list[int]:
        return [
            index
            for pattern in patterns
            for index, heading in enumerate(headings)
            if heading and index not in besides and pattern.fullmatch(heading)
        ]

    codes = find(_CODE, _ID)
    names = find(_NAME, _VAGUE_NAME, besides=codes)
    if not codes or not names:
        return None
    taken = [codes[0], names[0]]
    synonyms = find(_SYNONYMS, besides=taken)
    width = max(index for index, cell in enumerate(row) if cell) + 1
    return Columns(
        codes[0],
        names[0],
        tuple(synonyms),
        system=next(iter(find(_SYSTEM)), None),
        label=next(iter(find(_LABEL, besides=taken)), None),
        width=width,
        is_open_ended=width - 1 in synonyms,
    )


def unnamed_columns(row: Sequence[str]) -> Columns | None:
    """`None` unless one of the first two cells looks like a code.

    If both do, the first is the code, unless it could be the number of the row.
    """
    if len(row) < 2 or not all(row[:2]):
        return None
    first, second = (_CODE_LIKE.fullmatch(cell) for cell in row[:2])
    if first:
        return None if second and row[0].isdigit() else Columns(0, 1)
    return Columns(1, 0) if second else None
