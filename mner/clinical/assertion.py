"""The stage that says of each mention whether it holds, of whom and when."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from mner.clinical import scopes
from mner.clinical.context import MAX_GAP, Context
from mner.clinical.course_cues import CourseCue, find_course_cues
from mner.clinical.courses import find_end, is_ongoing
from mner.clinical.cues import names_of_others
from mner.clinical.predictions import Prediction, find_prediction
from mner.clinical.rules import FINDINGS, TESTS, USES, Meaning, Rule, Verdict
from mner.clinical.vocabulary import DIFFERENTIAL, Vocabulary
from mner.clinical.word_patterns import any_of, either, en, words_of, zh
from mner.doc import CLAUSES, CUES, LIST_MARKS, SECTIONS, SENTENCES, Doc, Facts, Mention
from mner.patterns import lazy_pattern
from mner.records import Assertion, Certainty, Cue, Experiencer, Kind, Temporality
from mner.spans import Span

_PLAIN = Assertion()
# An aspect is the type of its verdicts.
_DEFAULTS: dict[type, Any] = {
    Certainty: _PLAIN.certainty,
    Experiencer: _PLAIN.experiencer,
    Temporality: _PLAIN.temporality,
}
# What a section says, and of which kinds of mention. A reaction to an allergen is in the past.
_HEADING_VERDICTS: dict[str, tuple[Verdict, Container[Kind]]] = {
    "family_history": (Experiencer.OTHER, frozenset(Kind)),
    "past_history": (Temporality.PAST, frozenset(Kind)),
    "allergies": (Temporality.PAST, FINDINGS),
    "plan": (Certainty.HYPOTHETICAL, TESTS),
    DIFFERENTIAL: (Certainty.POSSIBLE, (Kind.DISEASE, Kind.UNKNOWN)),
}
_TELLING = {*_HEADING_VERDICTS, "medications", "present_illness"}
_ORDERS = frozenset(words_of("stop_orders"))
# In a plan, "his weight" and "the endoscopy" are not being ordered.
_DEFINITE = lazy_pattern(r"\b(?:his|her|the|their|your|last|recent) (?:[a-z]+ ){0,2}$")
# 3年前 dates the start of the present illness, which goes on.
_YEARS_AGO = lazy_pattern(r"年.?前|years? (?:ago|earlier)")
_AT_BIRTH = lazy_pattern(any_of(scopes.BABIES | scopes.MOTHERS))
_HISTORY = lazy_pattern(rf"{en('history_words')}|pmh|admission|史|既往")
_HEALED = lazy_pattern(either("healed"))
_GRADED = lazy_pattern("[级期]|^高血压")
_RESULT = lazy_pattern(
    rf"[:(]|.{{0,2}}{zh('result_words')}|(?: [a-z]+){{0,4}} {en('result_words')}\b"
)
# Where scopes overlap, as in "if no fever" or "no sign suggesting pneumonia", the higher wins.
_RANKS: dict[Verdict, int] = {Certainty.POSSIBLE: 1, Certainty.ABSENT: 2, Certainty.HYPOTHETICAL: 3}
# So near a cue, and before any of these marks, a second cue belongs to it: "denies having".
_LONGEST_OPENING = 28
_OPENING_END = lazy_pattern(r"[,、史]| and ")
# 拟“胃癌术后”收入院 doubts neither the cancer nor the operation.
_AFTERCARE = lazy_pattern(rf"{zh('aftercare')}\Z")


class _Claim(NamedTuple):
    """A verdict on one aspect of a mention, the cues that gave it, and their table."""

    verdict: Verdict
    cues: tuple[Span, ...]
    table: str = ""


_Claims = defaultdict[Facts, dict[type, _Claim]]


def assign_assertions(doc: Doc, vocabulary: Vocabulary) -> None:
    """Gives each mention its assertion, from the cues that reach it, its heading and the model."""
    if doc.options.skip_assertion:
        return
    claims = _CueReader(doc, vocabulary).apply_cues()
    built: dict[tuple[_Claim, ...], Assertion] = {(): _PLAIN}  # the items of a list share one
    course_cues = find_course_cues(doc)
    own_sentences = _find_own_sentences(doc, vocabulary)
    others = None
    for mention, heading in _pair_with_headings(doc):
        own = claims.get(mention.facts) or {}
        name = doc.text[mention.start : mention.end]
        if _AT_BIRTH.match(name):  # in a mother's note, 新生儿黄疸 is her baby's
            others = names_of_others(doc.text) if others is None else others
            if name.startswith(others):
                own[Experiencer] = _Claim(Experiencer.OTHER, (mention,))
        if answer := mention.facts.answer:
            own[Certainty] = _Claim(answer.certainty, (answer.words,))
        elif name in vocabulary.denied_names:
            own[Certainty] = _Claim(Certainty.ABSENT, (mention,))
        elif cue := mention.facts.ruled_out_by:
            own[Certainty] = _Claim(Certainty.ABSENT, (cue,))
        if heading and (verdict := _verdict_of_heading(doc.text, heading, mention)):
            own.setdefault(type(verdict), _Claim(verdict, (heading,)))
        if mention.kind in USES:
            _correct_use(doc.text, mention, heading, own)
            if course := course_cues.get(mention.facts):
                _add_course(course, own)
        elif own:
            _drop_outdated(doc.text, mention, heading, own)
        prediction = find_prediction(doc, mention)
        is_own = own_sentences and doc.span_at(SENTENCES, mention.start) in own_sentences
        if prediction and not is_own:
            _add_prediction(doc.text, mention, prediction, own)
        key = tuple(own.values())
        mention.facts.assertion = built.get(key) or built.setdefault(key, _assertion(doc, key))


def _find_own_sentences(doc: Doc, vocabulary: Vocabulary) -> set[Span | None]:
    """Returns the sentences with one of the hospital's own cues, which the model does not know."""
    own = (cue for cue in doc.layers[CUES] if cue.label in vocabulary.own_cues)
    return {doc.span_at(SENTENCES, cue.start) for cue in own} if vocabulary.own_cues else set()


