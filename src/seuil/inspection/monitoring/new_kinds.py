"""Texts that are far from all those of training, in groups that a person can name."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from seuil.arrays import Bools, Ints, Singles
from seuil.features.pretrained.pooling import unit_length
from seuil.inspection.monitoring.shares import changes
from seuil.io.documents import PATH
from seuil.io.table import Table, as_text
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import Cells, ModelScorer

_MATTERS = 0.1  # as Cohen's h, which is 5% to 7.4%
_LEAST_LIKENESS = 0.45  # the mean cosine between the two halves of a group
_LEAST_GROUP = 4
_MOST_GROUPED, _MOST_GROUPS = 4_000, 12
_WORDS, _EXAMPLES = 6, 3
_EXCERPT_CHARACTERS, _COUNTED_CHARACTERS = 200, 5_000
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_]{3,}")


def too_many_far(model: FittedModel, far: Bools, level: float) -> list[Message]:
    """A finding if more texts are `far` than in validation, beyond chance and by enough to matter."""
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer) or scorer.novelty is None:
        return []
    shift = changes(np.array([[far.sum(), len(far)]]), np.array([scorer.novelty.held_out]))
    if shift.p_values[0] >= level or shift.size[0] < _MATTERS or shift.now[0] < shift.before[0]:
        return []
    name = scorer.features[scorer.novelty.position].name
    return [say("drift_new_kinds", name=name, share=shift.now[0], before=shift.before[0])]


def new_kinds(model: FittedModel, table: Table, cells: Cells, far: Bools, among: Bools) -> dict[str, Any] | None:
    """The far texts `among` a table's rows, in the shape of the JSON. None if the model cannot tell them."""
    scorer = model.pipeline.scorer
    if not isinstance(scorer, ModelScorer) or scorer.novelty is None:
        return None
    rows, texts = np.flatnonzero(far & among), cells[scorer.novelty.position]
    grouped = rows[:: 1 + len(rows) // _MOST_GROUPED]
    vectors = unit_length(scorer.sentence_vectors([own[grouped] for own in cells]))
    groups = [grouped[members] for members in _groups(vectors)]
    everywhere = _texts_with_each_word(texts.filter(among)) if groups else Counter[str]()
    paths = model.documents.paths if model.documents else PATH

    def example(row: int) -> dict[str, Any]:
        path = as_text(table[paths][row : row + 1]).item() if table.has(paths) else None
        text = " ".join(texts[row].split())
        text = text if len(text) <= _EXCERPT_CHARACTERS else text[: _EXCERPT_CHARACTERS - 1] + "…"
        return {"row": table.number(row), "path": path, "text": text}

    return {
        "column": scorer.features[scorer.novelty.position].name,
        "rows": len(rows),
        "share": len(rows) / among.sum(),
        "before": scorer.novelty.held_out[0] / scorer.novelty.held_out[1],
        "groups": [
            {
                "rows": round(len(members) * len(rows) / len(grouped)),
                "words": _telling_words(texts[members], everywhere, int(among.sum())),
                "examples": list(map(example, _first_of_each(members, texts[members])[:_EXAMPLES])),
                "members": sorted(map(table.number, members.tolist())),
            }
            for members in groups
        ],
    }


def _groups(vectors: Singles) -> list[Ints]:
    """By average linkage, the largest first. In each, the most typical text comes first."""
    if len(vectors) < _LEAST_GROUP:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage  # late, since prediction does without it
    from scipy.spatial.distance import squareform

    distances = squareform((1 - vectors @ vectors.T).clip(0), checks=False)
    numbers = fcluster(linkage(distances, "average"), 1 - _LEAST_LIKENESS, "distance")
    sizes = np.bincount(numbers)
    largest = [k for k in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS] if sizes[k] >= _LEAST_GROUP]
    groups = (np.flatnonzero(numbers == k) for k in largest)
    return [own[np.argsort(-(vectors[own] @ vectors[own].sum(axis=0)), kind="stable")] for own in groups]


def _first_of_each(rows: Ints, texts: Sequence[str]) -> list[int]:
    """The rows, without those that repeat an earlier one's text."""
    firsts: dict[str, int] = {}
    for row, text in zip(rows.tolist(), texts, strict=True):
        firsts.setdefault(text, row)
    return list(firsts.values())


def _texts_with_each_word(texts: Sequence[str]) -> Counter[str]:
    return Counter(word for text in texts for word in set(_WORD.findall(text[:_COUNTED_CHARACTERS].lower())))


def _telling_words(texts: Sequence[str], everywhere: Counter[str], total: int) -> list[str]:
    """Those that many of these texts have, and few of the `total` that were counted `everywhere`."""

    def worth(word: str) -> float:
        elsewhere = (everywhere[word] - own[word] + 1) / (total - len(texts) + 2)
        return float(own[word] * np.log(own[word] / len(texts) / elsewhere))

    own = _texts_with_each_word(texts)
    return sorted((word for word in own if own[word] > 1), key=lambda word: (-worth(word), word))[:_WORDS]
