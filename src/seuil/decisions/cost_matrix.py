"""Stated costs, laid out against a task's classes as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints, Label
from seuil.decisions.costs import OUTCOMES, REVIEW, Costs
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.magnitudes import check_costs
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.persistence.schema import stored

# The actions of a yes/no question: decide no, decide yes, or send the row to review.
LEAVE = 0
FLAG = 1
HAND_OVER = 2


@dataclass(frozen=True)
class Decisions:
    """What a rule makes of rows. Every row has a best guess, even one that goes to review."""

    guess: Array  # class codes, or in multilabel a yes/no matrix
    review: Bools | None = None
    action: Ints | None = None  # under a table of actions, each row's column of it
    doubtful: Bools | None = None  # in multilabel, which of a row's labels are in their review band

    def also_reviewing(self, outliers: Ints | None) -> "Decisions":
        """Where there is a review, rows whose outlier code is not 0 go to it however sure the model is."""
        if outliers is None or self.review is None:
            return self
        return replace(self, review=self.review | (outliers != 0))


@stored("binary_cost_matrix")
@dataclass(frozen=True)
class BinaryCostMatrix:
    """The costs of yes/no questions: `amounts[truth, action]` holds one value, one a label, or one a row.

    The amount of `HAND_OVER` is the whole cost of a reviewed answer: the fee, and that of the right answer.
    """

    amounts: Floats
    by_row: bool = False

    @property
    def reviews(self) -> bool:
        """Whether a review has a cost."""
        return bool(self.amounts.shape[1] > HAND_OVER)

    @property
    def typical(self) -> Floats:
        """The amounts, averaged over the rows if they differ by row."""
        return np.asarray(self.amounts.mean(axis=2, keepdims=True)) if self.by_row else self.amounts

    def covers_classes(self, space: LabelSpace) -> bool:
        """Whether deciding a class has a cost, which in a yes/no question it always has."""
        return True

    def take(self, rows: Array | None) -> Self:
        """The costs of some of the rows, or with None of all of them."""
        return replace(self, amounts=self.amounts[..., rows]) if self.by_row and rows is not None else self

    def label(self, k: int) -> Self:
        """The costs of one label of a multilabel task."""
        if self.by_row or self.amounts.shape[2] == 1:
            return self
        return replace(self, amounts=self.amounts[..., k : k + 1])

    def charge(self, predictions: Predictions, decisions: Decisions) -> Predictions:
        """The predictions with each row's cost. A review is paid once a row, and settles all its labels."""
        space, truth = predictions.space, predictions.targets
        binary = space.task == "binary"
        flagged = decisions.guess == space.positive if binary else decisions.guess
        amounts = self.amounts[..., None] if self.by_row and not binary else self.amounts
        costs = np.where(
            truth,
            np.where(flagged, amounts[1, FLAG], amounts[1, LEAVE]),
            np.where(flagged, amounts[0, FLAG], amounts[0, LEAVE]),
        )
        if not binary:
            costs = costs.sum(axis=1)
        if decisions.review is not None:
            costs = np.where(decisions.review, self._when_reviewed(truth, amounts), costs)
        labels = 1 if binary else space.size
        least = min(amounts.min() * labels, costs.min())
        # One more wrong label is the surprise that an interval must allow for.
        most = max(amounts.max(), costs.max())
        return replace(predictions, costs=costs, cost_range=(float(least), float(most)), costs_by_row=self.by_row)

    def _when_reviewed(self, truth: Bools, amounts: Floats) -> Floats:
        """What each row costs if a person answers it: the right answers, and the fee if there is one."""
        right = np.where(truth, amounts[1, FLAG], amounts[0, LEAVE])
        if truth.ndim == 1:
            return np.asarray(np.where(truth, *amounts[::-1, HAND_OVER]) if self.reviews else right)
        fee = self.amounts[0, HAND_OVER, 0] - self.amounts[0, LEAVE, 0] if self.reviews else 0.0
        return np.asarray(right.sum(axis=1) + fee)


