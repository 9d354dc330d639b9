"""Finds Chinese names by the words around them and by their characters."""

import math
import re
from collections.abc import Container, Iterator

from mner.deidentification.passage import Passage
from mner.deidentification.words import characters, listed, ordinary_words, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

_COMPOUND_SURNAMES = listed("zh", "compound_surnames")
_COMMON_SURNAMES = listed("zh", "common_surnames") | _COMPOUND_SURNAMES
SURNAMES = _COMMON_SURNAMES | listed("zh", "doubtful_surnames")
_GIVEN = characters("given_name_characters")
_NEVER = characters("never_in_names")
_NEVER_ALONE = characters("never_alone")
_ORDINARY = ordinary_words("zh")
_NOT_NAMES = listed("zh", "unnamed", "regions", "roles", "duties", "patients", "relatives")
_NOT_NAMES |= listed("zh", "titles", "next_headings")
_MAX_LISTED = 30
# How many more characters one part of a Uyghur or Tibetan name may have.
_MAX_LONG_PART = 4

# Characters are a name if they and their context have enough points. A common surname has 2, and
# a doubtful one 1.
_ENOUGH = 3
_TYPICAL_GIVEN = (0, 1.5, 2)  # by the given name's length
_NO_SURNAME = -0.25
_ORDINARY_PAIR, _AS_MENTION = -2, -2.5
_NO_CONTEXT, _BESIDE_CUE, _BESIDE_RELATIVE = 0, 1, 1.5
_WITH_SPACE, _WITH_COLON = 1, 1.5
_BEFORE_TITLE, _BEFORE_SEX = 2, 3.5

# Names use rarer characters than other words do.
_HAN = r"[\u3400-\u9fff\U00020000-\U0003ffff]"
_RUN = lazy_pattern(rf"{_HAN}{{1,8}}")
_SHORT_FIELD = lazy_pattern(rf"{_HAN}{{2,3}}(?=[ \n]|\Z)")
_SPACED = lazy_pattern(rf"(?:{_HAN} {_HAN}(?: ?{_HAN})?|{_HAN}{{2}} {_HAN}{{1,2}})(?!{_HAN}| ?:)")
_DOT = lazy_pattern(rf"[·•・](?<={_HAN}{{2}}.)(?={_HAN}{{2}})")
_MINORITY = lazy_pattern(zh("minority_name_parts"))

_HEADING = lazy_pattern(
    rf"(?:{zh('name_headings')}|姓 名)(?:[\])】]? ?: ?|[\])】 =>]|(?<=[名叫]))"
    r'|name(?:[>=]|": ?")'
)
_PERSON = rf"{zh('roles', 'relatives')}|[父母妻夫子](?<!{_HAN}.)"
_CUE_WORD = rf"(?:(?P<person>{_PERSON})|{zh('patients', 'duties')}|床(?<=\d床))"
_CUE = lazy_pattern(rf"{_CUE_WORD}(?P<mark>[\])】]? ?: ?|[\])】 (])?")
_AFTER_CUE = lazy_pattern(rf"(?:{_CUE_WORD}|{zh('before_names')}|(?<!{_HAN}))\Z")
_TITLE = lazy_pattern(zh("titles"))
_TRAILING = lazy_pattern(rf"(?:{zh('titles')}|之[子女婴])")
# What follows a patient's or a relative's name in a form.
_PARTICULARS = lazy_pattern(
    rf"(?P<certain>[ ,(/|]{{1,3}}(?:[男女]性?(?!{_HAN})|性别)"
    rf"|\((?:{zh('relatives')}|[父母妻夫子女兄弟姐妹]|本人|签名|签字)\))"
    r"|[ ,(/|]{1,3}(?:\d{1,3} ?岁|1[3-9]\d{9}|[mf] \d)|之[子女婴]| ?整理"
    rf"|{zh('acts')}"
)
_END = lazy_pattern(rf"(?!{_HAN})|{zh('after_names', 'titles', 'next_headings')}")
_FIELD_END = lazy_pattern(rf"(?!{_HAN})|{zh('next_headings')}|[男女](?!{_HAN})|之[子女婴]")
_MEASUREMENT = lazy_pattern(r"\d{1,3}(?:\.\d|[a-z])")
_SEPARATOR = lazy_pattern(rf"(?:{zh('titles')}|\({_HAN}{{1,6}}\))?(?: ?[、/,] ?| |[和及与])")

