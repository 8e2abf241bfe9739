"""Text as HTML that keeps its reading order, and that can wrap however long a user's names are."""

import re

from markupsafe import Markup

_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT_RUN = re.compile(rf"({_RIGHT_TO_LEFT}(?:[ _\-\d\u200c\u200d]*{_RIGHT_TO_LEFT})*)")
# Letters and signs of the scripts that browsers wrap only at spaces.
_UNBROKEN = "[!-\u007e\u00a1-\u02ff\u0370-\u0482\u048a-\u058f]"
_LONG_WORD = re.compile(f"({_UNBROKEN}{{17,}})")
_PART_OF_A_WORD = re.compile(r"[^_/\\.]{1,20}[_/\\.]*|[_/\\.]+")


def as_markup(text: object) -> Markup:
    """Escaped text. A run of Arabic or Hebrew is isolated, or it would take the numbers beside it for its own."""
    runs = _RIGHT_TO_LEFT_RUN.split(str(text))
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(run) if k % 2 else _wrappable(run) for k, run in enumerate(runs)
    )


def with_fixed_spaces(text: str, lang: str) -> str:
    """French puts a space before some marks, which must not start a line."""
    return re.sub(r" (?=[:;?%])", "\u00a0", text) if lang == "fr" else text


def _wrappable(text: str) -> Markup:
    """A long name may wrap after an underscore, a slash or a dot; and else after twenty characters."""
    pieces = _LONG_WORD.split(text)
    return Markup().join(
        Markup("<wbr>").join(_PART_OF_A_WORD.findall(piece)) if k % 2 else piece for k, piece in enumerate(pieces)
    )