@stored("action_cost_matrix")
@dataclass(frozen=True)
class ActionCostMatrix:
    """The costs of actions that compete: `amounts[class, action]`.

    With no amounts the actions are the classes, and a mistake costs 1.
    """

    actions: tuple[str, ...]
    amounts: Floats | None
    review: Floats | None  # by true class, the whole cost of a reviewed row: the fee, and that of the best action

    def __post_init__(self) -> None:
        if self.amounts is not None and self.amounts.shape[1:] != (len(self.actions),):
            raise ValueError("each action needs a column of costs")

    @property
    def reviews(self) -> bool:
        """Whether a review has a cost."""
        return self.review is not None

    def covers_classes(self, space: LabelSpace) -> bool:
        """Whether deciding a class has a cost, which it lacks when the actions have other names."""
        return str(space.classes[0]) in self.actions

    def take(self, rows: Array | None) -> Self:
        """The costs of some of the rows: these very costs, which do not differ by row."""
        return self

    def charge(self, predictions: Predictions, decisions: Decisions) -> Predictions:
        """The predictions with each row's cost. A class that the table lacks pays each action's highest cost."""
        truth = predictions.truth
        if self.amounts is None:
            costs = (truth != decisions.guess).astype(np.float64)
            possible_costs = [0.0, 1.0]
        else:
            action = decisions.action
            if action is None:
                action = self._class_columns(predictions.space.classes[: len(self.amounts)])[decisions.guess]
            amounts = np.vstack([self.amounts, self.amounts.max(axis=0)])  # the last row is for unknown classes
            costs = amounts[np.minimum(truth, len(amounts) - 1, dtype=np.int64), action]
            possible_costs = amounts.ravel().tolist()
        if decisions.review is not None:
            right = np.zeros(1) if self.amounts is None else self.amounts.min(axis=1)
            reviewed = right if self.review is None else self.review
            reviewed = np.append(reviewed, reviewed.max())
            costs = np.where(decisions.review, reviewed[np.minimum(truth, len(reviewed) - 1, dtype=np.int64)], costs)
            possible_costs += reviewed.tolist()
        return replace(predictions, costs=costs, cost_range=(min(possible_costs), max(possible_costs)))

    def _class_columns(self, classes: Sequence[Label]) -> Ints:
        """For each class, the column of the action that bears its name."""
        names = [str(name) for name in classes]
        _require_classes(self.actions, names, "cost_column_missing")
        return np.array([self.actions.index(name) for name in names])


CostMatrix = BinaryCostMatrix | ActionCostMatrix


def build_cost_matrix(
    costs: Costs, space: LabelSpace, rows: int, read: Callable[[str], Floats] | None = None
) -> CostMatrix:
    """Check costs against the classes and the number of rows, and lay them out. `read` gives the column of a name."""
    sign = -1.0 if costs.negated else 1.0
    names = [str(name) for name in space.classes]
    if costs.table is not None:
        table = _rows_by_class(costs.table, names)
        columns = {action: sign * np.array([row[action] for row in table]) for action in table[0]}
        check_costs([*columns.values(), costs.review])
        if space.task == "multilabel":
            return _from_label_table(columns, costs.review)
        return _from_class_table(columns, costs.review, space)
    amounts = [_resolved_amount(getattr(costs, outcome), outcome, rows, read) for outcome in OUTCOMES]
    check_costs([*amounts, costs.review])
    by_row = any(np.ndim(amount) for amount in amounts)
    if space.task != "multiclass":
        outcomes = [sign * amount for amount in amounts]
        return _binary_matrix(outcomes, _with_fee(outcomes, costs.review), by_row=by_row)
    tp, fp, fn, tn = amounts
    if by_row or fp != fn or tp != tn:
        raise SeuilError("costs_need_table", classes=space.classes)
    if sign * fp <= sign * tp:
        raise SeuilError("mistakes_cost_nothing")
    zero_one_loss = sign * fp == 1 and tp == 0
    matrix = None if zero_one_loss else sign * np.where(np.eye(space.size), tp, fp)
    review = None if costs.review is None else np.full(space.size, sign * tp + costs.review)
    return ActionCostMatrix(tuple(names), matrix, review)


def _with_fee(outcomes: Sequence[Floats | float], fee: float | None) -> Sequence[Floats | float] | None:
    """What a reviewed negative and a reviewed positive cost: the fee, and the right answer that the person gives."""
    tp, _, _, tn = outcomes
    return None if fee is None else (tn + fee, tp + fee)