def _add_prediction(
    text: str, mention: Mention, prediction: Prediction, claims: dict[type, _Claim]
) -> None:
    """Adds the model's verdict on an aspect of which the cues say nothing.

    A sure one also ends the reach of a relative, and answers a question with a denial. It never
    undoes a denial or a drug's stop.
    """
    verdict, aspect = prediction.verdict, type(prediction.verdict)
    # The model's labels for a denial and for another person outrank its others.
    if prediction.is_sure and verdict not in (Certainty.ABSENT, Experiencer.OTHER):
        claims.pop(Experiencer, None)
    if verdict is Experiencer.PATIENT:
        return
    if aspect in claims:
        is_answer = verdict is Certainty.ABSENT and claims[aspect].verdict is Certainty.POSSIBLE
        if is_answer and prediction.is_sure and not mention.facts.answer:
            claims[aspect] = _Claim(verdict, ())
    elif not (aspect is Certainty and mention.kind in TESTS and _has_result(text, mention)):
        claims[aspect] = _Claim(verdict, ())


def _pair_with_headings(doc: Doc) -> Iterator[tuple[Mention, Span | None]]:
    """Yields each mention, nested ones too, with its section's heading if that matters."""
    headings = [None, *(each if each.label in _TELLING else None for each in doc.layers[SECTIONS])]
    starts = [heading.start for heading in doc.layers[SECTIONS]]
    for mention in doc.all_mentions():
        yield mention, headings[bisect_right(starts, mention.start)]


def _verdict_of_heading(text: str, heading: Span, mention: Mention) -> Verdict | None:
    verdict, kinds = _HEADING_VERDICTS.get(heading.label, (None, ()))
    if mention.kind not in kinds:
        return None
    if verdict is Certainty.HYPOTHETICAL:
        is_known = _DEFINITE.search(text, max(mention.start - 24, 0), mention.start)
        return None if is_known or _has_result(text, mention) else verdict
    return verdict


def _has_result(text: str, test: Mention) -> bool:
    has_value = any(link.kind == "value" for link in test.facts.links)
    return has_value or _RESULT.match(text, test.end) is not None


def _correct_use(
    text: str, mention: Mention, heading: Span | None, claims: dict[type, _Claim]
) -> None:
    """Makes a drug or a habit past if it has ended, and current if it goes on."""
    denial, past = claims.get(Certainty), claims.get(Temporality)
    has_amount = denial and any(link.kind == "amount" for link in mention.facts.links)
    if denial and has_amount and "," in text[denial.cues[0].end : mention.start]:
        del claims[Certainty]  # never smoked, wine one glass a night
    is_ordered = heading is not None and heading.label in ("plan", "medications")
    if end := find_end(text, mention, is_ordered):
        claims[Temporality] = _Claim(Temporality.PAST, (end,))
    elif past and past.table == "stopped":
        # An action that was not linked is denied, put off, or another drug's.
        if text[past.cues[0].start : past.cues[0].end] in _ORDERS:
            del claims[Temporality]
    elif past and is_ongoing(text, mention):
        del claims[Temporality]


