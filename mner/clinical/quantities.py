"""Patterns for doses, frequencies, routes, durations and values, and what their matches mean."""

import functools
import re
from typing import NamedTuple

from mner.clinical.units import DOSE_UNIT, TIMES, UNIT, any_of, ucum


class Quantity(NamedTuple):
    """The fields of an `Attribute` that follow its text."""

    value: float | None = None
    comparator: str | None = None
    low: float | None = None
    high: float | None = None
    unit: str | None = None


_HAN_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
_HAN_POWERS = {"十": 10, "百": 100, "千": 1000}
_ENGLISH = "one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: float(value) for value, word in enumerate(_ENGLISH.split(), start=1)}
_WORDS |= {"a": 1, "an": 1, "half": 0.5, "half a": 0.5, "half an": 0.5, "半": 0.5, "½": 0.5}
_WORDS |= {"once": 1, "twice": 2, "thrice": 3, "other": 2, "fourteen": 14, "twenty": 20}
_COMPARATORS = {
    word: sign
    for sign, words in {
        "<": "<,小于,低于,少于,不足,不到,less than,below,under",
        "<=": "<=,≤,≦,不超过,up to,at most",
        ">": ">,大于,高于,超过,more than,greater than,above,over",
        ">=": ">=,≥,≧,至少,at least",
    }.items()
    for word in words.split(",")
}

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,3}(?!\d)|\d{1,9})(?:\.\d{1,6})?(?!\d)|\.\d{1,6}"
_HAN = "[一二两三四五六七八九十][零一二两三四五六七八九十百千]{0,5}|半"
_SPELT = rf"{any_of(_ENGLISH.split())}\b|fourteen|twenty|half(?: an?)?\b"
_NUMBER = rf"(?:{_DIGITS}|{_HAN}|{_SPELT})"
_TO = r" ?(?:--?|~|〜|至|到|to) ?"
_BOUND = rf"(?:{any_of(_COMPARATORS)} ?)?"
_COUNT = rf"{_NUMBER}(?:{_TO}{_NUMBER})?"
_TIME = any_of(TIMES)
_LONG_TIME = any_of(word for word, unit in TIMES.items() if unit != "s" and word not in "分时")
# Not the tail of a word, of a date or of a number with a decimal comma.
START = r"(?<![a-z\d.])(?<!\d[,/-])"