def _binary_matrix(
    outcomes: Sequence[Floats | float], reviewed: Sequence[Floats | float] | None, *, by_row: bool = False
) -> BinaryCostMatrix:
    """Lay out the costs of the four `OUTCOMES`, and the whole cost of a `reviewed` negative row and positive one."""
    tp, fp, fn, tn = outcomes
    if np.all(fp <= tn) and np.all(fn <= tp):
        raise SeuilError("mistakes_cost_nothing")
    if_negative = [tn, fp]
    if_positive = [fn, tp]
    if reviewed is not None:
        if_negative.append(reviewed[0])
        if_positive.append(reviewed[1])
    amounts = np.array(np.broadcast_arrays(*if_negative, *if_positive), np.float64).reshape(2, len(if_negative), -1)
    return BinaryCostMatrix(amounts + 0.0, by_row)  # adding 0 turns the −0 of a negated gain into 0


def _resolved_amount(
    amount: float | str | Floats, outcome: str, rows: int, read: Callable[[str], Floats] | None
) -> Floats | float:
    """A stated amount as a number or a value for each row, with a column's name replaced by its values."""
    if isinstance(amount, str):
        if read is None:
            raise SeuilError("cost_column_without_table", outcome=outcome, name=amount)
        return -read(amount[1:]) if amount.startswith("-") else read(amount)
    if isinstance(amount, np.ndarray) and len(amount) != rows:
        raise SeuilError("lengths_differ", place=Place(outcome).whole(), found=len(amount), expected=rows)
    return amount


def _rows_by_class(table: dict[str, dict[str, float]], names: list[str]) -> list[dict[str, float]]:
    """The table's rows in the order of the classes, with the classes spelt as the data spells them."""
    spellings = {name.casefold(): name for name in names} | {name: name for name in names}

    def respelt(name: str) -> str:
        return spellings.get(name, spellings.get(name.casefold(), name))

    rows = {respelt(name): row for name, row in table.items()}
    for name in rows:
        if name not in names:
            raise SeuilError("cost_row_unknown", value=name, hint=suggest(name, names))
    _require_classes(list(rows), names, "cost_row_missing")
    actions = dict.fromkeys(action for row in rows.values() for action in row)
    for name, row in rows.items():
        for action in actions:
            if action not in row:
                raise SeuilError("bad_cost_cell", row=name, action=action, value="")
    return [{respelt(action): rows[name][action] for action in actions} for name in names]


def _from_label_table(columns: dict[str, Floats], review_cost: float | None) -> BinaryCostMatrix:
    """Lay out a multilabel table, whose columns are outcomes and hold a cost for each label."""
    columns = {outcome.lower(): amounts for outcome, amounts in columns.items()}
    for outcome in columns:
        if outcome not in OUTCOMES:
            raise SeuilError("bad_choice", option="costs", value=outcome, hint=suggest("", OUTCOMES))
    outcomes = [columns.get(outcome, 0.0) for outcome in OUTCOMES]
    return _binary_matrix(outcomes, _with_fee(outcomes, review_cost))


def _from_class_table(columns: dict[str, Floats], review_cost: float | None, space: LabelSpace) -> CostMatrix:
    """Lay out a table whose columns are actions and hold a cost for each true class.

    Two classes whose actions are those same classes make a yes/no question.
    """
    names = [str(name) for name in space.classes]
    review = None if REVIEW in names else columns.pop(REVIEW, None)  # a class may itself be named "review"
    if not columns or any(action in names for action in columns):
        _require_classes(list(columns), names, "cost_column_missing")
    if review_cost is not None:  # the person takes the action that is best for the true class
        review = np.min(list(columns.values()), axis=0) + review_cost
    if space.task == "binary" and sorted(columns) == sorted(names):
        yes, no = space.positive, 1 - space.positive
        flag, leave = columns[names[yes]], columns[names[no]]
        reviewed = None if review is None else (review[no], review[yes])
        return _binary_matrix([flag[yes], flag[no], leave[yes], leave[no]], reviewed)
    return ActionCostMatrix(tuple(columns), np.column_stack(list(columns.values())), review)


def _require_classes(present: Sequence[str], names: list[str], code: str) -> None:
    """Raise the error of that code if a table's rows or columns lack some class."""
    if absent := [name for name in names if name not in present]:
        raise SeuilError(code, classes=absent, present=list(present))
