"""The words and values that do most for each class."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Array, Ints
from seuil.evaluation.details import Term
from seuil.inputs.space import LabelSpace
from seuil.inspection.explaining.row_contributions import toward_classes
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.pipeline.scorers import Cells, ModelScorer

_STRONGEST = 8
_SURVEYED_ROWS = 1_200
_SURVEYED_CHARACTERS = 1_000_000
_LEAST_ROWS = 3  # a word of fewer rows may be a person's name, and stays out of the model file


@dataclass(frozen=True)
class StrongestTerms:
    """For each class, the words or values that do most for it, as a mean over a sample of its rows."""

    by_class: dict[str, list[Term]]
    number_effects: dict[str, float]  # for each column of numbers among them, the sum of its effects


def strongest_terms(
    scorer: ModelScorer, cells: Cells, truth: Array, space: LabelSpace, survey: ContributionSurvey
) -> StrongestTerms:
    """What a scorer goes by. The survey is of some of these rows, and gives all but the words."""
    effects = _word_effects(scorer, cells, truth, space)
    rows, classes = _memberships(truth[survey.rows])
    amounts = np.einsum("ijk,ik->ij", survey.contributions[rows], toward_classes(classes, space))
    amounts /= np.bincount(classes)[classes, None]
    number_column: dict[str, str] = {}  # of each term that speaks of one
    for column, part, own, by_row in zip(scorer.features, scorer.encoder.parts, cells, amounts.T, strict=True):
        if column.role == "text":
            continue
        values, which = np.unique(np.asarray(own[survey.rows[rows]]), return_inverse=True)
        terms, of_value = np.unique([part.term(column.name, value) for value in values.tolist()], return_inverse=True)
        sums = np.zeros((len(terms), space.size))
        np.add.at(sums, (of_value[which], classes), by_row)
        for k, code in zip(*np.nonzero((sums.T > 0) & (np.bincount(of_value[which]) >= _LEAST_ROWS)), strict=True):
            effects[k][str(terms[code])] = float(sums[code, k])
        if column.role == "number":
            number_column |= dict.fromkeys(terms.tolist(), column.name)

    by_class: dict[str, list[Term]] = {}
    number_effects: defaultdict[str, float] = defaultdict(float)
    for name, own_effects in zip(space.classes, effects, strict=True):
        ranked = sorted((-effect, term) for term, effect in own_effects.items())[:_STRONGEST]
        by_class[str(name)] = [Term(feature=term, effect=-effect) for effect, term in ranked]
        for effect, term in ranked:
            if term in number_column:
                number_effects[number_column[term]] -= effect
    return StrongestTerms(by_class, dict(number_effects))


def _word_effects(scorer: ModelScorer, cells: Cells, truth: Array, space: LabelSpace) -> list[dict[str, float]]:
    """For each class, the mean contribution over its rows of each word that favours it."""
    texts = [own for column, own in zip(scorer.features, cells, strict=True) if column.role == "text"]
    if not texts:
        return [{} for _ in space.classes]
    characters = sum(own.str.len_chars().sum() for own in texts)
    rows, classes = _first_of_each_class(truth, space, _SURVEYED_CHARACTERS * len(truth) // (characters + 1))
    sums: list[defaultdict[str, float]] = [defaultdict(float) for _ in space.classes]
    rows_with: Counter[str] = Counter()
    found = scorer.word_contributions([own[rows] for own in cells], toward_classes(classes, space))
    for k, word, amount in zip(classes[found.rows].tolist(), found.words, found.amounts.tolist(), strict=True):
        sums[k][word] += amount
        rows_with[word] += 1
    return [
        {word: total / size for word, total in totals.items() if total > 0 and rows_with[word] >= _LEAST_ROWS}
        for totals, size in zip(sums, np.bincount(classes, minlength=space.size).tolist(), strict=True)
    ]


def _first_of_each_class(truth: Array, space: LabelSpace, most: int) -> tuple[Ints, Ints]:
    """Rows, and their classes: as many for each."""
    rows, classes = _memberships(truth)
    order = np.argsort(classes, kind="stable")
    rank_in_class = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    chosen = order[rank_in_class < max(_LEAST_ROWS, min(most, _SURVEYED_ROWS) // space.size)][: 8 * _SURVEYED_ROWS]
    return rows[chosen], classes[chosen]


def _memberships(truth: Array) -> tuple[Ints, Ints]:
    """Each pair of a row and one of its classes."""
    rows, classes = np.nonzero(truth) if truth.ndim == 2 else (np.arange(len(truth)), truth)
    return rows, classes
