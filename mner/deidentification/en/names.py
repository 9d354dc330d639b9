"""Finds English names by the words around them and by their capitals."""

from collections.abc import Iterator

from mner.deidentification.en.runs import (
    FUNCTION_WORDS,
    GIVEN_NAMES,
    LETTER,
    SERVICES,
    STOP_WORDS,
    WORD,
    Run,
    is_eponym,
    is_initial,
    is_ordinary,
)
from mner.deidentification.passage import Passage
from mner.deidentification.words import either, en, listed, zh
from mner.patterns import lazy_pattern
from mner.spans import Span

_MAX_PARTS = 4
# A mention with this score outweighs two unknown words with capitals.
_SURE = 0.9

_TITLE = lazy_pattern(rf"(?:{en('short_titles')}\.? ?|{en('titles')} )(?={LETTER})")
_GRADE = lazy_pattern(rf"{en('grades')} \Z")
_COLON = lazy_pattern(rf": ?(?={LETTER})")
_HEADING = lazy_pattern(rf"(?:{en('name_headings')}(?:\(s\))?|{zh('name_headings', 'roles')}) ?\Z")
_CUE = lazy_pattern(rf"(?:{en('before_names', 'people')}[,:]?[ \n]\(?|{zh('relatives')} ?)\Z")
_WEAK_CUE = lazy_pattern(rf"{either('patients')}[,:]? ?\Z")
_AFTER = lazy_pattern(rf",? \(?{en('after_names')}|, (?:aged? )?\d\d,| \({en('services')}\)")
_BEFORE_AGE = lazy_pattern(
    r"(?:,| is|,? \(?)? ?(?:an? )?\d{1,3}[- ]?(?:y/?o\b|years?[- ]old)|, ?[男女]"
)
_PERSON = lazy_pattern(rf"{en('people')},? \(?")
_NO_NAMES = SERVICES | FUNCTION_WORDS | listed("en", "people", "public_names")
# The first part of "WARD, MARC" at the start of a field.
_SURNAME_BEFORE = lazy_pattern(r"(?:\A|[\n\t]|: )([A-Z]{2,}(?:-[A-Z]+)?), ?\Z")
_CREDENTIAL = lazy_pattern(rf",? (?:{en('credentials')}|[cs]t\d\b)")
_INVERTED = lazy_pattern(
    rf", ?(?:{en('given_names')}|{WORD.pattern}(?: \w\.?)?[,;]? (?:{en('credentials')}|dob|mrn))"
)
# The second part of "Doe, Jane", by what follows it.
_FIELD_ENDS = lazy_pattern(rf", {WORD.pattern}\t")
_PART = lazy_pattern(
    rf"(?P<gap>,? |(?<=\.)|,)?(?:{en('particles')} (?={LETTER})){{0,2}}(?P<word>{WORD.pattern})"
)


def find_cued_names(passage: Passage) -> Iterator[Span]:
    """Yields the names after a title or a heading, in any letter case."""
    for title in _TITLE.finditer(passage.text):
        # In capitals, MR and MS are also diseases.
        is_clear = passage.cased[title.start() : title.end()].istitle()
        if not is_clear and passage.follows(_GRADE, title.start()):
            continue
        if end := _end_of_name(passage, title.end(), is_clear=is_clear):
            yield Span(title.end(), end, "name")
    for person in _PERSON.finditer(passage.text):
        yield from _find_after_person(passage, person.end())
    for colon in _COLON.finditer(passage.text):
        if heading := _HEADING.search(passage.text, max(colon.start() - 20, 0), colon.start()):
            is_clear = "name" in heading[0] or "名" in heading[0]
            end = _end_of_name(passage, colon.end(), is_clear=is_clear, may_invert=True)
            if end - colon.end() > len("T."):
                yield Span(colon.end(), end, "name")
                is_paired = passage.text.startswith("/", end)
                if is_paired and (second := _end_of_name(passage, end + 1, is_clear=False)):
                    yield Span(end + 1, second, "name")


def _find_after_person(passage: Passage, start: int) -> Iterator[Span]:
    """Yields the names in "her sons, Hunt and Lars", even if they are ordinary words."""
    for _ in range(2):
        word = WORD.match(passage.text, start)
        if not word or not passage.cased[start].isupper() or word[0] in _NO_NAMES:
            return
        if passage.cased[start : word.end()].isupper() and is_ordinary(word[0]):
            return
        end = _end_of_name(passage, start, is_clear=True)
        if not end or is_eponym(passage, end):
            return
        is_set_off = word[0] in GIVEN_NAMES or passage.text.startswith(",", end)
        if passage.mention_at(start, end) and not is_set_off:  # as in "her mother Lasix"
            return
        yield Span(start, end, "name")
        if not passage.text.startswith(" and ", end):
            return
        start = end + len(" and ")