DOSE = (
    rf"(?:(?:{_DIGITS})(?:/(?:{_DIGITS})){{1,2}}|½|{_BOUND}{_COUNT}(?: \(\d\))?)[ -]?{DOSE_UNIT}"
    # Orders often leave the unit out: 0.5 qd po.
    r"|\d{1,4}(?:\.\d{1,3})?(?= (?:po|iv|ivgtt|[btq]id|q[dn]|qhs|daily)\b)"
    r"|\d\.\d{1,3}(?= ?(?:口服|静[滴脉点]|每?日.次))"
)
FREQUENCY = (
    rf"(?:每|一|1(?![\d.]))(?:隔)?{_NUMBER}?个?(?:{_TIME}|[晚晨早])[服用]?{_COUNT}次"
    rf"|{_COUNT} ?(?:次|times?|x) ?/ ?{_TIME}"
    rf"|{_COUNT}{_TIME}[一1]次|[日周]{_COUNT}次|隔[日天周](?:[一1]次)?|早中?晚各?(?:[一1]次)?"
    r"|每(?:[日天晚晨周月]|\d+小时)"
    r"|睡前|必要时|按需|顿服|三餐前|[1-4]/[日天]|before meals|\d\d?[ -]hourly|st"
    rf"|(?:once|twice|thrice|{_COUNT}[ -]?(?:times|x))[ -](?:(?:an?|per|each|every) {_TIME}"
    r"|daily|weekly|monthly|nightly)"
    rf"|(?:every|each) (?:other |{_COUNT}[ -]?)?(?:{_TIME}|morning|evening|night)"
    rf"|q\.? ?{_COUNT} ?{_TIME}|q\.?[odi]?\.?d|[bt]\.?i\.?[dw]|[bt]ds|qds|bd|q[nwmh]|q\.?h\.?s"
    r"|q[ap]m|p\.?r\.?n"
    r"|per day|daily|nightly|weekly|monthly|hourly|at bedtime|at night|as needed|as required|once"
    r"|stat"
)
ROUTE = (
    r"(?:持续)?静脉(?:滴注|注射|推注|输注|泵入|点滴|滴入|输液|给药)?|静[滴注推点]"
    r"|(?:肌肉|肌内|皮下|皮内|鞘内|腹腔|局部)(?:注射|灌注)"
    r"|肌注|皮下|口服|内服|舌下(?:含服|含化)?|含服|嚼服|冲服|雾化(?:吸入)?|吸入|外[用敷涂]|泵入"
    r"|鼻饲|灌肠|纳肛|塞肛|滴[眼鼻耳]|喷鼻"
    r"|iv ?(?:gtt|drip|push|infusion)|iv[pd]|ivpb|civ|i\.?v|p\.?o|i\.?m|i\.?h|i\.?p|s\.?[cql]|subq"
    r"|subcut|pr"
    r"|(?:oral|topical|rectal|vaginal|sublingual|transdermal|intrathecal|intravitreal"
    r"|(?:intra)?nasal"
    r"|intravenous|intramuscular|subcutaneous|intraperitoneal)(?:ly| infusion| injection)?"
    r"|by mouth|per os|per rectum|inhaled|inhalation|nebuli[sz]e[dr]|nebs?|infusions?|drip|gtt"
)
DURATION = (
    rf"{_BOUND}(?:(?!(?:19|20)\d\d){_COUNT}|(?:a couple(?: of)?|an?|several|a few|few|many)\b"
    r"|十?[数多几])[余多+]?[ -]?(?:more )?个?[半多]?"
    rf"{_LONG_TIME}(?![a-z])[余多半]?+"
    r"(?![前后内来期份\d]|[以之][前后]|[一1两二三]次|/"
    r"| ?(?:ago|before|after|later|earlier|prior|old|post)\b|-old)"
)
_SIGNED = rf"(?:(?<=[ :=])-)?(?:{_DIGITS})"
NUMERIC = (
    rf"(?:(?:\d{{2,3}}[-~])?\d{{1,3}} ?/ ?\d{{1,3}}(?:[-~]\d{{2,3}})?(?![\d/])|1:\d{{1,5}}"
    rf"|{_BOUND}{_SIGNED}(?:%?{_TO}(?:{_DIGITS}))?)"
    rf"(?![-./:]\d|,\d{{1,2}}(?![\d.、]))(?: ?(?![cf](?:/|\. ?diff))(?:{UNIT})|\+"
    r"|(?= ?(?:[,;、。)(↑↓*】\]\n\"]|\.(?!\d)|$|左右|[及和与]"
    r"|(?:and|with|on|in|at|but|from|to|today)\b)| [^ ]))"
)
QUALITY = (
    r"[弱强]?阳性|阴性|正常|未见(?:明显)?异常|无(?:明显)?异常|[升增偏]高|[降减偏]低|下降|减少|增多"
    r"|\( ?(?:[1-4]?\+{1,4}|[-±]) ?\)|\+{1,4}(?![\w+])|[↑↓]"
    r"|(?:within (?:the )?(?:normal|reference) (?:limits?|ranges?)|wnl|(?:ab)?normal|negative"
    r"|positive|neg|pos"
    r"|unremarkable|elevated|increased|raised|decreased|reduced|high|low|undetectable"
    r"|non-?reactive)\b(?!-)"
)

_AMOUNT = re.compile(
    rf"(?P<bound>{any_of(_COMPARATORS)})? ?(?P<first>[1-3]/[2-4]|-?{_NUMBER}|½|an?\b)"
    rf"(?:%?{_TO}(?P<second>{_NUMBER}))?(?P<rest>.*)"
)
_PAIR = re.compile(r"[\d.~-]+ ?[/:] ?\d")
_FRACTION = re.compile(r"[1-3]/[2-4](?![\d./])")
_FIND_TIME = re.compile(rf"(?<![a-z]){_TIME}(?![a-z])")
_TIMES_EACH = re.compile(rf"({_COUNT})[ -]?(?:次|times?|x)|(once|twice|thrice)")
_INTERVAL = re.compile(rf"({_COUNT}|other)?[ -]?个?(?<![a-z])({_TIME})(?![a-z])")
_SCHEDULES = {
    phrase: meaning
    for meaning, phrases in {
        "every day": "qd,qn,qm,qhs,qam,qpm,daily,nightly,at bedtime,at night,睡前,"
        "morning,evening,night",
        "2 times a day": "bid,bd,bds,早晚",
        "3 times a day": "tid,tds,早中晚,三餐前",
        "4 times a day": "qid,qds",
        "every 2 days": "qod,隔日,隔天",
        "every 2 weeks": "隔周",
        "every hour": "qh,hourly",
        "every week": "qw,weekly",
        "2 times a week": "biw",
        "3 times a week": "tiw",
        "every month": "monthly",
    }.items()
    for phrase in phrases.split(",")
}
_SCHEDULE = re.compile(rf"(?<![a-z]){any_of(_SCHEDULES)}(?![a-z])")


