"""Lists the identifiers that a record's ids and metadata hold, so that they leave its text too."""

from collections.abc import Collection

from mner.clinical.characters import HAN, normalize_characters
from mner.deidentification.numbers import EMAIL
from mner.deidentification.words import column_labels, listed
from mner.deidentification.zh.names import may_be_name
from mner.deidentification.zh.places import list_place_names
from mner.patterns import lazy_pattern
from mner.records import Record

# A shorter id, such as a row's number, would match results and years.
_SHORTEST_ID = 5
NO_VALUES = listed("zh", "unnamed") | listed("en", "no_values")
_RELATIONS = listed("zh", "relatives") | listed("en", "people")
_OTHER_NAMES = listed("en", "other_names")

_CAMEL_CASE = lazy_pattern("(?<=[a-z])(?=[A-Z])")
_NOT_A_WORD = lazy_pattern(r"(?:\([^()]*\)|[\W_\d])+")
# Neither 张 三 nor "Doe, Jane" is two names.
_BETWEEN_NAMES = lazy_pattern(rf"[、;/|():\d]+|(?<={HAN}),|(?<={HAN}{{2}}) (?={HAN}{{2}})")
_SHORT_WORD = lazy_pattern(rf"(?<!{HAN}){HAN}{{2,3}}(?!{HAN})")
_NUMBER = lazy_pattern(r"\d{7,}")
_LONG_NUMBER = lazy_pattern(r"[a-z]{0,4}(?:[ -]?\d){7,}x?")
_DATE = lazy_pattern(r"(?:19|20)\d\d(-?)[01]\d\1[0-3]\d(?: .*)?")


def list_known(record: Record, identifying_keys: Collection[str]) -> dict[str, str]:
    """Returns the identifiers, normalised, each with its label."""
    known = {}
    for own_id in map(normalize_characters, (record.id, record.patient_id)):
        if len(own_id) >= _SHORTEST_ID and any(map(str.isdecimal, own_id)):
            known[own_id] = "id"
        # A file is often named after its patient.
        known |= dict.fromkeys(filter(may_be_name, _SHORT_WORD.findall(own_id)), "name")
    named = set(map(fold_key, identifying_keys))
    for key, written in record.metadata.items():
        value = normalize_characters(written).strip()
        label = label_heading(key) or _label_by_form(value)
        if not label and fold_key(key) in named:
            label = "id" if any(map(str.isdecimal, value)) else "name"
        if label:
            known |= {each: label for each in _list_parts(value, label) if each not in NO_VALUES}
    return known


def _list_parts(value: str, label: str) -> list[str]:
    """Returns the identifiers in a cell, which may hold several, and the parts that may recur."""
    if label == "name":
        names = [each.strip() for each in _BETWEEN_NAMES.split(value)]
        return [name for name in names if name not in _RELATIONS]
    if label in ("id", "phone"):
        return [value, *_NUMBER.findall(value)]
    if label == "address":
        return [value, *list_place_names(value)]
    return [value]


def fold_key(key: str) -> str:
    """Returns a key of the metadata as options name it: in any letter case and width."""
    return normalize_characters(key).strip()


def label_heading(key: str) -> str | None:
    """Returns a column's label by the end of its heading, as in `contactPhone` or 联系人电话."""
    heading = _NOT_A_WORD.sub(" ", normalize_characters(_CAMEL_CASE.sub(" ", key))).strip()
    labels = column_labels()
    for start in range(max(len(heading) - 20, 0), len(heading)):
        before, ending = heading[:start], heading[start:]
        is_inside_word = before[-1:].isalpha() and (before[-1] + ending[0]).isascii()
        if is_inside_word or ending not in labels:
            continue
        if ending == "name" and (words := before.split()):
            return None if words[-1] in _OTHER_NAMES else labels.get(words[-1], "name")
        return labels[ending]
    return None


def _label_by_form(value: str) -> str | None:
    if EMAIL.fullmatch(value):
        return "email"
    return "id" if _LONG_NUMBER.fullmatch(value) and not _DATE.fullmatch(value) else None
