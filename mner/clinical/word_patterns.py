"""Turns the word lists in each language's `words.toml` into regular expressions."""

import functools
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mner.clinical.phrases import expand

LANGUAGES = ("en", "zh")

# Each character leads to the characters that may follow it. The key "" marks the end of a word.
_Trie = dict[str, "_Trie"]


@functools.cache
def en(name: str) -> str:
    """Returns a pattern for any word of an English list."""
    return any_of(_words("en", name))


@functools.cache
def zh(name: str) -> str:
    """Returns a pattern for any word of a Chinese list."""
    return any_of(_words("zh", name))


@functools.cache
def either(name: str, key: str | None = None) -> str:
    """Returns a pattern for any word that either language has under this name.

    If that is a table, `key` picks one of its lists, and by default all are taken.
    """
    if isinstance(_lists("en")[name], dict):
        return any_of(word for word, its in meanings(name).items() if key in (None, its))
    return any_of(words_of(name))


def words_of(*names: str) -> list[str]:
    """Returns the words of the lists that either language has under these names."""
    lists = [(language, name) for name in names for language in LANGUAGES]
    return [word for each, name in lists if name in _lists(each) for word in _words(each, name)]


def meanings(name: str) -> dict[str, str]:
    """Maps each word to its key, in the tables that both languages have under this name."""
    return {
        word: meaning
        for language in LANGUAGES
        for meaning, patterns in _lists(language).get(name, {}).items()
        for pattern in patterns
        for word in expand(pattern)
    }


def any_of(words: Iterable[str]) -> str:
    """Returns a pattern for any of the words, which tries the longest first.

    Words share their beginnings in it, since `re` would otherwise try each in turn.
    """
    root: _Trie = {}
    for word in words:
        node = root
        for character in word:
            node = node.setdefault(character, {})
        node[""] = {}
    return f"(?:{_pattern(root)})"


def _pattern(node: _Trie) -> str:
    stem = ""
    while len(node) == 1 and "" not in node:
        ((character, node),) = node.items()
        stem += character
    return re.escape(stem) + _branches(node)


def _branches(node: _Trie) -> str:
    branches = [_pattern({key: child}) for key, child in node.items() if key]
    return f"(?:{'|'.join(branches)}){'?' if '' in node else ''}" if branches else ""


@functools.cache
def _words(language: str, name: str) -> list[str]:
    return [word for pattern in _lists(language)[name] for word in expand(pattern)]


@functools.cache
def _lists(language: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / language / "words.toml").read_text("utf-8"))
