"""The former home of `read_corpus`."""

from mner.corpus.reading import read_corpus

__all__ = ["read_corpus"]