@functools.lru_cache(maxsize=4096)
def quantity_of(kind: str, text: str) -> Quantity:
    """Of a match of the kind's pattern. A route, 阳性 or 120/80 is no one number, so is empty."""
    if kind == "frequency":
        return _frequency(text)
    amount = _AMOUNT.match(text)
    is_pair = _PAIR.match(text) and not (kind == "dose" and _FRACTION.match(text))
    if kind == "route" or not amount or is_pair:
        return Quantity()
    first = _number(amount["first"])
    second = _number(amount["second"]) if amount["second"] else None
    comparator, rest = _COMPARATORS.get(amount["bound"]), amount["rest"].lstrip(" -")
    rest = rest.partition(") ")[2] if rest[:1] == "(" else rest  # one (1) tablet
    if kind == "dose" and second and second > 20 * first > 0:
        return Quantity()  # 5-325 mg is the strengths of two drugs
    if kind != "duration":
        return Quantity() if rest == "+" else _quantity(first, second, comparator, ucum(rest))
    if (
        "数" in rest
        or "几" in rest
        or "few" in rest
        or "couple" in rest
        or not (time := _FIND_TIME.search(rest))
    ):
        return Quantity()
    comparator = ">" if any(mark in rest for mark in "余多+") else comparator
    return _quantity(first + 0.5 * ("半" in rest), second, comparator, TIMES[time[0]])


def _quantity(first: float, second: float | None, bound: str | None, unit: str | None) -> Quantity:
    if second is None:
        return Quantity(first, bound, unit=unit)
    return Quantity(low=min(first, second), high=max(first, second), unit=unit)


def _frequency(text: str) -> Quantity:
    """Times in a period: bid is 2 `/d`, q8h is 3 `/d`, and q3w is 1 `/(3.wk)`."""
    text = re.sub(r"(?<=[a-z])\.", "", text)
    text = re.sub(r"(?<=\d)[ -]hourly", " hours", re.sub(r"^(\d)/", r"\1次/", text))
    text = _SCHEDULE.sub(lambda name: f" {_SCHEDULES[name[0]]} ", text)
    text = re.sub("[晚晨早]", "日", re.sub(r"^q(?! ?[a-z])", "", text))
    counts = [1.0]
    if times := _TIMES_EACH.search(text):
        counts = _numbers(times[1] or times[2])
        text = f"{text[: times.start()]} {text[times.end() :]}"
    if not (interval := _INTERVAL.search(text)):
        return Quantity()
    lengths, unit = _numbers(interval[1] or "1"), TIMES[interval[2]]
    if unit == "h" and all(length and 24 % length == 0 for length in lengths):
        counts, lengths, unit = [n * 24 / each for n in counts for each in lengths], [1], "d"
    if len(lengths) > 1 or lengths[0] % 1 or not lengths[0]:
        return Quantity()
    period = f"/{unit}" if lengths[0] == 1 else f"/({lengths[0]:.0f}.{unit})"
    return _quantity(min(counts), max(counts) if len(counts) > 1 else None, None, period)


def _numbers(count: str) -> list[float]:
    return [_number(each) for each in re.split(_TO, count)]


def _number(text: str) -> float:
    if text in _WORDS:
        return float(_WORDS[text])
    if "/" in text:
        return int(text[0]) / int(text[2])
    if text[-1].isdigit():
        return float(text.replace(",", ""))
    total = digit = 0
    for character in text:
        if character in _HAN_POWERS:
            total, digit = total + (digit or 1) * _HAN_POWERS[character], 0
        else:
            digit = _HAN_DIGITS[character]
    return float(total + digit)
