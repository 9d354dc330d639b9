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
    """The index of each column of a term table."""

    code: int
    name: int
    synonyms: tuple[int, ...] = ()
    system: int | None = None
    label: int | None = None
    # Cells from here on have no heading.
    width: int = 2
    # Whether those cells are further synonyms.
    is_open_ended: bool = True


def _normalise_heading(cell: str) -> str:
    return spelling(re.sub("[(（].*[)）]", "", cell)).replace(" ", "")


def has_other_heading(row: Sequence[str]) -> bool:
    """Whether the row has a heading for a column of systems or synonyms."""
    return any(
        _SYSTEM.fullmatch(each) or _SYNONYMS.fullmatch(each)
        for each in map(_normalise_heading, row)
    )


def columns_from_header(row: Sequence[str]) -> Columns | None:
    """Returns the columns that a header names, or `None` if the row is not a header."""
    headings = list(map(_normalise_heading, row))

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
        code=codes[0],
        name=names[0],
        synonyms=tuple(synonyms),
        system=next(iter(find(_SYSTEM)), None),
        label=next(iter(find(_LABEL, besides=taken)), None),
        width=width,
        is_open_ended=width - 1 in synonyms,
    )


def columns_from_values(row: Sequence[str]) -> Columns | None:
    """Returns the columns of a row of terms, or `None` if its first two cells hold no code.

    If both look like codes, the first is the code, unless it could be the number of the row.
    """
    if len(row) < 2 or not all(row[:2]):
        return None
    first, second = (_CODE_LIKE.fullmatch(cell) for cell in row[:2])
    if first:
        return None if second and row[0].isdigit() else Columns(code=0, name=1)
    return Columns(code=1, name=0) if second else None
