"""Stated costs, laid out against a task's classes as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.decisions.costs import OUTCOMES, REVIEW, Costs
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.persistence.schema import stored

LEAVE, FLAG, HAND_OVER = 0, 1, 2


@dataclass(frozen=True)
class Decisions:
    """What a rule makes of rows. Every row has a best guess, even one that goes to review."""

    guess: Array  # class codes, or in multilabel a yes/no matrix
    review: Bools | None = None
    action: Ints | None = None  # under a table of actions
    doubtful: Bools | None = None  # by label


@stored("binary_cost_matrix")
@dataclass(frozen=True)
class BinaryCostMatrix:
    """For yes/no questions: `amounts[truth, action]`, whose last axis has one value, one a label, or one a row."""

    amounts: Floats
    by_row: bool = False

    @property
    def reviews(self) -> bool:
        """Whether a review has a price."""
        return bool(self.amounts.shape[1] > HAND_OVER)

    @property
    def typical(self) -> Floats:
        """The amounts, averaged over the rows if they differ by row."""
        return np.asarray(self.amounts.mean(axis=2, keepdims=True)) if self.by_row else self.amounts

    def covers_classes(self, space: LabelSpace) -> bool:
        """Whether deciding a class has a price: always."""
        return True

    def take(self, rows: Array | None) -> Self:
        """For some of the rows."""
        return replace(self, amounts=self.amounts[..., rows]) if self.by_row and rows is not None else self

    def label(self, k: int) -> Self:
        """For one label."""
        return (
            self if self.by_row or self.amounts.shape[2] == 1 else replace(self, amounts=self.amounts[..., k : k + 1])
        )

    def charge(self, p: Predictions, decisions: Decisions) -> Predictions:
        """The predictions with each row's cost. A review is paid once a row, and settles all its labels."""
        binary = p.space.task == "binary"
        truth, flagged = p.targets, decisions.guess == p.space.positive if binary else decisions.guess
        amounts = self.amounts[..., None] if self.by_row and not binary else self.amounts

        def paid(flags: Bools) -> Floats:
            costs = np.where(truth, *(np.where(flags, amounts[y, FLAG], amounts[y, LEAVE]) for y in (1, 0)))
            return np.asarray(costs if binary else costs.sum(axis=1))

        costs, labels = paid(flagged), 1 if binary else p.space.size
        if decisions.review is not None:
            fee = self.amounts[:, HAND_OVER, 0] if self.reviews else np.zeros(2)
            costs = np.where(decisions.review, np.where(truth, fee[1], fee[0]) if binary else fee[0], costs)
        # One more wrong label is the surprise that an interval must allow for.
        least, most = min(amounts.min() * labels, costs.min()), max(amounts.max(), costs.max())
        return replace(p, costs=costs, cost_range=(float(least), float(most)))


@stored("action_cost_matrix")
@dataclass(frozen=True)
class ActionCostMatrix:
    """`amounts[class, action]`. With no amounts the actions are the classes, and a mistake costs 1."""

    actions: tuple[str, ...]
    amounts: Floats | None
    review: Floats | None  # by true class

    def __post_init__(self) -> None:
        if self.amounts is not None and self.amounts.shape[1:] != (len(self.actions),):
            raise ValueError("each action needs a column of costs")

    @property
    def reviews(self) -> bool:
        """Whether a review has a price."""
        return self.review is not None

    def covers_classes(self, space: LabelSpace) -> bool:
        """Whether deciding a class has a price, which it lacks when the actions have other names."""
        return str(space.classes[0]) in self.actions

    def take(self, rows: Array | None) -> Self:
        """The same, whatever the rows."""
        return self

    def charge(self, p: Predictions, decisions: Decisions) -> Predictions:
        """The predictions with each row's cost. A class that the table lacks pays each action's worst price."""
        if self.amounts is None:
            costs, extremes = (p.truth != decisions.guess).astype(np.float64), [0.0, 1.0]
        else:
            action = decisions.action if decisions.action is not None else self._naming(p.space, decisions.guess)
            amounts = np.vstack([self.amounts, self.amounts.max(axis=0)])
            costs, extremes = (
                amounts[np.minimum(p.truth, len(self.amounts), dtype=np.int64), action],
                amounts.ravel().tolist(),
            )
        if decisions.review is not None:
            fees = np.zeros(1) if self.review is None else np.append(self.review, self.review.max())
            costs = np.where(decisions.review, fees[np.minimum(p.truth, len(fees) - 1, dtype=np.int64)], costs)
            extremes += fees.tolist()
        return replace(p, costs=costs, cost_range=(min(extremes), max(extremes)))

    def _naming(self, space: LabelSpace, guess: Array) -> Ints:
        names = [str(name) for name in space.classes[: len(self.amounts) if self.amounts is not None else None]]
        _require(self.actions, names, "cost_column_missing")
        return np.asarray(np.array([self.actions.index(name) for name in names])[guess])


