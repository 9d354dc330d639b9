"""How far a cue reaches in English, by the grammar of its lists and clauses."""

import itertools
import re
from collections.abc import Iterator

from mner.clinical.context import Context, Gaps
from mner.clinical.rules import FINDINGS, TESTS, Rule
from mner.clinical.word_patterns import en
from mner.patterns import lazy_pattern
from mner.records import Certainty, Kind
from mner.spans import Span

# What stands between a cue and its first mention.
_NOT_ANY = lazy_pattern(rf"n[o']t(?: (?!{en('not_verbs')}\b)[a-z]{{2,14}}){{1,4}} any\b")
_DENIAL = lazy_pattern(rf"(?:{en('denial_verbs')}| for)\Z")
_QUALIFIER = lazy_pattern(en("disease_qualifiers"))
_LIST_OPENING = lazy_pattern(rf"(?:[a-z ]*{en('list_nouns')})? ?:")
_VISITOR = lazy_pattern(rf"\b{en('visitor_words')}\b")
_MORE_ON_RELATIVE = lazy_pattern(rf",? {en('relative_continuations')}|, \d|^:")
# As in "her son, who brought her in, has".
_WHO_CLAUSE = lazy_pattern(r"^, who [^,]*,(?= (?:has|had|also has|suffers) )")
_AT_VISIT = lazy_pattern(rf"(?: is| was)? {en('visits')}(?:,| and)?(?: is| was| very| appears)* ")
_FEELING = lazy_pattern(en("feelings"))

# What stands between two mentions.
_LAST_SEPARATOR = lazy_pattern(rf".*(,|/|\b{en('conjunctions')}\b)")
_PREPOSITION = lazy_pattern(rf"\b{en('prepositions')}\b(?!-)")
_FALSE_PREPOSITION = lazy_pattern(rf"\b{en('false_prepositions')}\b")
_STATEMENT_OPENING = lazy_pattern(
    rf" ?(?:{en('determiners')} |{en('degrees')}|[\d+]|{en('statement_openers')}\b)"
)
_NORMAL_ENTRY = lazy_pattern(rf",[^,]*?\b{en('normal_states')}\b[^,]*,")
_GRADE = lazy_pattern(rf"{en('grades')} ")
_HABIT_VERB = lazy_pattern(rf"(?:,|and) {en('habit_verbs')}\b")
_EXAMPLES = lazy_pattern(rf".*\b{en('example_openers')}\b")
_LASTING = lazy_pattern(rf" ?{en('lasting')}")
_LIST_CLOSING = lazy_pattern(rf" {en('list_closers')},")

# What follows a mention, and any others that only spaces separate from it.
_LONGEST_PHRASE = 30
_PREDICATE = lazy_pattern(
    rf"{en('auxiliaries')} (?!{en('observing_verbs')})|{en('predicate_stems')}"
    rf"|{en('predicate_words')}\b|(?:for |x ?)?\d"
)
_SINCE = lazy_pattern(r"since\b")
_SITE = lazy_pattern(rf"{en('site_prepositions')} (?:the )?{en('sides')}\b[^,.;\n]*+(?!,)")
_OR_AHEAD = lazy_pattern(r"[^.;\n]{0,100}?\bn?or\b")

# What stands before a cue that follows its mentions.
_TO_CUE = lazy_pattern(
    r"(?: ?\([^()]{0,24}\)|\))?(?:,? which|,(?= $))?"
    rf"(?: (?!{en('new_subjects')}\b)[a-z\d']+){{0,3}}[ :(-]*"
)
_LISTED = lazy_pattern(
    rf"(?: [a-z]+|\)| \([a-z]+\))?(?P<separator>,? {en('conjunctions')}|,| ?/)"
    rf"(?: (?!{en('not_adjectives')}\b)[a-z-]+){{0,2}} ?| \(?"
)
_TO_BODY_PART = lazy_pattern(rf" {en('body_part_prepositions')} (?:[a-z]+ ){{0,2}}")
_ALL_OF_THEM = lazy_pattern(r"[:-] ?(?:all|both|none of)\b")
_SINGULAR_VERB = lazy_pattern(rf"\b{en('singular_verbs')}\b")


