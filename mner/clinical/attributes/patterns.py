"""Patterns for the text of each kind of attribute. Both languages' forms may occur in any note."""

from mner.clinical.attributes.numbers import BOUND, COUNT, DIGITS, FRACTION, SMALL_COUNT, TO
from mner.clinical.attributes.units import AMOUNTS, DOSE_UNIT, TIMES, UNIT
from mner.clinical.word_patterns import any_of, either, en, zh

TIME = any_of(TIMES)
# 分 and 时 alone are more often a score and "when", and no finding lasts only seconds.
LONG_TIME = any_of(word for word, unit in TIMES.items() if unit != "s" and word not in "分时")
# What ends a sentence, within the text between two mentions.
FULL_STOP = r"[。;!?\n]|\.(?!\w)"

DOSE = (
    rf"(?:{FRACTION}|{DIGITS}(?:/{DIGITS}){{1,2}}|{BOUND}{COUNT}(?: \(\d\))?)"
    rf"(?:[ -]| of an? )?{DOSE_UNIT}(?:(?<=[片粒袋支])半(?![小个年月]))?"
    # Orders often leave the unit out: 0.5 qd po.
    rf"|\d{{1,4}}(?:\.\d{{1,3}})?(?= {en('after_bare_dose')}\b)"
    rf"|\d\.\d{{1,3}}(?= ?(?:{zh('after_bare_dose')}|每?日.次))"
)
# 0.9%, 250 mg/5 mL and 2ml:10mg.
CONCENTRATION = (
    r"[\d.]{1,5} ?%|[\d.]{1,6} ?(?:[mμu]?g|mcg|iu|units?) ?/ ?[\d.]{0,4} ?ml\b"
    r"|[\d.]{1,5}[mμu]g/[\d.]{1,5}[mμu]g|[\d.]{1,4} ?ml:[\d.]{1,6} ?[mμu]?g"
)

ROUTE = either("routes")

WEEKDAY = rf"(?:(?:周|星期)[一二三四五六日]|{en('weekdays')}\b)"
PART_OF_DAY = either("parts_of_day")
FREQUENCY = "|".join(
    [
        # 每周一、三、五, every Monday and Thursday
        r"每(?:周|星期)[一二三四五六日](?:[、及和]?(?:周|星期)?[一二三四五六日]){1,5}(?![次片粒天])",
        rf"(?:every )?{WEEKDAY}(?:(?:,? and |, |/){WEEKDAY}){{1,5}}|every {WEEKDAY}",
        # 每日三次, 3次/日, 8小时一次, 日3次, 每8小时, 3/日
        rf"(?:每|一|1(?![\d.]))隔?(?:{SMALL_COUNT})?个?(?:{TIME}|{PART_OF_DAY})[服用]?{SMALL_COUNT}次",
        rf"{SMALL_COUNT} ?(?:次|times?|x) ?/ ?{TIME}",
        rf"{SMALL_COUNT}{TIME}[一1]次|[日周]{SMALL_COUNT}次|每\d+小时|[1-4]/[日天]|分{SMALL_COUNT}次|每?日[一1]剂",
        # 6-hourly, twice a day, every other morning, q8h
        r"\d\d?[ -]?(?:hourly|hrly)",
        rf"(?:once|twice|thrice|{SMALL_COUNT}[ -]?(?:times|x))[ -]"
        rf"(?:(?:an?|per|each|every) {TIME}|{en('adverbs_of_period')})",
        rf"(?:every |each |in the )?{PART_OF_DAY} and (?:at |in the )?{PART_OF_DAY}",
        rf"(?:every|each) (?:other |{SMALL_COUNT}[ -]?)?(?:{TIME}|{PART_OF_DAY})",
        rf"q\.? ?{SMALL_COUNT} ?{TIME}",
        either("frequencies"),
        r"once(?! (?!iv|po|im|only|for|in|at|and)[a-z])",  # but not "once he is home"
    ]
)

# British notes write 3/7 for three days, 2/52 for two weeks and 6/12 for six months.
FRACTION_OF_PERIOD = r"\d\d?(?:-\d\d?)?/(?:7|52|12)(?![\d/])"
# "A day" is a duration in "for a day" and "a day of fever", but not in "two cans a day".
_ONE = (
    r"(?:(?<=for )|(?<=over )|(?<=about )|(?<=nearly )|(?<=almost ))an?|an?(?= [a-z']+ (?:of|hist))"
)
# 10余年 and "a few more days", but not 2019年, 3天前 or "5 years old".
DURATION = (
    rf"{BOUND}(?:(?!(?:19|20)\d\d){SMALL_COUNT}|{en('vague_counts')}\b|{zh('vague_counts')}|{_ONE})"
    rf"[余多+]?[ -]?(?:more )?个?[半多]?{LONG_TIME}(?![a-z])[余多半]?+"
    rf"(?![\d/]|{zh('not_after_duration')}| ?{en('not_after_duration')}\b|-old)"
    rf"|(?:(?<=for )|(?<=x )|(?<=x)){FRACTION_OF_PERIOD}|{FRACTION_OF_PERIOD}(?= (?:hx|history))"
)

