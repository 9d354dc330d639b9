"""Teaches the loaded tables a hospital's habits, from its examples.

Each example becomes a further name of its code. Then each is linked as if it were new, and a linear
layer on top of the reranker is fitted to those trials, which also calibrates the scores.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from mner.clinical.codes.entries import Entry, Origin, Outcome
from mner.clinical.codes.examples import Answer, Example
from mner.clinical.codes.fields import FieldSplitter
from mner.clinical.codes.names import Name, parse_name
from mner.clinical.codes.ranking import HIGHEST_SCORE, Ranker
from mner.clinical.codes.reranker import Floats
from mner.clinical.codes.spelling import spelling
from mner.clinical.codes.terms import Link, Terms, is_morphology
from mner.clinical.normalization import normalize

# With fewer trials nothing is fitted, and with more only so many are used.
_FEWEST_TRIALS, _MOST_TRIALS = 50, 2500
# A text's usual answer is sure if this share of its examples has it.
_SURE_SHARE = 0.75
_STEPS, _LEARNING_RATE, _MOMENTUM = 60, 0.04, 0.85
# The variance that is expected of a weight, before any example is seen.
_PRIOR_VARIANCE = 0.05


def learn_examples(terms: Terms, examples: Sequence[Example]) -> None:
    """Makes the tables link as the examples do."""
    entries: defaultdict[Ranker, dict[tuple[Name, Outcome], Entry]] = defaultdict(dict)
    for example, count in Counter(examples).items():
        for ranker, text, answers in _align(example, terms):
            name, outcome = parse_name(text), tuple(each.term.concept for each in answers)
            if name.units:
                entry = Entry(name, Origin.EXAMPLE, outcome)
                entry = entries[ranker].setdefault((name, outcome), entry)
                entry.terms += [answers[0].term._replace(name=text)] * count
    for ranker, its in entries.items():
        ranker.set_examples(list(its.values()))
        ranker.adaptation = _adapt(ranker, list(its.values()), terms)
    terms.remembered = dict(_remember(examples))
    terms.forget_links()


def _align(example: Example, terms: Terms) -> Iterator[tuple[Ranker, str, list[Answer]]]:
    """Gives each answer to the part of the text that is most like its name."""
    texts = [example.text]
    if len(example.answers) > 1:
        scope = example.answers[0].term.scope
        parts = FieldSplitter(
            normalize(example.text)[0], terms, scope.usual_kind, scope.label, 0
        ).split()
        texts = [part.text for part in parts] or texts
    spelt = {text: set("".join(parse_name(text).units)) for text in texts}
    found: defaultdict[tuple[Ranker, str], list[Answer]] = defaultdict(list)
    for answer in sorted(example.answers, key=lambda each: each.term.concept):
        table, term = answer
        ranker = table.rankers[term.scope, is_morphology(term.code)]
        wanted = set("".join(parse_name(table.displays[term.concept]).units))
        text = max(texts, key=lambda t: len(spelt[t] & wanted) / (len(spelt[t] | wanted) + 1))
        found[ranker, text].append(answer)
    return ((ranker, text, answers) for (ranker, text), answers in found.items())


def _remember(examples: Sequence[Example]) -> Iterator[tuple[str, Link]]:
    """Yields each text with its usual answers. Their score is their share of its examples."""
    by_text: defaultdict[str, list[tuple[Answer, ...]]] = defaultdict(list)
    for example in examples:
        by_text[spelling(example.text)].append(example.answers)
    for text, choices in by_text.items():
        counts = Counter(frozenset(each.term.concept for each in answers) for answers in choices)
        ((usual, count),) = counts.most_common(1)
        answers = next(each for each in choices if {a.term.concept for a in each} == usual)
        score = HIGHEST_SCORE * count / len(choices)
        codes = tuple(table.to_codes([term.concept], score)[0] for table, term in answers)
        sure = codes if score >= _SURE_SHARE else ()
        yield text, Link(sure, codes, None, score, answers[0].term.scope, len(codes))


def _adapt(ranker: Ranker, entries: list[Entry], terms: Terms) -> Floats | None:
    """Links a sample of the examples, each without itself, and fits the weights to the outcomes."""
    trials = []
    for entry in entries[:: (len(entries) - 1) // _MOST_TRIALS + 1]:
        found = ranker.search(terms.make_query(entry.terms[0].name))
        if found is None:
            continue
        # A text that is given again is remembered, so a trial has none of its own repeats.
        repeats = sum(term.name == entry.terms[0].name for term in entry.terms)
        left_out = np.array([repeats * (each is entry) for each in found.entries])
        is_kept = (left_out == 0) | (found.repeats > left_out)
        is_right = np.array([each.outcome == entry.outcome for each in found.entries])
        # Unless the example itself was retrieved, its outcome's count would still include it.
        if left_out.any() and is_kept.any():
            features = ranker.describe(found, left_out)
            trials.append((features[is_kept], found.logits[is_kept], is_right[is_kept]))
    if len(trials) < _FEWEST_TRIALS:
        return None
    features, logits, is_right = map(np.concatenate, zip(*trials, strict=True))
    return _fit(features, logits, is_right, np.array([len(trial[1]) for trial in trials]))


def _fit(features: Floats, logits: Floats, is_right: np.ndarray, lengths: np.ndarray) -> Floats:
    """Fits a softmax over each trial's rows and none, by Adam. Rows of a trial lie together."""
    starts = lengths.cumsum() - lengths
    means, scales = features.mean(axis=0), np.maximum(features.std(axis=0), 0.1)
    means[0], scales[0] = 0, 1  # the first column is constant
    features -= means
    features /= scales
    weights, mean, square = np.zeros((3, features.shape[1]), np.float32)
    for step in range(_STEPS):
        odds = np.exp(np.clip(logits + features @ weights, -40, 40))
        chances = odds / (1 + np.add.reduceat(odds, starts)).repeat(lengths)
        right = odds * is_right
        targets = right / (np.add.reduceat(right, starts) + 1e-30).repeat(lengths)
        gradient = (chances - targets) @ features + weights / _PRIOR_VARIANCE
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (gradient**2 - square) / (step + 1)
        weights -= _LEARNING_RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-6)
    weights /= scales
    weights[0] -= weights @ means
    return np.asarray(weights, np.float32)