def reach_ahead(context: Context, rule: Rule, cue: Span, gaps: Gaps) -> Iterator[int]:
    """Yields the mentions after a cue that it governs."""
    is_denial = _DENIAL.search(context.text, cue.start, cue.end) is not None
    if _qualifies_disease(context, cue):
        gaps = itertools.takewhile(lambda each: not _starts_entry(context, *each), gaps)
    return reach_list(context, rule, gaps, is_denial)


def end_of_not_any(context: Context, cue: Span) -> int | None:
    """Returns the end of "not ... any", which denies what follows whatever its verb is."""
    first_mention = context.starts[context.first_from(cue.end)]
    found = _NOT_ANY.match(context.text, cue.end - len("not"), first_mention)
    return found.end() if found else None


def reach_list(context: Context, rule: Rule, gaps: Gaps, is_denial: bool) -> Iterator[int]:
    """Yields the items of a list, but not what hangs on a preposition.

    In "no pain after surgery, fever or cough", the surgery is not denied. A denial such as
    "denies" runs on through looser lists than "no" does.
    """
    kinds = context.kinds
    is_condition = rule.table == "condition"
    ends_with_list = isinstance(rule.verdict, Certainty) and not is_condition
    is_aside = follows_or = False
    for count, (index, gap) in enumerate(gaps):
        if not count and (opening := _LIST_OPENING.match(gap)):
            gap = gap[opening.end() :]
        if ":" in gap or (ends_with_list and not count and gap[:1] == ","):
            return
        if ends_with_list and count and gap == " " and _is_run_on(context, index):
            return
        if separator := _LAST_SEPARATOR.match(gap):
            if ends_with_list and _ends_list(
                context, separator, index, count, follows_or, is_denial
            ):
                return
            gap = gap[separator.end() :]
            follows_or = separator[1] in ("or", "nor")
            is_finding = kinds[index] in FINDINGS or kinds[index] is Kind.UNKNOWN
            if separator[1] == "," or (
                is_finding and (follows_or or kinds[index - 1] not in FINDINGS)
            ):
                is_aside = False
        # In "no problems at rest including cough", the examples belong to the list.
        if kinds[index] in FINDINGS and (examples := _EXAMPLES.match(gap)):
            gap = gap[examples.end() :]
            is_aside = is_aside and kinds[index - 1] not in FINDINGS
        if not is_condition and len(gap) > 2 and _has_preposition(gap):
            is_aside = True
        elif gap == " of " and index and kinds[index - 1] in TESTS:
            is_aside = False  # no evidence on CT of ...
        if not is_aside:
            yield index


def reach_behind(context: Context, cue: Span, nearest: int) -> Iterator[int]:
    """Yields the mention before a cue, and those that are listed with it."""
    index, text = nearest, context.text
    if not _TO_CUE.fullmatch(text[context.ends[index] : cue.start]):
        return
    yield index
    is_singular = _SINGULAR_VERB.search(text, context.ends[index], cue.end) is not None
    has_conjunction = _ALL_OF_THEM.search(text, context.ends[index], cue.end) is not None
    while index:
        gap = context.gap_before(index)
        is_site = context.kinds[index] is Kind.ANATOMY and _TO_BODY_PART.fullmatch(gap)
        if gap and not is_site:
            if not (listed := _LISTED.fullmatch(gap)):
                return
            separator = listed["separator"] or ""
            if (separator == "," and not has_conjunction) or ("and" in separator and is_singular):
                return
            has_conjunction |= separator[-1:].isalpha()
        index -= 1
        yield index


