"""Text without the differences that a typist or a program makes by accident. Labels and categories both use it."""

import re
import unicodedata

# The words for yes and for no, without case.
TRUTHS = {
    **dict.fromkeys(("true", "vrai", "t", "1", "yes", "y", "oui", "o"), True),
    **dict.fromkeys(("false", "faux", "f", "0", "no", "n", "non"), False),
}
# Soft hyphens, characters of no width, marks of direction and variation selectors.
INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")

_ALL_BUT_POWERS = re.compile("[^²³¹\u2070-\u2089]+")
_TYPOGRAPHY = str.maketrans("‐‑‒–—−‘’ʼ“”«»", '------\'\'\'""""')
_LIGATURES = str.maketrans({"œ": "oe", "æ": "ae"})
_ACCENTS = re.compile("(?<=[a-zα-ω])[\u0300-\u036f]+")


def as_displayed(text: str) -> str:
    """A text without what the eye hardly tells: case, invisible characters, widths, and kinds of dash or quote."""
    if not text.isascii():
        # Powers and indices keep their form, since 10² is not 102.
        text = _ALL_BUT_POWERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), INVISIBLE.sub("", text))
        text = text.translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def without_accents(text: str) -> str:
    """Lower-case text without the accents of its Latin and Greek letters. In other scripts, marks make new letters."""
    if text.isascii():
        return text
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text.translate(_LIGATURES)))
