"""The former home of `visible_files`."""

from mner.files import visible_files

__all__ = ["visible_files"]