def stays_with_relative(context: Context, index: int, gap: str, is_first: bool) -> bool:
    """Whether the words after a relative are about their health, and not about a visit."""
    if not is_first:
        return True
    gap = _WHO_CLAUSE.sub("", gap)
    is_about_them = not _VISITOR.search(gap) and not gap.startswith((" and have", " and has"))
    return is_about_them and ("," not in gap or bool(_MORE_ON_RELATIVE.search(gap)))


def is_feeling_of_visitor(context: Context, index: int, gap: str) -> bool:
    """Whether a mention says how a relative feels: "son at bedside, tearful"."""
    return bool(_AT_VISIT.fullmatch(gap) and _FEELING.match(context.text, context.starts[index]))


def _qualifies_disease(context: Context, cue: Span) -> bool:
    """Whether a cue is part of a diagnosis, as in "diabetes without complications"."""
    if not _QUALIFIER.fullmatch(context.text, cue.start, cue.end):
        return False
    previous = context.first_from(cue.start) - 1
    return context.is_end_of_mention(cue.start - 1) and context.kinds[previous] is Kind.DISEASE


def _starts_entry(context: Context, index: int, gap: str) -> bool:
    """Whether a mention follows a comma, in a list that no "or" closes."""
    return "," in gap and not _OR_AHEAD.match(context.text, context.starts[index] - len(gap))


def _ends_list(
    context: Context,
    separator: re.Match[str],
    index: int,
    count: int,
    follows_or: bool,
    is_denial: bool,
) -> bool:
    """Whether a comma or "and" starts a statement of its own, and not the list's next item.

    `count` mentions come before this one in the list.
    """
    gap, end = separator.string, context.ends[index]
    if separator[1] not in (",", "and") or _OR_AHEAD.match(context.text, end):
        return False
    if _STATEMENT_OPENING.match(gap, separator.end()) or _has_predicate(context, index):
        return True
    if _HABIT_VERB.search(context.text, context.starts[index] - len(gap), end):
        return True
    # A normal state shows that the commas separate statements: "no pain, eating well, cough".
    if _NORMAL_ENTRY.search(gap) or (count <= 1 and _is_followed_by(_SINCE, context, index)):
        return True
    if is_denial:
        return False
    if _LASTING.match(gap, separator.end()) or _LIST_CLOSING.match(gap):
        return True
    if _GRADE.match(context.text, context.starts[index]):  # "no clot, severe stenosis"
        return True
    if "," not in gap:
        return _has_preposition(gap[: separator.start(1)])
    if follows_or:
        return context.text[end : end + 1] != ","
    return count <= 1 and gap.count(",") == 1 and _is_followed_by(_SITE, context, index)


def _is_run_on(context: Context, index: int) -> bool:
    """Whether a new statement starts with no punctuation, as in "no fever cough improving"."""
    are_findings = context.kinds[index - 1] in FINDINGS and context.kinds[index] in FINDINGS
    return are_findings and _has_predicate(context, index)


def _has_predicate(context: Context, index: int) -> bool:
    """Whether something is said of a mention, as in "cough is better" or "gout on allopurinol"."""
    end = _end_of_phrase(context, index)
    if end is None:
        return False
    is_on_drug = context.text.startswith("on ", end) and context.kind_at(end + 3) is Kind.DRUG
    return is_on_drug or _PREDICATE.match(context.text, end) is not None


def _is_followed_by(pattern: re.Pattern[str], context: Context, index: int) -> bool:
    end = _end_of_phrase(context, index)
    return end is not None and pattern.match(context.text, end) is not None


def _end_of_phrase(context: Context, index: int) -> int | None:
    """Returns where the words after a mention begin. "Chest" and "pain" may be two mentions."""
    return context.skip_mentions(context.ends[index], separators=" ", most=_LONGEST_PHRASE)


def _has_preposition(words: str) -> bool:
    """Whether the words lead to an aside. "No signs concerning for sepsis" has none."""
    return bool(
        _PREPOSITION.search(words) and _PREPOSITION.search(_FALSE_PREPOSITION.sub("", words))
    )
