"""Scores facts end to end on the marked notes: python -m benchmarks.facts LANGUAGE [--all].

A fact is right if its entity overlaps a marked mention that has it. An attribute must also overlap
the marked one. By default only the specialties that no model has learned from are read.
"""

import argparse
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mner import Entity, Extractor, Kind, ModelInfo
from mner.batching import TOKEN_BUDGET
from mner.loading import load_tagger
from mner.models.catalogue import locate
from mner.spans import Span
from mner.tagger import MENTIONS
from recipes.notes.marks import FACTS, Note, read_notes

NOTES = Path(__file__).parents[1] / "recipes/notes"
HELD_OUT = ("rheumatology", "urology", "ent")
VERDICTS = {
    "no": "absent",
    "maybe": "possible",
    "if": "hypothetical",
    "other": "other",
    "past": "past",
}
# The kind of attribute that each mark stands for, where their names differ.
KINDS = {
    **dict.fromkeys(("start", "stop", "change"), "action"),
    "ana": "site",
    "date": "time",
    "dur": "duration",
    "freq": "frequency",
    "max": "max_dose",
    "val": "value",
}
# The notes mark a blood pressure only whole, and a side only where it stands alone.
UNMARKED = ("systolic", "diastolic", "side")


class Fact(NamedTuple):
    """A verdict or an attribute, with the range of its mention and that of its own words."""

    name: str
    mention: tuple[int, int]
    words: tuple[int, int]


class CachedTagger:
    """A bundled model that keeps its spans in a file, so that work on the stages need not wait."""

    threads = 1
    batch_characters = TOKEN_BUDGET

    def __init__(self, language: str, cache: Path | None, mentions_only: bool) -> None:
        self.language, self._cache, self._mentions_only = language, cache, mentions_only
        self.kinds: dict[str, Kind] = {}
        self._heads: dict[str, dict[str, list[Span]]] = {}
        if cache and cache.exists():
            self.kinds, self._heads = pickle.loads(cache.read_bytes())

    def prepare(self, texts: Sequence[str]) -> None:
        """Runs the model on the texts that it has not seen."""
        if unseen := [text for text in texts if text not in self._heads]:
            tagger = load_tagger(locate(f"{self.language}-clinical"), "cpu")
            self.kinds = dict(tagger.kinds)
            self._heads.update((text, tagger.tag([text])[0]) for text in unseen)
            if self._cache:
                self._cache.write_bytes(pickle.dumps((self.kinds, self._heads)))

    def use_threads(self, count: int) -> None:
        pass

    def tag(self, texts: Sequence[str]) -> list[dict[str, list[Span]]]:
        heads = [self._heads[text] for text in texts]
        return [{MENTIONS: each[MENTIONS]} for each in heads] if self._mentions_only else heads


def marked_facts(note: Note) -> Iterator[Fact]:
    for mark in note.marks:
        place = mark.start, mark.end
        yield from (Fact(VERDICTS[word], place, place) for word in mark.assertion)
        if mark.label == "drug" and not mark.assertion:
            yield Fact("taken", place, place)
        if mark.label not in FACTS and mark.label not in UNMARKED:
            for owner in (note.marks[index] for index in mark.owners):
                yield Fact(KINDS.get(mark.label, mark.label), (owner.start, owner.end), place)


def found_facts(entity: Entity) -> Iterator[Fact]:
    if entity.kind == "anatomy" or not entity.assertion:
        return
    place, said = (entity.start, entity.end), entity.assertion
    verdicts = {said.certainty, said.experiencer, said.temporality} & set(VERDICTS.values())
    yield from (Fact(str(verdict), place, place) for verdict in verdicts)
    if entity.kind == "drug" and not verdicts:
        yield Fact("taken", place, place)
    for each in entity.attributes or ():
        # Marks never nest, so none is inside a name.
        if each.kind not in UNMARKED and not overlap(place, (each.start, each.end)):
            yield Fact(each.kind, place, (each.start, each.end))


def overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def is_among(fact: Fact, others: Sequence[Fact]) -> bool:
    return any(
        each.name == fact.name
        and overlap(each.mention, fact.mention)
        and overlap(each.words, fact.words)
        for each in others
    )


def quote(text: str, fact: Fact) -> str:
    """Returns the text around a fact, with its mention in braces and its words in brackets."""
    marks = {(fact.mention[0], 1, "{"), (fact.mention[1], 0, "}")}
    if fact.words != fact.mention:
        marks |= {(fact.words[0], 1, "⟦"), (fact.words[1], 0, "⟧")}
    margin = 40 if text[:200].isascii() else 16
    start, end = max(min(marks)[0] - margin, 0), max(marks)[0] + margin // 2
    pieces = list(text[start:end])
    for offset, _, mark in sorted(marks, reverse=True):
        pieces.insert(offset - start, mark)
    return "".join(pieces).replace("\n", "\\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=("zh", "en"))
    parser.add_argument("--all", action="store_true", help="also read the training notes")
    parser.add_argument("--mentions-only", action="store_true", help="ignore the attributes head")
    parser.add_argument("--cache", type=Path, help="a file in which to keep the model's spans")
    parser.add_argument("--errors", action="store_true", help="print each wrong or missed fact")
    arguments = parser.parse_args()
    notes = [
        note
        for path in sorted((NOTES / arguments.language).glob("*/*.txt"))
        for note in read_notes(path)
        # Teaching text is about no patient.
        if note.type != "review" and (arguments.all or note.specialty in HELD_OUT)
    ]
    texts = [note.text for note in notes]
    tagger = CachedTagger(arguments.language, arguments.cache, arguments.mentions_only)
    tagger.prepare(texts)
    extractor = Extractor([(ModelInfo("cached", tuple(tagger.kinds), ""), tagger)])
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for note, result in zip(notes, extractor.annotate_stream(texts), strict=True):
        result.raise_for_error()
        marked = list(marked_facts(note))
        found = [fact for entity in result.entities for fact in found_facts(entity)]
        for facts, others, total, fault in (
            (found, marked, "found", "wrong"),
            (marked, found, "marked", "missed"),
        ):
            for fact in facts:
                is_error = not is_among(fact, others)
                counts[fact.name].update({total: 1, fault: is_error})
                if is_error and arguments.errors:
                    print(fault, fact.name, quote(note.text, fact))
    print("| Fact | Marked | Precision | Recall |\n|---|--:|--:|--:|")
    for name, count in sorted(counts.items()):
        precision = 100 - 100 * count["wrong"] / count["found"] if count["found"] else 0
        recall = 100 - 100 * count["missed"] / count["marked"] if count["marked"] else 0
        print(f"| {name} | {count['marked']} | {precision:.1f} | {recall:.1f} |")


if __name__ == "__main__":
    main()