def _add_course(course: CourseCue, claims: dict[type, _Claim]) -> None:
    """Adds what a drug's course says, unless a cue has already shown that it is not taken."""
    said = {claim.verdict for claim in claims.values()}
    if said.isdisjoint((Certainty.ABSENT, Certainty.HYPOTHETICAL, Temporality.PAST)):
        claims[type(course.verdict)] = _Claim(course.verdict, (course.words,))


def _drop_outdated(
    text: str, mention: Mention, heading: Span | None, claims: dict[type, _Claim]
) -> None:
    """Drops "past" from what lasts, such as an allergy, and "planned" from a test with a result."""
    if mention.kind is Kind.ALLERGEN:
        claims.pop(Temporality, None)
    elif mention.kind is Kind.DISEASE and (
        _is_healed(text, claims) or _is_risk_group(text, mention, claims)
    ):
        del claims[Certainty]
    elif mention.kind in FINDINGS and Temporality in claims and heading:
        cue = claims[Temporality].cues[0]
        if heading.label == "present_illness" and _YEARS_AGO.fullmatch(text, cue.start, cue.end):
            del claims[Temporality]
    elif mention.kind in TESTS and Certainty in claims:
        is_planned = claims[Certainty].table == "planned"
        if is_planned and _has_result(text, mention):
            del claims[Certainty]


def _is_risk_group(text: str, disease: Mention, claims: dict[type, _Claim]) -> bool:
    """Whether 高危 only grades a disease that is there, as in 高血压3级 高危."""
    claim = claims.get(Certainty)
    is_risk = claim and claim.table == "risk" and text.startswith("高危", claim.cues[-1].start)
    return bool(is_risk and _GRADED.search(text, disease.start, disease.end))


def _is_healed(text: str, claims: dict[type, _Claim]) -> bool:
    """Whether a past illness is only said to be over, which does not deny that it was had."""
    denial, past = claims.get(Certainty), claims.get(Temporality)
    if not (denial and past and past.verdict is Temporality.PAST):
        return False
    history, end = past.cues[0], denial.cues[0]
    is_history = _HISTORY.search(text, history.start, history.end)
    return bool(is_history and _HEALED.search(text, end.start, end.end))


def _assertion(doc: Doc, claims: Sequence[_Claim]) -> Assertion:
    verdicts: dict[type, Any] = _DEFAULTS | {type(claim.verdict): claim.verdict for claim in claims}
    cues = {
        doc.offsets.to_source(cue.start, cue.end)
        for claim in claims
        if claim.verdict is not _DEFAULTS[type(claim.verdict)]
        for cue in claim.cues
    }
    return Assertion(
        certainty=verdicts[Certainty],
        experiencer=verdicts[Experiencer],
        temporality=verdicts[Temporality],
        cues=tuple(Cue(start, end) for start, end in sorted(cues)),
    )


