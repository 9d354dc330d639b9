"""Units as records spell them, in plain text, and as UCUM does."""

import functools
import re
from collections.abc import Iterable


def _table(spellings: dict[str, str]) -> dict[str, str]:
    return {each: ucum for ucum, words in spellings.items() for each in words.split(",")}


def any_of(words: Iterable[str]) -> str:
    """A pattern that tries the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})"


TIMES = _table(
    {
        "s": "s,sec,secs,second,seconds,秒,秒钟",
        "min": "min,mins,minute,minutes,分,分钟",
        "h": "h,hr,hrs,hour,hours,小时,时,钟头",
        "d": "d,day,days,天,日",
        "wk": "w,wk,wks,week,weeks,周,星期,礼拜",
        "mo": "mo,mos,month,months,月",
        "a": "y,yr,yrs,year,years,年",
    }
)
DOSES = _table(
    {
        "g": "g,gm,gram,grams,克",
        "mg": "mg,mgs,㎎,milligram,milligrams,毫克",
        "ug": "ug,μg,mcg,㎍,microgram,micrograms,微克",
        "ng": "ng,纳克",
        "L": "l,liter,liters,litre,litres,升",
        "mL": "ml,mls,cc,㎖,毫升",
        "mmol": "mmol,毫摩尔",
        "meq": "meq",
        "U": "u,unit,units,单位",
        "[IU]": "iu,international units,国际单位",
        "[drp]": "drop,drops,gtt,滴",
        "{tablet}": "tab,tabs,tablet,tablets,pill,pills,片",
        "{capsule}": "cap,caps,capsule,capsules,粒",
        "{puff}": "puff,puffs,spray,sprays,喷,揿,吸",
        "{packet}": "sachet,sachets,袋,包",
        "{vial}": "vial,vials,ampoule,ampoules,支,瓶",
        "{pill}": "丸",
    }
)
_MEASURES = DOSES | _table(
    {
        "%": "%",
        "kg": "kg,㎏,公斤,千克",
        "[lb_av]": "lb,lbs,pounds",
        "pg": "pg",
        "fL": "fl",
        "mol": "mol",
        "umol": "umol,μmol,微摩尔",
        "nmol": "nmol",
        "pmol": "pmol",
        "mosm": "mosm,mosmol",
        "mU": "mu",
        "uU": "uu,μu",
        "kU": "ku",
        "m[IU]": "miu",
        "u[IU]": "uiu,μiu",
        "m": "m,米",
        "cm": "cm,㎝,厘米",
        "mm": "mm,㎜,毫米",
        "m2": "m2,m²,㎡",
        "cm2": "cm2,cm²",
        "ms": "ms,msec,毫秒",
        "Cel": "℃,c,°c,° c,ºc,oc,度,摄氏度,degrees c,degrees celsius,celsius",
        "[degF]": "℉,f,°f,° f,degrees f,degrees fahrenheit,fahrenheit",
        "mm[Hg]": "mmhg,mm hg,mm/hg,毫米汞柱",
        "cm[H2O]": "cmh2o,cm h2o",
        "mm[H2O]": "mmh2o,mm h2o",
        "kPa": "kpa",
        "/min": "bpm",
        "{copies}": "copies,拷贝",
        "{score}": "分",
        "": "次,个,beats,breaths,cells,times",
    }
)
_MEASURES |= {word: ucum for word, ucum in TIMES.items() if ucum in ("s", "min") and word != "分"}
_DIVISORS = TIMES | _table(
    {
        "L": "l,升,liter,litre",
        "dL": "dl",
        "mL": "ml,毫升",
        "uL": "ul,μl,mcl",
        "mm3": "mm3,mm³,cumm",
        "kg": "kg,㎏,公斤",
        "g": "g",
        "mg": "mg",
        "mol": "mol",
        "mmol": "mmol",
        "m2": "m2,m²,m^2,㎡",
        "cm2": "cm2,cm²",
        "(24.h)": "24h,24 h,24hr,24 hours,24小时",
        "{1.73_m2}": "1.73m2,1.73 m2,1.73m²,1.73 m²",
        "[HPF]": "hp,hpf",
        "[LPF]": "lp,lpf",
        "{dose}": "次,dose",
    }
)

# Chinese orders run together, as in 150mgivgttd1.
WORD_END = r"(?:(?![a-z])|(?=iv|po|im|ih|civ|[bt]id|q[\dndw]|d\d))"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_BY = any_of(_DIVISORS)
_PER = rf"(?:(?: ?/ ?| per |[·.](?=[dh]\b|min)){_BY}{WORD_END}|/\({_BY}[·.*]{_BY}\))"
# Copying flattens 10⁹ to 109.
_POWER = (
    r"(?:[x×*] ?10 ?(?:[\^~*e]|\*\*)?|10 ?[\^~*e]"
    rf"|10(?=[{_SUPERSCRIPTS}]))[\d{_SUPERSCRIPTS}]{{1,2}}"
)
_MULTIPLE = rf"{_POWER}|(?<![a-z ])e\+?\d\d?|万|million|k(?=/)|(?<![a-z ])k\b"

# Per litre, it would be a concentration.
DOSE_UNIT = (
    rf"(?:万|million )?{any_of(DOSES)}{WORD_END}(?:(?! ?/ ?(?:[dmuμ]?l|mm|毫?升)){_PER}){{0,2}}+"
)
UNIT = (
    rf"(?:(?:{_MULTIPLE}) ?)?(?:{any_of(_MEASURES)}{WORD_END}(?:{_PER}){{0,2}}|(?:{_PER}){{1,2}})"
    rf"|{_MULTIPLE}"
)
_PARTS = re.compile(rf"(?P<multiple>{_MULTIPLE})? ?(?P<measure>{any_of(_MEASURES)}{WORD_END})?")
_DIVISOR = re.compile(rf"(?:/[ (]?|per |[·.*])({_BY})")
_EXPONENTS = {"万": "4", "million": "6", "k": "3"}


@functools.lru_cache(maxsize=1024)
def ucum(unit: str) -> str | None:
    """Of a match of `UNIT` or `DOSE_UNIT`: `×10⁹/l` is `10*9/L`, and `万u` is `10*4.U`."""
    parts = _PARTS.match(unit)
    assert parts
    factors = [_MEASURES.get(parts["measure"])]
    if multiple := parts["multiple"]:
        digits = multiple if multiple[0] == "e" else multiple.partition("10")[2]
        exponent = digits.translate(str.maketrans(_SUPERSCRIPTS, "0123456789")).lstrip(" ^~*e+")
        factors.insert(0, f"10*{_EXPONENTS.get(multiple) or int(exponent)}")
    divisors = [_DIVISORS[each] for each in _DIVISOR.findall(unit, parts.end())]
    return "/".join([".".join(filter(None, factors)), *divisors]) or None
