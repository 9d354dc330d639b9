"""Answers benchmarks.assertion with medspaCy's ConText. Runs in a Python that has medspaCy.

Reads a JSON list of `[text, spans]`, and writes for each text whether each span is negated.
"""

import json
import sys

import medspacy
from loguru import logger
from spacy.util import filter_spans


def main() -> None:
    logger.remove()  # the sentence splitter logs every token
    nlp = medspacy.load(medspacy_enable=["medspacy_tokenizer", "medspacy_pyrush"])
    context = medspacy.context.ConText(nlp)
    answers = []
    for text, offsets in json.load(sys.stdin):
        doc = nlp(text)
        spans = [doc.char_span(*span, "MENTION", alignment_mode="expand") for span in offsets]
        doc.ents = filter_spans(spans)  # spaCy's entities may not overlap
        negated = [each for each in context(doc).ents if each._.is_negated]
        answers.append([any(e.start <= span.start < e.end for e in negated) for span in spans])
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
