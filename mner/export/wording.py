"""An entity's facts in a few words, for the formats that people read."""

from mner.records import Assertion, Certainty, Entity, Experiencer, Temporality

_PLAIN = (Certainty.PRESENT, Experiencer.PATIENT, Temporality.CURRENT)
_WORDS: dict[str, str] = {Experiencer.OTHER: "someone else"}


def aspects(assertion: Assertion | None) -> dict[str, str]:
    """Empty if the stage was off."""
    names = ("certainty", "experiencer", "temporality")
    return {name: str(getattr(assertion, name)) for name in names} if assertion else {}


def qualifiers(entity: Entity) -> list[str]:
    """How the mention differs from something that the patient has now."""
    values = aspects(entity.assertion).values()
    return [_WORDS.get(value, value) for value in values if value not in _PLAIN]


def details(entity: Entity) -> list[tuple[str, str]]:
    """The kind and text of each attribute, and then the best code."""
    attributes = [(each.kind, each.text) for each in entity.attributes or ()]
    codes = [("code", f"{each.code} {each.display}") for each in (entity.codes or ())[:1]]
    return attributes + codes
