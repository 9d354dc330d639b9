"""Completes a part of a field with the words that it shares with its neighbours."""

from collections.abc import Iterator, Sequence

from mner.clinical.codes.atoms import Atom, count_site_words
from mner.clinical.codes.lexicon import Role, Word, standard_lexicon
from mner.clinical.codes.names import is_operation, list_content, parse_name


def borrow_head(site: str, following: Sequence[Atom], preceding: Sequence[Atom], text: str) -> str:
    """Completes a bare site from its list, as 肝 in 肝、骨转移 or 颈 in 颈、胸椎骨折."""
    for atom in following:
        sites = count_site_words(atom.words, text)
        if not sites:
            break
        if sites < len(atom.words):
            ending = text[atom.words[sites - 1].end - 1]
            gap = ending if site[-1] + ending in standard_lexicon().wordings else ""
            return (
                site + (" " if site.isascii() else gap) + text[atom.words[sites].start : atom.end]
            )
    # English puts the head first, as in "fracture of tibia and fibula".
    for atom in reversed(preceding):
        if Role.LESION in atom.words[0].roles and _has_role(atom.words, Role.SITE):
            return f"{text[atom.start : atom.words[0].end]} {site}"
    return ""


def list_prefixes(part: str, preceding: Sequence[Atom], text: str) -> Iterator[str]:
    """Yields what may stand before the part: the site before it, and the first approach.

    A finding takes a site only if it needs one. 积水 does in 肾结石伴积水, but 贫血 does not.
    """
    lexicon, name = standard_lexicon(), parse_name(part)
    roles = set(map(lexicon.role, name.units))
    content = list_content(name)
    needs_site = Role.SITE not in roles if is_operation(name) else content <= lexicon.dependent
    for atom in reversed(preceding) if needs_site else ():
        if sites := count_site_words(atom.words, text):
            yield text[atom.start : atom.words[sites - 1].end]
            break
    if needs_site and not is_operation(name):
        yield text[preceding[-1].start : preceding[-1].end]  # as in 骨折术后
    if Role.APPROACH not in roles:
        approaches = (word for word in preceding[0].words if Role.APPROACH in word.roles)
        if word := next(approaches, None):
            yield text[word.start : word.end]


def _has_role(words: Sequence[Word], role: Role) -> bool:
    return any(role in word.roles for word in words)
