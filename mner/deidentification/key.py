"""Reads the secret key, and draws from it the choices that make surrogates."""

import codecs
import hashlib
import hmac
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from mner.errors import MnerError
from mner.records import DeidentifyMode, DeidentifyOptions

HOW_TO_MAKE = "make one with `openssl rand -hex 32 > mner.key`"
NO_KEY = f"surrogates and replaced ids need a key; {HOW_TO_MAKE}, and give it as --key-file"

_MIN_BYTES, _MAX_BYTES = 16, 4096
_PSEUDONYM_DIGITS = 24

Item = TypeVar("Item")


def needs_key(options: DeidentifyOptions) -> bool:
    """Whether the options ask for something that only a key can give."""
    return options.mode == DeidentifyMode.SURROGATE or bool(options.replace_ids)


class Key:
    """A secret from which every surrogate follows. It never shows its bytes."""

    def __init__(self, secret: bytes) -> None:
        self._mac = hmac.new(secret, digestmod=hashlib.sha256)

    @classmethod
    def read(cls, path: Path) -> "Key":
        """Reads a key file. White space around the key is no part of it."""
        try:
            with path.open("rb") as file:
                content = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise MnerError(
                f"cannot read the key {path}: {error.strerror}; {HOW_TO_MAKE}"
            ) from None
        secret = content.removeprefix(codecs.BOM_UTF8).strip()
        if len(secret) < _MIN_BYTES or len(content) > _MAX_BYTES:
            limits = f"from {_MIN_BYTES} to {_MAX_BYTES:,} bytes"
            raise MnerError(f"the key in {path} must have {limits}; {HOW_TO_MAKE}")
        return cls(secret)

    def digest(self, *subject: str) -> bytes:
        """Returns the HMAC of the strings."""
        mac = self._mac.copy()
        mac.update(json.dumps(subject).encode())
        return mac.digest()

    def make_pseudonym(self, kind: str, own_id: str) -> str:
        """Returns the id that stands for another. An empty one stays empty."""
        return own_id and self.digest(kind, own_id).hex()[:_PSEUDONYM_DIGITS]


class Draws:
    """A series of choices that depends only on a key and a subject."""

    def __init__(self, key: Key, *subject: str) -> None:
        self._seed = key.digest(*subject)
        self._count = 0

    def choose(self, items: Sequence[Item]) -> Item:
        """Returns the next choice."""
        self._count += 1
        digest = hmac.digest(self._seed, self._count.to_bytes(8), "sha256")
        return items[int.from_bytes(digest) % len(items)]