def find_names_in(passage: Passage, run: Run) -> Iterator[Span]:
    """Yields the names of people within a run of capitalised words."""
    reached = 0
    for word in run.words:
        form = word[0].removesuffix("'s")
        is_unusual = form in GIVEN_NAMES or (len(form) > 1 and not is_ordinary(form))
        may_begin = is_unusual or is_initial(word)
        if word.start() < reached or not may_begin or form in STOP_WORDS:
            continue
        is_column = _FIELD_ENDS.match(passage.cased, word.end()) is not None
        is_inverted = is_column or _INVERTED.match(passage.text, word.end()) is not None
        end = _end_of_name(passage, word.start(), is_clear=True, may_invert=is_inverted)
        if end and not is_eponym(passage, end) and _is_name(passage, word.start(), end):
            surname = _SURNAME_BEFORE.search(passage.cased, max(word.start() - 30, 0), word.start())
            start = surname.start(1) if surname and form in GIVEN_NAMES else word.start()
            yield Span(start, reached := end, "name")


def _is_name(passage: Passage, start: int, end: int) -> bool:
    """Whether capitalised words with no title are a name."""
    text = passage.text
    first, *rest = parts = WORD.findall(text, start, end)
    if len(first) == 1 and all(len(part) == 1 or is_ordinary(part) for part in rest):
        is_cued = _has_credential(passage, end) or passage.follows(_CUE, start)
        return is_cued and any(len(part) > 1 for part in parts)
    # The model takes many names that it has never seen for drugs or diseases.
    mention = passage.mention_at(start, end)
    if mention and mention.end > end:
        return False
    if rest and (first in GIVEN_NAMES or "," in text[start:end]):
        return True
    is_capitals = passage.cased[start:end].isupper()
    if _has_credential(passage, end):
        return bool(rest) or not (is_capitals or mention)
    if _BEFORE_AGE.match(text, end) or passage.follows(_CUE, start):
        return not (mention and is_capitals)
    if first in GIVEN_NAMES and not is_ordinary(first):
        return not mention
    if is_capitals or (mention and (not rest or mention.score >= _SURE)):
        return False
    if passage.follows(_WEAK_CUE, start) or _AFTER.match(text, end):
        return True
    if passage.is_chinese or not rest:
        return False
    return text[end - 1] == "." if len(rest[-1]) == 1 else not is_ordinary(rest[-1])


def _has_credential(passage: Passage, end: int) -> bool:
    credential = _CREDENTIAL.match(passage.text, end)
    return credential is not None and not passage.cased[slice(*credential.span())].islower()


def _end_of_name(passage: Passage, start: int, *, is_clear: bool, may_invert: bool = False) -> int:
    """Returns the end of the name at `start`, or 0.

    If `is_clear`, its first word may be any with a capital. If `may_invert`, a comma may follow
    that word, as in "Doe, Jane".
    """
    text, cased = passage.text, passage.cased
    end = start
    for count in range(_MAX_PARTS):
        part = _PART.match(text, end)
        if not part or "\t" in cased[end : part.end()]:
            break
        if text.startswith(":", part.end()) and (count or may_invert):  # the next heading
            break
        word, written = part["word"].removesuffix("'s"), cased[slice(*part.span("word"))]
        has_comma = "," in (part["gap"] or "")
        if word in STOP_WORDS or (has_comma and not (may_invert and count == 1)):
            break
        if count and written.islower() != cased[start:end].islower():
            break
        if len(word) == 1:
            has_stop = text.startswith(".", part.end())
            if written.islower() or not (has_stop or word not in "ai"):
                break
            end = part.end() + has_stop
            continue
        is_unusual = word in GIVEN_NAMES or not is_ordinary(word)
        if count:
            follows_given = text[start:end].split()[-1] in GIVEN_NAMES or text[end - 1] == "."
            is_surname = (follows_given or is_clear) and written.istitle() and word not in SERVICES
            is_part = is_unusual or (is_surname and (follows_given or count == 1) and not has_comma)
        elif is_clear:
            is_part = is_unusual or not written.islower()
        else:
            is_part = is_unusual and not passage.mention_at(*part.span())
        if not is_part:
            break
        end = part.start("word") + len(word)
    return end if end > start else 0
