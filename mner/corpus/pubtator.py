"""Reads PubTator: `ID|t|title`, `ID|a|abstract`, then a line with tabs for each mention."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mner.corpus.documents import Document
from mner.corpus.standoff import AnnotatedText, Annotation, build_document, choose_text
from mner.corpus.units import Unit
from mner.errors import MnerError

PASSAGE = re.compile(r"([^|\s]+)\|([ta])\|(.*)")
_MENTION = re.compile(r"([^\t]+)\t(\d{1,9})\t(\d{1,9})\t([^\t]*)\t([^\t]*)(\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[A-Za-z_]{2}[^\t]*(\t[^\t]+){2,3}\s*")


@dataclass
class _Article:
    id: str
    origin: str
    passages: list[str] = field(default_factory=list)
    mentions: list[Annotation] = field(default_factory=list)

    def as_document(self, unit: Unit) -> Document:
        # A space at the end of the title may be the author's, or an editor's that came later.
        readings = [" ".join(self.passages), " ".join(map(str.rstrip, self.passages))]
        text = choose_text(readings, self.mentions, unit)
        return build_document(AnnotatedText(text, self.mentions, self.origin), [unit])


def read_pubtator(path: Path, lines: Sequence[str], unit: Unit) -> list[Document]:
    articles: list[_Article] = []
    for number, raw in enumerate(lines, start=1):
        line, origin = raw.rstrip("\r\n"), f"{path}:{number}"
        if passage := PASSAGE.fullmatch(line):
            if passage[2] == "t" or not articles or articles[-1].id != passage[1]:
                articles.append(_Article(passage[1], origin))
            articles[-1].passages.append(passage[3])
        elif mention := _MENTION.fullmatch(line):
            article, start, end, quote, label, _ = mention.groups()
            if not articles or articles[-1].id != article.strip():
                raise MnerError(f"{origin}: the mention's id is not that of the title above it")
            articles[-1].mentions.append(Annotation([(int(start), int(end))], label, quote, origin))
        elif line.strip() and not _RELATION.fullmatch(line):
            raise MnerError(
                f"{origin}: not a PubTator line; a mention is id, start, end, text and label, "
                "separated by tabs"
            )
    return [article.as_document(unit) for article in articles]