_SURNAME = f"[{''.join(sorted(name for name in _COMMON_SURNAMES if len(name) == 1))}]"
_GIVEN_NAME = f"[{''.join(sorted(_GIVEN))}]{{1,2}}"
_TYPICAL = lazy_pattern(rf"{_SURNAME}(?=({_GIVEN_NAME}))")
_COMPOUND = lazy_pattern(rf"{zh('compound_surnames')}{_GIVEN_NAME}")
_HIDDEN = lazy_pattern(r"某某?|[x×*]{1,2}(?![a-z0-9*×线光])")
_FAMILIAR = lazy_pattern(rf"[老小]{_SURNAME}")

_TWO_WORDS = lazy_pattern(
    r"(?<![A-Za-z])([A-Z][a-z]{1,14}|[A-Z]{3,15})[ ^]([A-Z][A-Za-z]{1,14})(?![A-Za-z])"
)
_PINYIN = lazy_pattern(rf"(?:ai|a|{zh('pinyin_initials')}{zh('pinyin_finals')}|er){{1,4}}")
_PINYIN_WORDS = listed("zh", "pinyin_words")


def find_names(passage: Passage) -> Iterator[Span]:
    """Yields the names of people. They may overlap."""
    text = passage.text
    for heading in _HEADING.finditer(text):
        if end := _end_of_field(text, heading):
            yield Span(heading.end(), end, "name")
    for cue in _CUE.finditer(text):
        yield from _find_after(passage, cue)
    for title in _TITLE.finditer(text):
        yield from _find_before(passage, title.start(), _BEFORE_TITLE, shortest=1)
    for particulars in _PARTICULARS.finditer(text):
        context = _BEFORE_SEX if particulars["certain"] else _BEFORE_TITLE
        yield from _find_before(passage, particulars.start(), context, shortest=2)
    yield from (Span(start, end, "name") for start, end in _find_by_characters(passage))


def find_pinyin_names(passage: Passage) -> Iterator[Span]:
    """Yields the names in Latin letters that imaging systems write, as ZHANG WEI."""
    for name in _TWO_WORDS.finditer(passage.cased):
        first, second = name[1].lower(), name[2].lower()
        is_pinyin = _PINYIN.fullmatch(first) and _PINYIN.fullmatch(second)
        is_english = ({first, second} - _PINYIN_WORDS) & ordinary_words("en")
        if is_pinyin and not is_english:
            yield Span(*name.span(), "name")


def find_listed_with(passage: Passage, name: Span) -> Iterator[Span]:
    """Yields the names on either side of a name in a list."""
    if passage.text.startswith("、", name.end) and (
        end := _end_of_name(passage, name.end + 1, _BESIDE_RELATIVE)
    ):
        yield Span(name.end + 1, end, "name")
    if passage.text.endswith("、", 0, name.start):
        yield from _find_before(passage, name.start - 1, _BESIDE_RELATIVE, shortest=2)


def find_titled_surnames(passage: Passage, surnames: Container[str]) -> Iterator[Span]:
    """Yields each of these surnames that has a title, as in 方医生."""
    text = passage.text
    for end in (title.start() for title in _TITLE.finditer(text)):
        for start in range(max(end - 2, 0), end):
            if text[start:end] in surnames and not _ends_a_word(text, start):
                yield Span(start, end, "name")


def trim_name(text: str, name: Span) -> Span:
    """Cuts a cue such as 患者 off the start of a name, and a title or a verb off its end."""
    start, end = name.start, name.end
    if (cue := _CUE.match(text, start, end)) and cue.end() < end - 1:
        start = cue.end()
    title = _TRAILING.search(text, start + 1, end + 1)
    if title and title.start() < end <= title.end():
        end = title.start()
    _, given = split_name(text[start:end])
    if len(given) == 3 and set(given[:2]) <= _GIVEN and given[2] not in _GIVEN:
        end -= 1  # the next word's first character
    return Span(start, end, name.label, name.score)


def widen_name(passage: Passage, name: Span) -> Span:
    """Extends a name of which only a part was found, to the marks or cues on either side."""
    text, start, end = passage.text, name.start, name.end
    if not _RUN.match(text, start):
        return name
    is_long = _MINORITY.search(text, start, end) or _DOT.search(text, start, end + 2)
    room = _MAX_LONG_PART if is_long else 3 - (end - start)
    for later in range(end, end + room + 1):
        if _END.match(text, later):
            end = later if _NEVER.isdisjoint(text[end:later]) else end
            break
    room = _MAX_LONG_PART if is_long else 3 - (end - start)
    for earlier in range(start, max(start - room, 0) - 1, -1):
        if passage.follows(_AFTER_CUE, earlier, reach=6):
            added = text[earlier:start]
            is_part = _NEVER.isdisjoint(added) and (is_long or not _ends_a_word(text, start))
            start = earlier if is_part and _NEVER_ALONE.isdisjoint(added) else start
            break
    return name if passage.mention_at(start, end) else Span(start, end, "name", name.score)


