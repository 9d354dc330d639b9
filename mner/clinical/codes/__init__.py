"""Links mentions to the codes of a hospital's own term table."""

from mner.clinical.codes.terms import Terms

__all__ = ["Terms"]
