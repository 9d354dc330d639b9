"""Keeps an output from being more readable than the inputs that it quotes."""

import logging
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mner.files import STANDARD_INPUT

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Permissions:
    """Who may read an output, beside its owner. It only ever takes away from the umask's mode.

    Attributes:
        everyone: Whether anybody may.
        group: The id of the one group that may, if not everybody may.
    """

    everyone: bool = False
    group: int | None = None

    @classmethod
    def of_inputs(cls, paths: Iterable[Path]) -> Self:
        """Returns who can read all of these files and folders. A pipe sets no limit."""
        groups = set()
        for path in paths:
            status = os.stat(0 if path == STANDARD_INPUT else path)
            is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
            if is_stored and not status.st_mode & stat.S_IROTH:
                groups.add(status.st_gid if status.st_mode & stat.S_IRGRP else None)
        return cls(everyone=not groups, group=groups.pop() if len(groups) == 1 else None)

    def create(self, path: str, flags: int) -> int:
        """Opens a file and restricts it before anything is written. It is an opener for `open`."""
        descriptor = os.open(path, flags, 0o666 & self._allowed_bits)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            self.restrict(Path(path))
        return descriptor

    def restrict(self, path: Path) -> None:
        """Takes from a file or folder what is not allowed. Like gzip, it warns if it cannot."""
        if self.everyone:
            return
        status = path.stat()
        mode = stat.S_IMODE(status.st_mode) & self._allowed_bits
        if self.group is not None and self.group != status.st_gid:
            try:
                os.chown(path, -1, self.group)
            except OSError:
                mode &= ~stat.S_IRWXG
        try:
            if mode != stat.S_IMODE(status.st_mode):
                path.chmod(mode)
        except OSError as error:
            _log.warning("%s stays more readable than its inputs: %s", path, error.strerror)

    @property
    def _allowed_bits(self) -> int:
        if self.everyone:
            return ~0
        return ~stat.S_IRWXO if self.group is not None else ~(stat.S_IRWXG | stat.S_IRWXO)


EVERYONE = Permissions(everyone=True)
OWNER_ONLY = Permissions()