def may_be_name(name: str) -> bool:
    """Whether characters begin with a surname, and are no ordinary word."""
    surname, given = split_name(name)
    if name in _NOT_NAMES or surname not in SURNAMES:
        return False
    return set(given) <= _GIVEN or not is_ordinary(name)


def is_ordinary(word: str) -> bool:
    """Whether the project's notes use each pair of its characters outside any identifier."""
    return all(word[at : at + 2] in _ORDINARY for at in range(len(word) - 1))


def split_name(name: str) -> tuple[str, str]:
    """Returns the surname and the given name."""
    length = 2 if name[:2] in _COMPOUND_SURNAMES else 1
    return name[:length], name[length:]


def _end_of_field(text: str, heading: re.Match[str]) -> int | None:
    """Returns the end of the name after a heading such as 姓名, whatever its characters."""
    start = heading.end()
    if spaced := _end_of_spaced(text, start):
        return spaced
    if not (run := _RUN.match(text, start)) or _FIELD_END.match(text, start):
        return None
    ends = range(start + 2, run.end() + 1)
    end = next((end for end in ends if _FIELD_END.match(text, end)), None)
    if end is None or end - start > 4:
        end = next((end for end in ends[:3] if _END.match(text, end)), end)
    if end is None or text[start:end] in _NOT_NAMES or text.startswith(":", end):
        return None
    is_verb = heading[0].startswith("签") and ":" not in heading[0]
    return None if is_verb and not may_be_name(text[start:end]) else end


def _end_of_spaced(text: str, start: int) -> int | None:
    """Returns the end of a name that is set with spaces, as 张 三 or 欧阳 子轩."""
    if not (spaced := _SPACED.match(text, start)):
        return None
    first, *rest = spaced[0].split()
    if rest[-1] in ("男", "女"):
        rest.pop()
    is_surname = len(first) == 1 or first in _COMPOUND_SURNAMES
    if not is_surname or not rest or "".join(rest) in _NOT_NAMES or first in _NEVER:
        return None
    return start + len(" ".join([first, *rest]))


def _find_after(passage: Passage, cue: re.Match[str]) -> Iterator[Span]:
    """Yields the name after a word such as 患者 or 术者, and those listed with it."""
    start, mark = cue.end(), cue["mark"] or ""
    context = _BESIDE_RELATIVE if cue["person"] else _BESIDE_CUE
    if mark:
        context += _WITH_COLON if ":" in mark else _WITH_SPACE
    if cue["person"] and ":" in mark and (end := _end_of_unusual(passage, start)):
        yield Span(start, end, "name")
    for _ in range(_MAX_LISTED):
        if not (end := _end_of_name(passage, start, context)):
            return
        yield Span(start, end, "name")
        if not (separator := _SEPARATOR.match(passage.text, end)):
            return
        start, context = separator.end(), context if "、" in separator[0] else _NO_CONTEXT


def _end_of_unusual(passage: Passage, start: int) -> int | None:
    """Returns the end of a short field that holds no known word, whatever its first character."""
    field = _SHORT_FIELD.match(passage.text, start)
    if not field or field[0] in _NOT_NAMES or is_ordinary(field[0]):
        return None
    is_other = passage.mention_at(*field.span()) or not _NEVER.isdisjoint(field[0])
    return None if is_other else field.end()


def _end_of_name(passage: Passage, start: int, context: float) -> int | None:
    text = passage.text
    given_start = start + len(split_name(text[start : start + 2])[0])
    if (spaced := _end_of_spaced(text, start)) and text[start:given_start] in SURNAMES:
        return spaced if set(text[given_start:spaced]) <= _GIVEN | {" "} else None
    for end in (given_start + 2, given_start + 1):
        if end > len(text) or not _RUN.fullmatch(text, start, end) or text.startswith(":", end):
            continue
        if _TITLE.match(text, given_start) or _TITLE.match(text, end - 1):
            continue
        points = context if _END.match(text, end) else min(context - 1, _NO_CONTEXT)
        if _MEASUREMENT.match(text, end):  # as in 宫高28cm
            points = _NO_CONTEXT
        elif _RUN.match(text, end):
            points = min(points, _BESIDE_RELATIVE)
        if points + _weigh(passage, start, end) >= _ENOUGH:
            return end
    return None


