"""Invented sentences, from templates."""

import random
import re

from mner.corpus.documents import Document
from mner.spans import Span

MENTIONS = {
    "organ": ["肝脏", "左肺", "胃窦", "甲状腺"],
    "remedy": ["阿司匹林", "青霉素", "维生素B1", "布洛芬"],
}
TEMPLATES = ["检查见organ正常，予remedy治疗。", "口服remedy后好转。", "CT示organ、organ无异常。"]


def documents(count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        text, spans = "", []
        for part in re.split("(organ|remedy)", rng.choice(TEMPLATES)):
            written = rng.choice(MENTIONS[part]) if part in MENTIONS else part
            if part in MENTIONS:
                spans.append(Span(len(text), len(text) + len(written), part))
            text += written
        yield Document(text, tuple(spans))
