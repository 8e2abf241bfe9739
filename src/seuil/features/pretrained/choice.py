"""The encoder that `--embeddings auto` takes for some texts."""

import re
from collections.abc import Sequence

AUTO = "auto"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_LOOKED_AT = 2_000
_CHARACTERS = 1_000  # of each text
_LEAST_ENGLISH = 0.25  # of the texts
_MOST_FOREIGN = 0.03
_WORD = re.compile(r"[^\W\d_]+")
# Very common words of English, and of its neighbours in the Latin alphabet, that the other side does not have.
_ENGLISH_WORDS = frozenset(
    re.findall(
        r"\w+",
        """the and of to for with from that this it you your my we they he she are not have has be been can will would
        what why how when where there about but or at by if did does""",
    )
)
_FOREIGN_WORDS = frozenset(
    re.findall(
        r"\w+",
        """le la les de du des un une et est pas je vous nous pour dans sur avec que qui ce cette mon ma mes votre au
        aux el los las del por para una es mi der das und ist nicht ich ein eine mit il di che della não uma het een
        ik niet""",
    )
)


def choose_encoder(texts: Sequence[str], descriptions: Sequence[str] = ()) -> str:
    """The English encoder if the texts are plainly English, and the classes' descriptions are in no other language."""
    leans = list(map(_lean, texts[:: 1 + len(texts) // _LOOKED_AT] or descriptions))
    english, foreign = sum(lean > 0 for lean in leans), sum(lean < 0 for lean in leans)
    foreign_descriptions = sum(_lean(text) < 0 for text in descriptions) > _MOST_FOREIGN * len(descriptions)
    is_english = english >= max(1, _LEAST_ENGLISH * len(leans)) and foreign <= _MOST_FOREIGN * len(leans)
    return ENGLISH if is_english and not foreign_descriptions else MULTILINGUAL


def _lean(text: str) -> int:
    """How many more of a text's words speak for English than against it."""
    words = _WORD.findall(text[:_CHARACTERS].lower())
    return sum((word in _ENGLISH_WORDS) - (word in _FOREIGN_WORDS or not word.isascii()) for word in words)
