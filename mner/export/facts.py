"""Puts the facts about an entity or a record into a few words, for several formats."""

from mner.records import Assertion, Certainty, Entity, Experiencer, Record, Temporality

_USUAL = (Certainty.PRESENT, Experiencer.PATIENT, Temporality.CURRENT)
_WORDS: dict[str, str] = {Experiencer.OTHER: "someone else"}


def assertion_fields(assertion: Assertion | None) -> dict[str, str]:
    """Returns the certainty, experiencer and temporality, or nothing if the stage was off."""
    names = ("certainty", "experiencer", "temporality")
    return {name: str(getattr(assertion, name)) for name in names} if assertion else {}


def list_qualifiers(entity: Entity) -> list[str]:
    """Lists how the mention differs from something that the patient has now."""
    values = assertion_fields(entity.assertion).values()
    return [_WORDS.get(value, value) for value in values if value not in _USUAL]


def list_details(entity: Entity) -> list[tuple[str, str]]:
    """Lists the kind and text of each attribute, and then the best code."""
    attributes = [(each.kind, each.text) for each in entity.attributes or ()]
    codes = [("code", f"{each.code} {each.display}") for each in (entity.codes or ())[:1]]
    return attributes + codes


def list_date_and_metadata(record: Record) -> list[str]:
    """Lists the record's date, if it has one, and then each entry of its metadata."""
    entries = [f"{key}: {value}" for key, value in record.metadata.items()]
    return [record.date, *entries] if record.date else entries
