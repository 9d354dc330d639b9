"""Works out a label's kind from its spelling, for labels that come without one."""

from mner.clinical.vocabulary import standard_vocabulary
from mner.records import Kind


def guess_kind(label: str) -> Kind:
    """Returns the kind that the longest known word in `label` names."""
    return standard_vocabulary().kind_of(label)