CostMatrix = BinaryCostMatrix | ActionCostMatrix


def build_cost_matrix(
    costs: Costs, space: LabelSpace, rows: int, read: Callable[[str], Floats] | None = None
) -> CostMatrix:
    """Check costs against the classes. `read` gives the column of a name."""
    sign, names = -1.0 if costs.negated else 1.0, [str(name) for name in space.classes]
    if costs.table is not None:
        return _from_table(costs, _matched(costs.table, names), space, sign)
    tp, fp, fn, tn = amounts = [_values(getattr(costs, outcome), outcome, rows, read) for outcome in OUTCOMES]
    by_row = any(np.ndim(amount) for amount in amounts)
    if space.task == "multiclass":
        if by_row or fp != fn or tp != tn:
            raise SeuilError("costs_need_table", classes=space.classes)
        plain = (sign * fp, tp) == (1, 0)
        matrix = None if plain else sign * np.where(np.eye(space.size), tp, fp)
        return ActionCostMatrix(
            tuple(names), matrix, None if costs.review is None else np.full(space.size, costs.review)
        )
    return _pairs([sign * amount for amount in amounts], costs.review, costs.review, by_row)


def _pairs(
    outcomes: Sequence[Floats | float], review_no: float | None, review_yes: float | None, by_row: bool
) -> BinaryCostMatrix:
    tp, fp, fn, tn = outcomes
    if np.all(fp <= tn) and np.all(fn <= tp):
        raise SeuilError("mistakes_cost_nothing")
    cells = [tn, fp, fn, tp] if review_no is None or review_yes is None else [tn, fp, review_no, fn, tp, review_yes]
    return BinaryCostMatrix(
        np.array(np.broadcast_arrays(*cells), np.float64).reshape(2, len(cells) // 2, -1) + 0.0, by_row
    )


def _values(
    amount: float | str | Floats, outcome: str, rows: int, read: Callable[[str], Floats] | None
) -> Floats | float:
    if isinstance(amount, str):
        if read is None:
            raise SeuilError("cost_column_without_table", outcome=outcome, name=amount)
        return -read(amount[1:]) if amount.startswith("-") else read(amount)
    if isinstance(amount, np.ndarray) and len(amount) != rows:
        raise SeuilError("lengths_differ", place=Place(outcome).whole(), found=len(amount), expected=rows)
    return amount


def _matched(table: dict[str, dict[str, float]], names: list[str]) -> list[dict[str, float]]:
    """The table's rows in the order of the classes, with the classes spelt as the data spells them."""
    spelt = {name.casefold(): name for name in names} | {name: name for name in names}
    rows = {spelt.get(name, spelt.get(name.casefold(), name)): row for name, row in table.items()}
    for name in rows:
        if name not in names:
            raise SeuilError("cost_row_unknown", value=name, hint=suggest(name, names))
    _require(list(rows), names, "cost_row_missing")
    actions = {action: None for row in rows.values() for action in row}
    for name, row in rows.items():
        if absent := [action for action in actions if action not in row]:
            raise SeuilError("bad_cost_cell", row=name, action=absent[0], value="")
    return [{spelt.get(a, spelt.get(a.casefold(), a)): rows[name][a] for a in actions} for name in names]


def _from_table(costs: Costs, rows: list[dict[str, float]], space: LabelSpace, sign: float) -> CostMatrix:
    columns = {action: sign * np.array([row[action] for row in rows]) for action in rows[0]}
    names = [str(name) for name in space.classes]
    if space.task == "multilabel":
        columns = {action.lower(): amounts for action, amounts in columns.items()}
        for action in columns:
            if action not in OUTCOMES:
                raise SeuilError("bad_choice", option="costs", value=action, hint=suggest("", OUTCOMES))
        return _pairs([columns.get(outcome, 0.0) for outcome in OUTCOMES], costs.review, costs.review, False)
    review = None if REVIEW in names else columns.pop(REVIEW, None)
    review = review if costs.review is None else np.full(space.size, costs.review)
    if not columns or any(action in names for action in columns):
        _require(list(columns), names, "cost_column_missing")
    if space.task == "binary" and sorted(columns) == sorted(names):
        yes, no = space.positive, 1 - space.positive
        flag, leave = columns[names[yes]], columns[names[no]]
        fees = (None, None) if review is None else (review[no], review[yes])
        return _pairs([flag[yes], flag[no], leave[yes], leave[no]], fees[0], fees[1], False)
    return ActionCostMatrix(tuple(columns), np.column_stack(list(columns.values())), review)


def _require(present: Sequence[str], names: list[str], code: str) -> None:
    if absent := [name for name in names if name not in present]:
        raise SeuilError(code, classes=absent, present=list(present))
