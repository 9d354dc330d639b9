"""Says when a drug or a habit was started or stopped, if the text ties a date to that."""

import re

from mner.clinical.actions import Action, classify_action
from mner.export.facts import list_attributes
from mner.records import Attribute, Entity

# What may separate an action from its time, beside the entity: " on " after it, or 予以 before it.
_GAP_AFTER = re.compile(r"[\w ]{0,5}")
_GAP_BEFORE = re.compile(r"[\w ]{0,2}")


def find_action_dates(entity: Entity, text: str) -> dict[Action | None, str | None]:
    """Returns the date of each action that has a time right beside it.

    Another time may be that of something else, as in "aspirin since 2019, now stopped".
    """
    times = list_attributes(entity, "time")
    return {
        classify_action(action.text): next(
            (time.date for time in times if _is_beside(time, action, entity, text)), None
        )
        for action in list_attributes(entity, "action")
    }


def _is_beside(time: Attribute, action: Attribute, entity: Entity, text: str) -> bool:
    if time.start >= action.start:
        pattern, gap = _GAP_AFTER, text[action.end : time.start]
    else:
        pattern, gap = _GAP_BEFORE, text[time.end : action.start]
    return bool(pattern.fullmatch(gap.replace(entity.text, "", 1)))
