"""Why this answer: a row's logit, shared out among its columns and words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from seuil.arrays import Array, Floats
from seuil.classifier.scorers import ModelScorer
from seuil.features.columns import Values
from seuil.features.numeric import NumberEncoder
from seuil.features.text import TextEncoder
from seuil.inputs.space import LabelSpace
from seuil.io.table import Table, as_text
from seuil.kernels.threads import blocks

_SHOWN = 5
_STRONGEST = 8
_SURVEYED_ROWS = 1_200
_SURVEYED_CHARACTERS = 1_000_000
_LEAST_ROWS = 3  # a word of fewer rows may be a person's name, and stays out of the model file
_EDGES = re.compile(r"^\W+(?=\w)|(?<=\w)[^\w\u0300-\u1dff]+$")

# A row's effects, by (column's position, word); the word is None for a whole column.
Effects = dict[tuple[int, str | None], float]


def explanations(scorer: ModelScorer, table: Table, guess: Array, logits: Floats, space: LabelSpace) -> pl.Series:
    """For each row, what weighed most for or against its best guess, in units of logit."""
    if space.task == "multilabel":  # with no label given, what kept out the likeliest one
        toward = np.where(guess.any(axis=1, keepdims=True), guess, -1.0 * (logits == logits.max(axis=1, keepdims=True)))
    else:
        toward = _toward(guess, space)
    columns, lines = scorer.encoder.columns, []
    cells = [None if column.role == "text" else as_text(table[column.name]).fill_null("∅") for column in columns]
    values = [column.read(table, quietly=True) for column in columns]
    for row, found in enumerate(effects(scorer, values, toward)):
        terms = []
        for (position, word), amount in sorted(found.items(), key=lambda item: -abs(item[1]))[:_SHOWN]:
            own = cells[position]
            name = word or (f"[{columns[position].name}]" if own is None else f"{columns[position].name}={own[row]}")
            terms += [f"{name} ({amount:+.2f})"] * (abs(amount) >= 0.005)
        lines.append("; ".join(terms))
    return pl.Series("explanation", lines, pl.String)


def strongest(
    scorer: ModelScorer, values: Sequence[Values], truth: Array, space: LabelSpace
) -> dict[str, list[dict[str, object]]]:
    """For each class, the words or values that do most for it, as a mean over a sample of its rows."""
    columns, parts = scorer.encoder.columns, scorer.encoder.parts
    length = sum(cells.str.len_chars().sum() for c, cells in zip(columns, values, strict=True) if c.role == "text")
    surveyed = min(_SURVEYED_ROWS, _SURVEYED_CHARACTERS * len(truth) // (length + 1))
    rows, classes = np.nonzero(truth) if truth.ndim == 2 else (np.arange(len(truth)), truth)
    order = np.argsort(classes, kind="stable")
    turn = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    chosen = order[turn < max(_LEAST_ROWS, surveyed // space.size)][: 8 * _SURVEYED_ROWS]
    rows, classes = rows[chosen], classes[chosen]
    sample = [cells[rows] for cells in values]
    sums: list[defaultdict[str, float]] = [defaultdict(float) for _ in space.classes]
    seen: Counter[str] = Counter()
    for i, (k, found) in enumerate(
        zip(classes.tolist(), effects(scorer, sample, _toward(classes, space)), strict=True)
    ):
        for (position, word), amount in found.items():
            name, part = columns[position].name, parts[position]
            if isinstance(part, NumberEncoder):
                word = f"{name} {'∅' if np.isnan(cell := sample[position][i]) else '↑' if cell > part.centre else '↓'}"
            elif columns[position].role != "text":
                word = f"{name} = {sample[position][i] or '∅'}" if columns[position].role == "category" else name
            if word is not None:
                sums[k][word] += amount
                seen[word] += 1
    sizes = np.bincount(classes, minlength=space.size)
    ranked = (
        sorted(((-total, term) for term, total in own.items() if total > 0 and seen[term] >= _LEAST_ROWS))
        for own in sums
    )
    return {
        str(name): [{"feature": term, "effect": -total / size} for total, term in best[:_STRONGEST]]
        for name, best, size in zip(space.classes, ranked, sizes.tolist(), strict=True)
    }


def effects(scorer: ModelScorer, values: Sequence[Values], toward: Floats) -> Iterator[Effects]:
    """Each row's effects on `toward` · logits. They sum to its distance from the logit of a row of zeros."""
    encoder = scorer.encoder
    owner = np.repeat(np.arange(len(encoder.parts)), np.diff(encoder.bounds))
    for span in blocks(len(toward), 200):
        shares = csr_array(scorer.network.shares(encoder.transform([cells[span] for cells in values]), toward[span]))
        shares.sort_indices()
        for row in range(shares.shape[0]):
            held = slice(shares.indptr[row], shares.indptr[row + 1])
            features, amounts = shares.indices[held], shares.data[held]
            totals = np.bincount(owner[features], amounts, len(encoder.parts)).tolist()
            found: Effects = {}
            for position, part in enumerate(encoder.parts):
                if isinstance(part, TextEncoder):
                    words = part.by_word(
                        values[position][span.start + row], features - encoder.bounds[position], amounts
                    )
                    for piece, amount in words:
                        key = (position, _EDGES.sub("", piece.strip().lower())[:40])
                        found[key] = found.get(key, 0.0) + amount
                        totals[position] -= amount
                if not isinstance(part, TextEncoder) or part.sentences:
                    found[position, None] = totals[position]
            yield found


def _toward(classes: Array, space: LabelSpace) -> Floats:
    if space.task == "binary":
        return np.where(classes == space.positive, 1.0, -1.0)[:, None]
    return np.asarray((classes[:, None] == np.arange(space.size)) - (space.task == "multiclass") / space.size)
