"""Finds the mentions that a cue reaches. Each language's own module knows its lists and clauses."""

from collections.abc import Iterator
from typing import Protocol

from mner.clinical.context import Context, Gaps
from mner.clinical.en import scopes as english
from mner.clinical.rules import Rule
from mner.clinical.word_patterns import either, en, words_of
from mner.clinical.zh import scopes as chinese
from mner.patterns import lazy_pattern
from mner.records import Certainty, Experiencer, Kind
from mner.spans import Span

BABIES = frozenset(words_of("babies"))
MOTHERS = frozenset(words_of("mothers"))
_TOUCHING = lazy_pattern(rf"[ \"'(:-]*(?:{en('articles')} )?")
_CONJUNCTION = lazy_pattern(rf" ?(?:[、/+]|{either('conjunctions')}) ?")


class Grammar(Protocol):
    """What a language's `scopes` module provides. Mentions are named by their indexes."""

    def reach_ahead(self, context: Context, rule: Rule, cue: Span, gaps: Gaps) -> Iterator[int]:
        """Yields the mentions after a cue that it governs."""

    def reach_behind(self, context: Context, cue: Span, nearest: int) -> Iterator[int]:
        """Yields the mentions before a cue that it governs, from `nearest` backwards."""

    def stays_with_relative(self, context: Context, index: int, gap: str, is_first: bool) -> bool:
        """Whether the words before a mention are still about the relative named earlier."""


_GRAMMARS: dict[str, Grammar] = {"en": english, "zh": chinese}


def reach_ahead(context: Context, rule: Rule, cue: Span, limit: int) -> Iterator[int]:
    """Yields the index of each mention between a cue and `limit` that the rule governs."""
    if rule.verdict is Certainty.ABSENT and (end := english.end_of_not_any(context, cue)):
        return english.reach_list(context, rule, context.gaps(end, limit), is_denial=True)
    grammar, gaps = _GRAMMARS[rule.language], context.gaps(cue.end, limit)
    if rule.is_adjacent:
        return _touching_ahead(context, gaps)
    if rule.verdict is Experiencer.OTHER:
        return _about_relative(context, grammar, cue, gaps)
    return grammar.reach_ahead(context, rule, cue, gaps)


def reach_behind(context: Context, rule: Rule, cue: Span, nearest: int) -> Iterator[int]:
    """Yields the index of each mention before a cue that the rule governs, the nearest first."""
    if rule.is_adjacent:
        return _touching_behind(context, rule, cue, nearest)
    return _GRAMMARS[rule.language].reach_behind(context, cue, nearest)


def _touching_ahead(context: Context, gaps: Gaps) -> Iterator[int]:
    """Yields the mention that a cue touches, past any body part, and those joined to it."""
    allowed = _TOUCHING
    for index, gap in gaps:
        if gap and not allowed.fullmatch(gap):
            return
        if context.kinds[index] is not Kind.ANATOMY:
            allowed = _CONJUNCTION
        yield index


def _touching_behind(context: Context, rule: Rule, cue: Span, index: int) -> Iterator[int]:
    """Yields the mention that touches a cue. A denial also takes a list: 压痛、反跳痛(-)."""
    if not _TOUCHING.fullmatch(context.text, context.ends[index], cue.start):
        return
    yield index
    separators = ("", "、") if rule.verdict is Certainty.ABSENT else ("",)
    while index and context.gap_before(index) in separators:
        index -= 1
        yield index


def _about_relative(context: Context, grammar: Grammar, cue: Span, gaps: Gaps) -> Iterator[int]:
    """Yields the mentions of the sentence, for as long as it stays with the relative."""
    for count, (index, gap) in enumerate(gaps):
        is_birth_detail = cue.label in BABIES and context.kinds[index] is Kind.TEST and len(gap) < 9
        if not (is_birth_detail or grammar.stays_with_relative(context, index, gap, not count)):
            if not count and english.is_feeling_of_visitor(context, index, gap):
                yield index
            return
        yield index
