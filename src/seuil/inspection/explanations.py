"""Why this answer: a row's logit, shared out among its columns and words; and what does most for each class."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Array, Floats, Ints
from seuil.evaluation.details import Term
from seuil.inputs.space import LabelSpace
from seuil.io.table import Table, as_text
from seuil.pipeline.pipeline import Outcome, Pipeline
from seuil.pipeline.scorers import Cells, ModelScorer

_SHOWN = 5
_LEAST_SHOWN = 0.005
_STRONGEST = 8
_SURVEYED_ROWS = 1_200
_SURVEYED_CHARACTERS = 1_000_000
_LEAST_ROWS = 3  # a word of fewer rows may be a person's name, and stays out of the model file


@dataclass(frozen=True)
class StrongestTerms:
    """For each class, the words or values that do most for it, as a mean over a sample of its rows."""

    by_class: dict[str, list[Term]]
    number_effects: dict[str, float]  # for each column of numbers among them, the sum of its effects


def explanations(pipeline: Pipeline, table: Table, outcome: Outcome) -> pl.Series:
    """For each row, what weighed most for or against its best guess, in units of logit."""
    guess = outcome.decisions.guess
    if pipeline.space.task == "multilabel":  # with no label given, what held back the likeliest one
        likeliest = outcome.logits == outcome.logits.max(axis=1, keepdims=True)
        toward = np.where(guess.any(axis=1, keepdims=True), guess, -1.0 * likeliest)
    else:
        toward = _toward(guess, pipeline.space)
    columns = pipeline.scorer.features
    written = [None if column.role == "text" else _as_written(table, column.name) for column in columns]

    def label(row: int, position: int, word: str | None) -> str:
        name, cells = columns[position].name, written[position]
        return word or (f"[{name}]" if cells is None else f"{name}={cells[row]}")

    lines = []
    for row, contributions in enumerate(pipeline.scorer.contributions(outcome.cells, toward)):
        largest = sorted(contributions.items(), key=lambda item: -abs(item[1]))[:_SHOWN]
        shown = [f"{label(row, *key)} ({amount:+.2f})" for key, amount in largest if abs(amount) >= _LEAST_SHOWN]
        lines.append("; ".join(shown))
    return pl.Series("explanation", lines, pl.String)


def _as_written(table: Table, name: str) -> pl.Series:
    """A column's cells as text. The time column may be absent, and then they are all empty."""
    return as_text(table[name]).fill_null("∅") if table.has(name) else pl.repeat("∅", len(table), eager=True)


def strongest_terms(scorer: ModelScorer, cells: Cells, truth: Array, space: LabelSpace) -> StrongestTerms:
    """What a scorer goes by, on the rows that it learnt from."""
    columns, parts = scorer.encoder.columns, scorer.encoder.parts
    rows, classes = _sample(scorer, cells, truth, space)
    sample = [own[rows] for own in cells]
    listed = [own.tolist() if isinstance(own, np.ndarray) else own.to_list() for own in sample]
    sums: list[defaultdict[str, float]] = [defaultdict(float) for _ in space.classes]
    rows_with: Counter[str] = Counter()
    number_column: dict[str, str] = {}  # of each term that speaks of one
    for row, contributions in enumerate(scorer.contributions(sample, _toward(classes, space))):
        totals = sums[classes[row]]
        for (position, word), amount in contributions.items():
            column = columns[position]
            term = word if column.role == "text" else parts[position].term(column.name, listed[position][row])
            if term is not None:
                totals[term] += amount
                rows_with[term] += 1
                if column.role == "number":
                    number_column[term] = column.name

    by_class: dict[str, list[Term]] = {}
    number_effects: defaultdict[str, float] = defaultdict(float)
    for name, totals, size in zip(
        space.classes, sums, np.bincount(classes, minlength=space.size).tolist(), strict=True
    ):
        ranked = sorted(
            (-total, term) for term, total in totals.items() if total > 0 and rows_with[term] >= _LEAST_ROWS
        )
        by_class[str(name)] = [Term(feature=term, effect=-total / size) for total, term in ranked[:_STRONGEST]]
        for strong in by_class[str(name)]:
            if strong["feature"] in number_column:
                number_effects[number_column[strong["feature"]]] += strong["effect"]
    return StrongestTerms(by_class, dict(number_effects))


def _sample(scorer: ModelScorer, cells: Cells, truth: Array, space: LabelSpace) -> tuple[Ints, Ints]:
    """The first rows of each class, and that class: as many for each, and fewer when texts are long."""
    texts = [own for column, own in zip(scorer.features, cells, strict=True) if column.role == "text"]
    characters = sum(own.str.len_chars().sum() for own in texts)
    surveyed = min(_SURVEYED_ROWS, _SURVEYED_CHARACTERS * len(truth) // (characters + 1))
    rows, classes = np.nonzero(truth) if truth.ndim == 2 else (np.arange(len(truth)), truth)
    order = np.argsort(classes, kind="stable")
    rank_in_class = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    chosen = order[rank_in_class < max(_LEAST_ROWS, surveyed // space.size)][: 8 * _SURVEYED_ROWS]
    return rows[chosen], classes[chosen]


def _toward(classes: Array, space: LabelSpace) -> Floats:
    """For each row, the direction among the logits that favours a class."""
    if space.task == "binary":
        return np.where(classes == space.positive, 1.0, -1.0)[:, None]
    one_hot = (classes[:, None] == np.arange(space.size)).astype(np.float64)
    # A softmax ignores what its logits share.
    return np.asarray(one_hot - 1 / space.size if space.task == "multiclass" else one_hot)
