"""Puts the facts about an entity or a record into a few words, for several formats."""

from mner.clinical.actions import Action, classify_action
from mner.records import (
    Assertion,
    Attribute,
    Certainty,
    Code,
    Entity,
    Experiencer,
    Record,
    Temporality,
)

_USUAL = (Certainty.PRESENT, Experiencer.PATIENT, Temporality.CURRENT)
_WORDS: dict[str, str] = {Experiencer.OTHER: "someone else"}


def assertion_fields(assertion: Assertion | None) -> dict[str, str]:
    """Returns the certainty, experiencer and temporality, or nothing if the stage was off."""
    names = ("certainty", "experiencer", "temporality")
    return {name: str(getattr(assertion, name)) for name in names} if assertion else {}


def is_past(entity: Entity) -> bool:
    """Whether the entity is told as history."""
    return entity.assertion is not None and entity.assertion.temporality == Temporality.PAST


def list_attributes(entity: Entity, *kinds: str) -> list[Attribute]:
    """Lists the entity's attributes of these kinds, in the order of the text."""
    return [each for each in entity.attributes or () if each.kind in kinds]


def find_attribute(entity: Entity, *kinds: str) -> Attribute | None:
    """Returns the entity's first attribute of one of these kinds."""
    return next(iter(list_attributes(entity, *kinds)), None)


def find_action(entity: Entity) -> Action | None:
    """Returns what was last done to a drug or a habit."""
    actions = list_attributes(entity, "action")
    return classify_action(actions[-1].text) if actions else None


def find_date(entity: Entity) -> str | None:
    """Returns the entity's date, if all of its times settle on the same one."""
    dates = {each.date for each in list_attributes(entity, "time")}
    return dates.pop() if len(dates) == 1 else None


def range_bounds(reference: Attribute) -> tuple[float | None, float | None]:
    """Returns the ends of a reference range. One such as `<5` has only an upper end."""
    if reference.comparator in ("<", "<="):
        return None, reference.value
    if reference.comparator in (">", ">="):
        return reference.value, None
    return reference.low, reference.high


def list_qualifiers(entity: Entity) -> list[str]:
    """Lists how the mention differs from something that the patient has now."""
    values = assertion_fields(entity.assertion).values()
    return [_WORDS.get(value, value) for value in values if value not in _USUAL]


def list_details(entity: Entity) -> list[tuple[str, str]]:
    """Lists the kind and text of each attribute, then the best code, and then the candidates."""
    details = [
        (each.kind, each.text if each.date in (None, each.text) else f"{each.text} ({each.date})")
        for each in entity.attributes or ()
    ]
    details += [("code", describe_code(each)) for each in (entity.codes or ())[:1]]
    return details + [("candidate", describe_code(each)) for each in entity.candidates or ()]


def describe_code(code: Code) -> str:
    """Returns a code with its name."""
    return f"{code.code} {code.display}"


def list_date_and_metadata(record: Record) -> list[str]:
    """Lists the record's date, if it has one, and then each entry of its metadata."""
    entries = [f"{key}: {value}" for key, value in record.metadata.items()]
    return [record.date, *entries] if record.date else entries