LENGTH_UNIT = rf"(?:{either('length_units')}(?![a-z\d²³/]))"
_LENGTH = r"\d{1,3}(?:\.\d{1,2})?"
DIMENSIONS = rf"{_LENGTH}(?:(?: ?[cm]m)?(?: ?[x×*] ?| by ){_LENGTH}){{1,2}} ?{LENGTH_UNIT}"
SIZE = rf"{DIMENSIONS}|(?:[<>≤≥] ?)?{DIGITS}(?:{TO}{DIGITS})?[ -]?{LENGTH_UNIT}"

_ROMAN = r"(?:iv|i{1,3}|[ⅰ-ⅳⅠ-Ⅳ]|[0-5])[abc]?[1-3]?"
_TNM = r"(?:y?[cp]|r)?t(?:[0-4x][a-d]?|is|a)(?:[ ,]{0,2}[cp]?n[0-3x][a-c]?(?:\(sn\)|mi)?)"
STAGE = (
    rf"(?:{_TNM}(?:[ ,]{{0,2}}[cp]?m[01x][a-c]?)?"
    rf"|y?[cp]t(?:[0-4][a-d]?|is)|(?:stage|grade) {_ROMAN})(?![-/]\d)(?![a-z\d])"
    rf"|(?:{_ROMAN}|[一二三四]) ?期|(?<![-~/]){_ROMAN} ?级"
    r"|(?<![-~/.])(?:iv|i{1,3}|[ⅰ-ⅳⅠ-Ⅳ1-4二三四]) ?度"
)

_PERIOD = rf"(?: ?/ ?| (?:an?|per|each|every) )(?:{TIME}|night)(?![a-z])| daily| weekly"
_AMOUNT_UNIT = rf"{any_of(AMOUNTS)}(?![a-z])"
# 每日约20支, half a pack a day, 40 pack-years, 10/day.
AMOUNT = (
    rf"(?:[每一]?[日天晚周月](?:约|{zh('drinks')}|[吸抽饮喝]){{0,3}})?(?:{FRACTION}|{SMALL_COUNT}|an?\b)"
    rf"(?:[余多+]?[ -]?{_AMOUNT_UNIT}半?(?:{_PERIOD})?|{_PERIOD})"
)

_PRESSURE = r"\d{1,3}(?:[-~]\d{2,3})?"
BLOOD_PRESSURE = rf"({_PRESSURE}) ?(?:/|over) ?({_PRESSURE})(?![\d/])"
_TITRE = r"1:\d{1,5}"
NUMBER_OR_RANGE = rf"{BOUND}(?:(?<=[ :=])-)?{DIGITS}(?:%?{TO}{DIGITS})?"
_NOT_DATE_OR_DECIMAL = r"(?![-./:]\d|,\d{1,2}(?![\d.、一-鿿]))"
# "c/o" and "C. diff" do not start with degrees Celsius.
_UNIT = rf" ?(?![cf](?:/|\. ?diff))(?:{UNIT})"
# A laboratory's mark between a result and its unit. In "2 L min" and 5*10^9/L there is none.
FLAG = (
    r" ?(?:[↑↓]{1,2}|\*{1,2}(?! ?\d)|\([hl↑↓*]\)|偏?[高低](?= )|(?:hh?|ll?)\*?(?= (?!/|min|h|day)))"
)
_END_WITHOUT_UNIT = (
    rf"(?= ?(?:[,;、。)(↑↓*】\]\n\"]|\.(?!\d)|$|{zh('after_value')}|{en('after_value')}\b)| [^ ])"
)
MEASUREMENT = (
    rf"(?:{DIMENSIONS}|(?:{BLOOD_PRESSURE}|{_TITRE}|{NUMBER_OR_RANGE}){_NOT_DATE_OR_DECIMAL}"
    rf"(?:(?:{FLAG})?{_UNIT}(?:(?<=%)\+(?=\)))?|\+{{1,3}}|{_END_WITHOUT_UNIT}))"
)

# A result in words or signs.
QUALITY = (
    rf"{zh('qualities')}|\( ?(?:[1-4]?\+{{1,4}}|[-±]) ?\)|\+{{1,4}}(?![\w+])|[↑↓]"
    rf"|{en('qualities')}\b(?!-)"
)
