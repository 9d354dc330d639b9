"""Reads the word lists in each language's folder."""

import functools
import tomllib
from pathlib import Path
from typing import Any

from mner.clinical.phrases import expand
from mner.clinical.word_patterns import LANGUAGES, any_of


def listed(language: str, *names: str) -> frozenset[str]:
    """Returns the entries of these lists in a language's `words.toml`."""
    lists = read_lists(language, "words")
    return frozenset(word for name in names for word in split_entries(lists[name]))


def characters(name: str) -> frozenset[str]:
    """Returns the characters of a Chinese list."""
    return frozenset("".join(listed("zh", name)))


def zh(*names: str) -> str:
    """Returns a pattern for any entry of these Chinese lists."""
    return any_of(listed("zh", *names))


def en(*names: str) -> str:
    """Returns a pattern for any entry of these English lists, as whole words."""
    return rf"(?<![a-z]){any_of(listed('en', *names))}(?![a-z])"


def either(name: str) -> str:
    """Returns a pattern for any entry of the lists that both languages have under this name."""
    return f"(?:{zh(name)}|{en(name)})"


@functools.cache
def ordinary_words(language: str) -> frozenset[str]:
    """Returns the words that the project's notes use outside identifiers.

    For Chinese they are pairs of characters.
    """
    return frozenset(read_lists(language, "ordinary")["words"].split())


@functools.cache
def column_labels() -> dict[str, str]:
    """Maps the words in the headings of columns to the label of what those columns hold."""
    return {
        word: label
        for language in LANGUAGES
        for label, entries in read_lists(language, "words")["columns"].items()
        for word in split_entries(entries)
    }


def split_entries(entries: str) -> list[str]:
    """Returns the words that a list stands for."""
    patterns = (entry.replace("_", " ") for entry in entries.split())
    return [word for each in patterns for word in (expand(each) if "{" in each else [each])]


@functools.cache
def read_lists(language: str, file: str) -> dict[str, Any]:
    """Returns the contents of a TOML file in a language's folder."""
    return tomllib.loads((Path(__file__).parent / language / f"{file}.toml").read_text("utf-8"))
