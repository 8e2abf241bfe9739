"""Find a term of the glossary, however a course or a learner writes its name."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from seuil.errors import SeuilError
from seuil.messages import LANGUAGES, say, split_figure, terms

_BRACKETS = re.compile(r"\((.*)\)|\((.*)$")
_IDLE_WORDS = frozenset(("le", "la", "les", "l", "de", "des", "du", "d", "ou", "the", "of"))
_ENDING = re.compile(r"(?<=...)(ies?|y|s*es?|s+|x)$")  # so that a singular and its plural have one stem
_ALIKE = 0.75


def find_term(name: str, lang: str | None = None) -> tuple[str, str | None]:
    """A term's key, and its language if the name belongs to only one. A suggestion is in `lang`, if there is one."""
    for spelling in _spellings(name):
        if found := _index().get(_bare(spelling)):
            key = next(iter(found.values()))
            spelt_so = [own for own in found if _letters(spelling) in map(_letters, _names(key, own))] or list(found)
            return key, spelt_so[0] if len(spelt_so) == 1 else None
    hint = say("term_hint")
    if near := difflib.get_close_matches(_bare(_BRACKETS.sub("", name)), _index(), n=1, cutoff=_ALIKE):
        its_lang, key = next(iter(_index()[near[0]].items()))
        hint = say("did_you_mean", name=terms(lang or its_lang)[key]["name"])
    raise SeuilError("unknown_term", name=name, hint=hint)


def _spellings(name: str) -> Iterator[str]:
    """The name; then without what it has in brackets, without its average, and without its formulas."""
    outside = _BRACKETS.sub("", name)
    yield from (name, outside, split_figure(name)[0], re.sub(r"\$.*?\$", "", outside))


@cache
def _index() -> dict[str, dict[str, str]]:
    """By bare name, the key that it has in each language."""
    names: dict[str, dict[str, str]] = {}
    for lang in LANGUAGES:
        for key in terms(lang):
            for known in _names(key, lang):
                names.setdefault(_bare(known), {})[lang] = key
    return names


def _names(key: str, lang: str) -> list[str]:
    term = terms(lang)[key]
    return [term["name"], *term.get("aliases", ()), *([key] if lang == "en" else ())]


def _letters(name: str) -> list[str]:
    """The words of a name, without their case or accents."""
    plain = unicodedata.normalize("NFKD", name).casefold().replace("β", "beta")
    return re.findall(r"[^\W_]+", "".join(c for c in plain if not unicodedata.combining(c)))


def _bare(name: str) -> str:
    """A name without its case, accents, plurals, punctuation and little words."""
    return "".join(_ENDING.sub("", word) for word in _letters(name) if word not in _IDLE_WORDS)