class _CueReader:
    """Applies a doc's cues to its mentions."""

    def __init__(self, doc: Doc, vocabulary: Vocabulary) -> None:
        self._doc = doc
        self._context = Context(doc.text, doc.mentions, doc.layers[LIST_MARKS])
        self._cues = doc.layers[CUES]
        self._cue_starts = [cue.start for cue in self._cues]
        self._meanings = [vocabulary.meanings[cue.label] for cue in self._cues]
        self._claims: _Claims = defaultdict(dict)

    def apply_cues(self) -> _Claims:
        """Returns what the cues say of each mention, by aspect."""
        for number, meaning in enumerate(self._meanings):
            for rule in meaning.rules:
                if not rule.looks_ahead:
                    self._look_behind(rule, number)
                elif self._has_effect(rule, self._cues[number]):
                    self._look_ahead(rule, number)
        return self._claims

    def _has_effect(self, rule: Rule, cue: Span) -> bool:
        """Whether a cue says anything. "Now" and "the patient" only overrule a heading."""
        aspect = type(rule.verdict)
        if rule.verdict is not _DEFAULTS[aspect]:
            return True
        heading = self._doc.last_before(SECTIONS, cue.start)
        verdict, _ = _HEADING_VERDICTS.get(heading.label if heading else "", (None, ()))
        return aspect is not Certainty and type(verdict) is aspect

    def _look_ahead(self, rule: Rule, number: int) -> None:
        context, cue = self._context, self._cues[number]
        first = context.first_from(cue.end)
        if first == len(context.starts) or context.starts[first] - cue.end > MAX_GAP:
            return
        if rule.is_adjacent and self._belongs_to_previous(cue, self._meanings[number]):
            return
        limit = self._limit(rule, number, context.starts[first])
        if limit <= context.starts[first]:
            return
        aspect, claim = type(rule.verdict), _Claim(rule.verdict, (cue,), rule.table)
        for index in scopes.reach_ahead(context, rule, cue, limit):
            end = context.ends[index]
            if rule.verdict is Certainty.POSSIBLE and _AFTERCARE.search(context.text, end - 2, end):
                continue
            for mention in _affected(context.mentions[index], rule):
                claims = self._claims[mention.facts]
                if aspect not in claims or _outranks(claim, claims[aspect]):
                    claims[aspect] = claim

    def _belongs_to_previous(self, cue: Span, meaning: Meaning) -> bool:
        """Whether a sign between two mentions qualifies the first, as in 肺结核？肺癌."""
        context = self._context
        if not meaning.looks_behind:
            return False
        skips_space = context.text[cue.start - 1 : cue.start] == " " and not context.kind_at(
            cue.end
        )
        return context.is_end_of_mention(cue.start - skips_space)

    def _limit(self, rule: Rule, number: int, first_mention: int) -> int:
        """Returns where a cue's scope must end: with its clause or sentence, or at a later cue.

        The next cue of its own rule always takes over, which keeps the time linear.
        """
        cue, aspect = self._cues[number], type(rule.verdict)
        unit = self._doc.span_at(CLAUSES if aspect is Certainty else SENTENCES, cue.end)
        if not unit:
            return cue.end
        mark = _OPENING_END.search(self._context.text, cue.end, first_mention)
        opening_end = min(mark.start() if mark else first_mention, cue.end + _LONGEST_OPENING)
        for later in range(number + 1, bisect_left(self._cue_starts, unit.end, number + 1)):
            start, meaning = self._cue_starts[later], self._meanings[later]
            if any(_takes_over(other, rule, start >= opening_end) for other in meaning.rules):
                return start
        return unit.end

    def _look_behind(self, rule: Rule, number: int) -> None:
        context, cue = self._context, self._cues[number]
        nearest = context.first_from(cue.start) - 1
        if nearest < 0 or cue.start - context.ends[nearest] > MAX_GAP:
            return
        sentence = self._doc.span_at(SENTENCES, cue.start)
        if not sentence or context.ends[nearest] <= sentence.start:
            return
        # A list runs back as far as the last cue before its last item.
        earlier = bisect_left(self._cue_starts, context.starts[nearest], hi=number)
        limit = max(self._cues[earlier - 1].end if earlier else 0, sentence.start)
        aspect = type(rule.verdict)
        for index in scopes.reach_behind(context, rule, cue, nearest):
            if index < nearest and context.starts[index] < limit:
                break
            for mention in _affected(context.mentions[index], rule):
                claims = self._claims[mention.facts]
                old = claims.get(aspect, _Claim(rule.verdict, ()))
                if old.verdict is rule.verdict:
                    claims[aspect] = _Claim(rule.verdict, (*old.cues[:1], cue), rule.table)
                elif _overrules(rule.verdict, old, context.text, context.starts[index]):
                    claims[aspect] = _Claim(rule.verdict, (cue,), rule.table)


def _affected(mention: Mention, rule: Rule) -> list[Mention]:
    """Returns those of a mention and the ones nested in it that are of the rule's kinds."""
    return [each for each in (mention, *mention.nested) if each.kind in rule.kinds]


def _takes_over(later: Rule, rule: Rule, is_past_opening: bool) -> bool:
    """Whether a later cue ends the scope of an earlier one."""
    if later is rule:
        return True
    if not later.looks_ahead or rule.table == "condition":
        return False
    is_about_time = isinstance(rule.verdict, Temporality)
    if is_about_time and later.table == "current":
        return True
    # In English, "history of gout, denies fever" has moved on to the present.
    moves_on = is_about_time and rule.language == "en" and later.table in ("absent", "present")
    return is_past_opening and (moves_on or type(later.verdict) is type(rule.verdict))


def _outranks(claim: _Claim, earlier: _Claim) -> bool:
    """Whether a cue before a mention replaces an earlier one. A cue's first sense wins."""
    is_as_strong = _RANKS.get(claim.verdict, 0) >= _RANKS.get(earlier.verdict, 0)
    return is_as_strong and claim.cues != earlier.cues


def _overrules(verdict: Verdict, earlier: _Claim, text: str, mention_start: int) -> bool:
    """Whether a cue after a mention replaces an earlier one.

    It does in "no fever, flu suspected", but not in "no flu suspected" or "if fever resolves".
    """
    if earlier.verdict is Certainty.HYPOTHETICAL:
        return False
    cue_end = earlier.cues[-1].end
    is_doubt_of_denied = earlier.verdict is Certainty.ABSENT and verdict is Certainty.POSSIBLE
    if is_doubt_of_denied and cue_end <= mention_start:
        return "," in text[max(cue_end, mention_start - MAX_GAP) : mention_start]
    return True
