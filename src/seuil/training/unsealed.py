"""The rows that may choose something, and what they settle before any fit: the classes and the columns' roles."""

from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.decisions.cost_matrix import CostMatrix
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column
from seuil.inputs.space import LabelSpace
from seuil.inspection.boundary import named_axes
from seuil.io.class_lists import ListedClass
from seuil.io.limits import TRAINED_CLASSES
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.scorers import Cells
from seuil.training.column_plan import find_roles
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionStage
from seuil.training.described_classes import with_listed_classes
from seuil.training.label_roles import settle_by_labels
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TrainOptions
from seuil.training.split import LEAST_CALIBRATING, Split
from seuil.training.training_data import Survey, TrainingData


@dataclass(frozen=True)
class Unsealed:
    """The learnt and the promise rows, with their classes, costs and features. Of sealed rows, it holds nothing."""

    rows: LabelledRows  # the learnt rows, then those that only certify promises
    learnt: LabelledRows  # with any corrected labels, which `rows` have not
    space: LabelSpace
    stage: DecisionStage
    cost_matrix: CostMatrix | None
    features: list[Column]
    cells: Cells  # of the features, in the learnt rows
    left_out: dict[str, str]  # the other columns, each with its reason

    def costed(self, rows: Ints, scores: Floats, outliers: Ints | None = None) -> CostedRows:
        """Some of the rows, beside a model's scores of them."""
        cost_matrix = None if self.cost_matrix is None else self.cost_matrix.take(rows)
        return CostedRows(self.rows.take(rows).beside(scores, self.space), cost_matrix, outliers)


def settle(
    data: TrainingData,
    survey: Survey,
    split: Split,
    listed: list[ListedClass],
    options: TrainOptions,
    like: FittedModel | None,
    warnings: WarningLog,
) -> Unsealed:
    """Settle the classes and the columns' roles, and check the options against them."""
    positive = options.labels.positive
    labelled = data.rows.take(split.unsealed).without_empty_classes()
    labelled = labelled.with_classes(labelled.take(np.arange(len(split.learnt))).as_corrected().labels.names)
    judging = np.concatenate([fold.held_out for fold in split.folds])
    judging = judging[~data.selection.picked[split.learnt[judging]]]
    if data.selection.picked.any() and len(judging) < LEAST_CALIBRATING:
        raise SeuilError("too_few_random_rows", count=len(judging), least=LEAST_CALIBRATING)
    rows, decisions = with_listed_classes(labelled, listed, warnings), options.decisions
    is_judged_in_part = data.corrections or data.selection.picked.any()
    lacks_classes = is_judged_in_part and len(rows.take(judging).without_empty_classes().labels.names) < len(
        rows.labels.names
    )
    # A class's own term would silence one that has no row to calibrate on.
    if (rows is not labelled or lacks_classes) and decisions.calibration == "auto":
        decisions = replace(decisions, calibration="temperature")
    classes = max(len(data.rows.labels.names), len(rows.labels.names))
    if like is not None and positive == like.space.positive_class and classes > 2:
        positive = None  # new classes have come
    space = rows.label_space(positive, options.decisions.needs_positive or bool(data.plan.monotone), warnings)
    if space.size > TRAINED_CLASSES:
        place = rows.table.place(*rows.target.columns).whole()
        raise SeuilError("too_many_labels", place=place, count=space.size, most=TRAINED_CLASSES)
    rows = rows.in_order_of(space)
    stage = DecisionStage.of(decisions, space, weighted=rows.weighted, grouped=rows.groups is not None)
    cost_matrix = table_cost_matrix(stage.objective.costs, space, rows.table)

    learnt = rows.take(np.arange(len(split.learnt))).as_corrected()
    roles = survey.roles if len(learnt) == len(data.rows) else find_roles(learnt.table, data.plan)
    features = [column for column, flaw in roles if flaw is None]
    if not features:
        raise SeuilError("no_features", source=rows.table.source)
    cells = [column.read_checked(learnt.table, warnings) for column in features]
    axes = [features[k].name for k in named_axes(features, options.columns.boundary) or ()]
    settled = [*data.plan.roles, *data.plan.monotone, *axes]
    for k, column in enumerate(settle_by_labels(features, cells, learnt.truth, split, settled)):
        if column.role != features[k].role:
            cells[k] = column.read(learnt.table)
        features[k] = column
    left_out = {column.name: flaw for column, flaw in roles if flaw} | data.plan.set_aside
    return Unsealed(rows, learnt, space, stage, cost_matrix, features, cells, left_out)