def _find_before(passage: Passage, end: int, context: float, *, shortest: int) -> Iterator[Span]:
    """Yields the likeliest name that ends at `end`, or at a space before it."""
    text = passage.text
    if text[end - 1 : end] == " ":
        end, shortest = end - 1, 2
    best, most = None, _ENOUGH - 0.01
    for start in range(max(end - 4, 0), end - shortest + 1):
        if not _RUN.fullmatch(text, start, end) or len(split_name(text[start:end])[1]) > 2:
            continue
        points = _weigh(passage, start, end)
        if passage.follows(_AFTER_CUE, start, reach=6):
            points += context
        else:
            points += _BESIDE_CUE + (_ORDINARY_PAIR if _ends_a_word(text, start) else 0)
        if points > most:
            best, most = start, points
    if best is not None:
        yield Span(best, end, "name")


def _weigh(passage: Passage, start: int, end: int) -> float:
    """Returns how much the characters themselves look like a name."""
    name = passage.text[start:end]
    surname, given = split_name(name)
    if name in _NOT_NAMES or given in _NOT_NAMES or (not given and surname in _NEVER_ALONE):
        return -math.inf
    points = 1 + (surname in _COMMON_SURNAMES) if surname in SURNAMES else _NO_SURNAME
    if surname in "老小阿" and len(given) == 1 and given in _GIVEN:  # a pet name
        points = 1
    if surname == given:  # a pet name too, as 豆豆
        points = 2
    if surname not in SURNAMES and (not given or surname in _NEVER):
        return -math.inf
    is_typical = set(given) <= _GIVEN
    if is_typical:
        points += _TYPICAL_GIVEN[len(given)]
    else:
        points += (given[-1] in _GIVEN) + (given[0] in _GIVEN) / 2
        points -= (given in _ORDINARY) + 2 * (given[-1] in _NEVER) + (given[0] in _NEVER) / 2
    if name[:2] in _ORDINARY and len(surname) == 1:
        points += _ORDINARY_PAIR / (1 if is_ordinary(name) or not is_typical else 2)
    if mention := passage.mention_at(start, end):
        is_same = start <= mention.start and mention.end <= end
        points += _AS_MENTION * mention.score if is_same else 2 * _AS_MENTION
    return points


def _find_by_characters(passage: Passage) -> Iterator[tuple[int, int]]:
    """Yields the ranges that look like names with no cue, as 王秀兰, 李某, 老张 and 扎西 do."""
    text = passage.text
    for typical in _TYPICAL.finditer(text):
        start, end = typical.start(), typical.end(1)
        if text[start : start + 2] in _ORDINARY or _ends_a_word(text, start):
            continue
        if typical[1] in _ORDINARY and _RUN.match(text, max(start - 1, 0), start):
            continue
        is_alone = text[end : end + 1] in ("", " ", "\n", ":")
        if (is_alone or (end - start > 2 and _END.match(text, end))) and (
            _weigh(passage, start, end) >= _ENOUGH
        ):
            yield start, end
    ranges = [
        found.span() for pattern in (_MINORITY, _COMPOUND) for found in pattern.finditer(text)
    ]
    for familiar in _FAMILIAR.finditer(text):
        start, end = familiar.span()
        is_ended = _END.match(text, end) or not _ends_a_word(text, end)
        if is_ended and passage.follows(_AFTER_CUE, start, reach=6):
            ranges.append((start, end))
    for hidden in _HIDDEN.finditer(text):
        start = hidden.start() - 1
        is_surname = text[start : start + 1] in _COMMON_SURNAMES
        if is_surname and (not _ends_a_word(text, start) or len(hidden[0]) > 1):
            ranges.append((start, hidden.end()))
    for dot in _DOT.finditer(text):
        if "》" not in text[dot.end() : dot.end() + 10]:  # a book and its chapter
            ranges.append((dot.start() - 2, dot.end() + 2))
    for start, end in ranges:
        if text[start : start + 2] not in _ORDINARY and not passage.mention_at(start, end):
            yield start, end


def _ends_a_word(text: str, index: int) -> bool:
    """Whether a character and the one before it are an ordinary word."""
    return index > 0 and text[index - 1 : index + 1] in _ORDINARY
