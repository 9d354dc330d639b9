"""Works out which column of a term table holds what."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mner.clinical.codes.spelling import spelling
from mner.clinical.codes.systems import FINDINGS, INTERVENTIONS, MEDICINES
from mner.patterns import lazy_pattern
from mner.records import Kind

_SUBJECT = (
    "(?:icd(?:9|10|11)?(?:cm)?|snomed(?:ct)?|loinc|atc|mesh|concept|term|item|preferred|standard"
    "|disease|diagnosis|drug|procedure|test|display|long|chinese"
    "|疾病|诊断|药品|药物|手术|操作|项目|术语|检验|检查|概念|标准|主要|医保|院内|中文)"
)
_CODE = lazy_pattern(rf"{_SUBJECT}*(?:codes?|编码|代码)|icd(?:9|10|11)?(?:cm)?码?")
_ID = lazy_pattern(rf"{_SUBJECT}*(?:id|cui|编号)")
_NAME = lazy_pattern(rf"{_SUBJECT}*(?:names?|term|display|名称?)")
_VAGUE_NAME = lazy_pattern(rf"{_SUBJECT}*(?:description|title|label|text|描述)?|通用名称?")
_SYNONYMS = lazy_pattern(
    rf"(?:{_SUBJECT}*(?:synonyms?|alias(?:es)?|abbreviations?|(?:other|english|brand)names?"
    r"|同义词|近义词|别名|别称|又名|俗称|简称|缩写|(?:英文|商品|通用)名?称?)|name|名称)\d*"
)
_SYSTEM = lazy_pattern("(?:code|coding)?system|vocabulary(?:id)?|(?:编码|代码)?(?:体系|系统)")
_LABEL = lazy_pattern("(?:entity)?label|标签|实体类[型别]")
CODE_LIKE = lazy_pattern(r"(?=\S*\d)[\w.:/+*†×-]+", re.ASCII)

# Published tables put more in a heading, as in 北京临床版编码v8.0 or DrugBank ID.
_VERSION = r"(?:v?[\d.]+)?"
_ANY_CODE = lazy_pattern(rf".*(?:编码|代码|code){_VERSION}|drugbankid|curie")
_ANY_NAME = lazy_pattern(rf".*(?:名称|name){_VERSION}|label")
_RXCUI = lazy_pattern("rxcui")
_ASTERISK_CODE = lazy_pattern("附加[代编]码")
_EDITION = lazy_pattern("版|source|target|old|new|[原旧新]")
_SUBJECTS = {
    lazy_pattern("药|剂型|drug|brand|rxcui"): MEDICINES,
    lazy_pattern("手术|操作|procedure"): INTERVENTIONS,
    lazy_pattern("疾病|诊断|disease|diagnosis"): FINDINGS,
}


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
    # In a crosswalk, the name in the other edition.
    former_name: int | None = None
    # The asterisk code that goes with a dagger code.
    asterisk: int | None = None
    # What the headings say of the table, where its codes cannot.
    system_name: str = ""
    kinds: frozenset[Kind] = frozenset()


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
    find = functools.partial(_find, headings)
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
        kinds=_guess_kinds([headings[index] for index in taken]),
    )


def columns_from_published_header(row: Sequence[str]) -> Columns | None:
    """Returns the columns of a crosswalk or a drug list, whose headings are less plain."""
    headings = list(map(_normalise_heading, row))
    find = functools.partial(_find, headings)
    asterisks, synonyms = find(_ASTERISK_CODE), find(_SYNONYMS, besides=find(_NAME))
    codes = find(_RXCUI) or find(_CODE, _ANY_CODE, besides=asterisks)
    names = find(_NAME) or find(_ANY_NAME, besides=synonyms)
    # A list of brand names has no codes, so its generic names stand in.
    is_brand_list = any(heading.startswith(("brand", "商品")) for heading in headings)
    if not names or not (codes or (synonyms and is_brand_list)):
        return None
    code, name, former_name = (codes or names)[0], names[0], None
    later_codes = [index for index in codes if name < index < names[-1]]
    if later_codes and all(_EDITION.search(headings[index]) for index in names):
        code, name, former_name = later_codes[-1], names[-1], name
    return Columns(
        code=code,
        name=name,
        synonyms=tuple(synonyms),
        width=len(row),
        is_open_ended=False,
        former_name=former_name,
        asterisk=next(iter(asterisks), None),
        system_name="RxNorm" if find(_RXCUI) else "",
        kinds=_guess_kinds(headings),
    )


def _find(
    headings: Sequence[str], *patterns: re.Pattern[str], besides: Sequence[int] = ()
) -> list[int]:
    """Returns the columns whose headings match, in the order of the patterns."""
    return [
        index
        for pattern in patterns
        for index, heading in enumerate(headings)
        if heading and index not in besides and pattern.fullmatch(heading)
    ]


def _guess_kinds(headings: Sequence[str]) -> frozenset[Kind]:
    found = [kinds for subject, kinds in _SUBJECTS.items() if any(map(subject.search, headings))]
    return found[0] if len(found) == 1 else frozenset()


def columns_from_values(row: Sequence[str]) -> Columns | None:
    """Returns the columns of a row of terms, or `None` if its first two cells hold no code.

    If both look like codes, the first is the code, unless it could be the number of the row.
    """
    if len(row) < 2 or not all(row[:2]):
        return None
    first, second = (CODE_LIKE.fullmatch(cell) for cell in row[:2])
    if first:
        return None if second and row[0].isdigit() else Columns(code=0, name=1)
    return Columns(code=1, name=0) if second else None
