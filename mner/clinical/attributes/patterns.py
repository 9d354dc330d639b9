"""Patterns for the text of each kind of attribute. Both languages' forms may occur in any note."""

from mner.clinical.attributes.numbers import BOUND, COUNT, DIGITS, NUMBER, TO
from mner.clinical.attributes.units import DOSE_UNIT, TIMES, UNIT
from mner.clinical.word_patterns import any_of, either, en, zh

TIME = any_of(TIMES)
# 分 and 时 alone are more often a score and "when", and no finding lasts only seconds.
_LONG_TIME = any_of(word for word, unit in TIMES.items() if unit != "s" and word not in "分时")

DOSE = (
    rf"(?:{DIGITS}(?:/{DIGITS}){{1,2}}|½|{BOUND}{COUNT}(?: \(\d\))?)[ -]?{DOSE_UNIT}"
    # Orders often leave the unit out: 0.5 qd po.
    rf"|\d{{1,4}}(?:\.\d{{1,3}})?(?= {en('after_bare_dose')}\b)"
    rf"|\d\.\d{{1,3}}(?= ?(?:{zh('after_bare_dose')}|每?日.次))"
)

ROUTE = either("routes")

FREQUENCY = "|".join(
    [
        # 每日三次, 3次/日, 8小时一次, 日3次, 每8小时, 3/日
        rf"(?:每|一|1(?![\d.]))隔?{NUMBER}?个?(?:{TIME}|{zh('parts_of_day')})[服用]?{COUNT}次",
        rf"{COUNT} ?(?:次|times?|x) ?/ ?{TIME}",
        rf"{COUNT}{TIME}[一1]次|[日周]{COUNT}次|每\d+小时|[1-4]/[日天]",
        # 6-hourly, twice a day, every other morning, q8h
        r"\d\d?[ -]hourly",
        rf"(?:once|twice|thrice|{COUNT}[ -]?(?:times|x))[ -]"
        rf"(?:(?:an?|per|each|every) {TIME}|{en('adverbs_of_period')})",
        rf"(?:every|each) (?:other |{COUNT}[ -]?)?(?:{TIME}|{en('parts_of_day')})",
        rf"q\.? ?{COUNT} ?{TIME}",
        either("frequencies"),
    ]
)

# 10余年 and "a few more days", but not 2019年, 3天前 or "5 years old".
DURATION = (
    rf"{BOUND}(?:(?!(?:19|20)\d\d){COUNT}|{en('vague_counts')}\b|{zh('vague_counts')})"
    rf"[余多+]?[ -]?(?:more )?个?[半多]?{_LONG_TIME}(?![a-z])[余多半]?+"
    rf"(?![\d/]|{zh('not_after_duration')}| ?{en('not_after_duration')}\b|-old)"
)

_BLOOD_PRESSURE = r"(?:\d{2,3}[-~])?\d{1,3} ?/ ?\d{1,3}(?:[-~]\d{2,3})?(?![\d/])"
_TITRE = r"1:\d{1,5}"
_NUMBER_OR_RANGE = rf"{BOUND}(?:(?<=[ :=])-)?{DIGITS}(?:%?{TO}{DIGITS})?"
_NOT_DATE_OR_DECIMAL = r"(?![-./:]\d|,\d{1,2}(?![\d.、]))"
# "c/o" and "C. diff" do not start with degrees Celsius.
_UNIT = rf" ?(?![cf](?:/|\. ?diff))(?:{UNIT})"
_END_WITHOUT_UNIT = (
    rf"(?= ?(?:[,;、。)(↑↓*】\]\n\"]|\.(?!\d)|$|{zh('after_value')}|{en('after_value')}\b)| [^ ])"
)
MEASUREMENT = (
    rf"(?:{_BLOOD_PRESSURE}|{_TITRE}|{_NUMBER_OR_RANGE}){_NOT_DATE_OR_DECIMAL}"
    rf"(?:{_UNIT}|\+|{_END_WITHOUT_UNIT})"
)

# A result in words or signs.
QUALITY = (
    rf"{zh('qualities')}|\( ?(?:[1-4]?\+{{1,4}}|[-±]) ?\)|\+{{1,4}}(?![\w+])|[↑↓]"
    rf"|{en('qualities')}\b(?!-)"
)
