"""What each outcome costs, as users state it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import DataFrameLike, Floats
from seuil.errors import Place, SeuilError, WarningLog, suggest
from seuil.inputs.columns import as_numbers
from seuil.inputs.options import named_values, number_in, typed_number
from seuil.persistence.schema import stored

OUTCOMES = ("tp", "fp", "fn", "tn")
REVIEW = "review"

Amount = float | str | Floats


# A table of costs: a path, nested mappings by true class then by action, a mapping of columns, records, or a frame.
CostTableLike: TypeAlias = (
    str
    | os.PathLike[str]
    | Mapping[Any, Mapping[Any, float | str]]
    | Mapping[str, ArrayLike]
    | Sequence[Mapping[str, Any]]
    | DataFrameLike
)


@final
@stored("costs")
@dataclass(frozen=True)
class Costs:
    """The cost of a false positive, of a false negative, and if need be of right answers and of a review.

    Each of the four amounts is a number, an array with a value for each row, or the name of a column, which a leading
    `-` negates. Wherever `costs=` is taken, `"fp=1,fn=5"` and `{"fp": 1, "fn": 5}` stand for `Costs(fp=1, fn=5)`.

    Parameters
    ----------
    fp
        The cost of a false positive: flagging a row that is negative.
    fn
        The cost of a false negative: leaving a row that is positive.
    tp
        The cost of a true positive: flagging a row that is positive.
    tn
        The cost of a true negative: leaving a row that is negative.
    review
        The cost of handing a row to a person, on top of that of the right answer.
        With one, a rule sends to review the rows that cost more to decide.
    table
        Replaces the four amounts. It gives, for each true class, the cost of each action; in multilabel, for each
        label, that of `fp`, `fn` and so on. `Costs.from_table` lists the forms that it can take.
    negated
        Whether the amounts and the table are gains, as `Costs.gains` makes them. `review` is always a cost,
        but a table's `review` column is then a gain like its others.

    Examples
    --------
    >>> import seuil
    >>> truth, scores = [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.4, 0.6, 0.8, 0.9]
    >>> round(seuil.choose_rule(truth, scores, costs=seuil.Costs(fp=1, fn=5)).threshold, 2)
    0.3
    >>> round(seuil.choose_rule(truth, scores, costs=seuil.Costs(fp=5, fn=1)).threshold, 2)
    0.7
    """

    fp: Amount = 0.0
    fn: Amount = 0.0
    tp: Amount = 0.0
    tn: Amount = 0.0
    review: float | None = None
    table: dict[str, dict[str, float]] | None = None
    negated: bool = False

    def __post_init__(self) -> None:
        for outcome in OUTCOMES:
            object.__setattr__(self, outcome, _checked_amount(getattr(self, outcome), outcome))
        if self.review is not None:
            object.__setattr__(self, "review", number_in(self.review, "review-cost"))
        if self.table is not None:
            object.__setattr__(self, "table", _checked_table(self.table))

    @classmethod
    def gains(
        cls,
        *,
        tp: ArrayLike = 0.0,
        fp: ArrayLike = 0.0,
        fn: ArrayLike = 0.0,
        tn: ArrayLike = 0.0,
        table: CostTableLike | None = None,
    ) -> Self:
        """State what each outcome brings in, rather than what it costs. A loss is a negative gain.

        Each of the four amounts is a number, an array with a value for each row, or the name of a column.

        Parameters
        ----------
        tp
            The gain from a true positive: flagging a row that is positive.
        fp
            The gain from a false positive: flagging a row that is negative.
        fn
            The gain from a false negative: leaving a row that is positive.
        tn
            The gain from a true negative: leaving a row that is negative.
        table
            Replaces the four amounts: the gain from each action for each true class, in any form that
            `Costs.from_table` takes.

        Examples
        --------
        An offer costs 5 to send, and brings in 50 when it is taken up.

        >>> import seuil
        >>> gains = seuil.Costs.gains(tp=45, fp=-5)
        >>> rule = seuil.choose_rule([0, 0, 1, 1], [0.05, 0.3, 0.2, 0.9], costs=gains, rule="bayes")
        >>> round(rule.threshold, 2)
        0.1
        """
        # The fields are typed as they are stored, which is how `__post_init__` leaves them.
        return cls(fp, fn, tp, tn, table=table, negated=True)  # type: ignore[arg-type]

    @classmethod
    def from_table(cls, table: CostTableLike) -> Self:
        """State the cost of each action for each true class.

        Parameters
        ----------
        table
            A file or a frame, with the true classes in its first column and a column for each action; or nested dicts,
            by true class and then by action. The actions are the classes, or have names of their own, and one named
            `review` gives the whole cost of a reviewed row, its right answer included. In multilabel, the rows are the
            labels, and the columns are among `tp`, `fp`, `fn` and `tn`.

        Examples
        --------
        >>> import seuil
        >>> costs = seuil.Costs.from_table(
        ...     {"good": {"lend": 0, "secure": 1, "refuse": 4}, "bad": {"lend": 10, "secure": 3, "refuse": 0}}
        ... )
        >>> rule = seuil.choose_rule(["good", "bad"], [0.2, 0.8], positive="bad", costs=costs)
        >>> rule.apply([0.05, 0.3, 0.9]).tolist()
        ['lend', 'secure', 'refuse']
        """
        return cls(table=table)  # type: ignore[arg-type]  # `__post_init__` reads it into nested dicts

    @property
    def columns(self) -> list[str]:
        """The names of the columns that amounts come from."""
        return [amount.lstrip("-") for amount in self._amounts().values() if isinstance(amount, str)]

    @property
    def figure(self) -> str:
        """The name of the figure that the amounts were stated as: `cost` or `gain`."""
        return "gain" if self.negated else "cost"

    @property
    def has_review_cost(self) -> bool:
        """Whether a review has a cost, of its own or in the table. The column of a class named `review` is none."""
        table = self.table or {}
        names_a_class = REVIEW in map(_action_name, table)
        return self.review is not None or (not names_a_class and any(REVIEW in row for row in table.values()))

    @property
    def by_array(self) -> bool:
        """Whether an amount is an array, which fits only the rows that it came with."""
        return any(isinstance(amount, np.ndarray) for amount in self._amounts().values())

    def to_dict(self) -> dict[str, Any]:
        """The amounts as they were stated, in strict JSON."""
        described: dict[str, Any] = {"kind": "gains" if self.negated else "costs"}
        if self.table:
            described["table"] = self.table
        else:
            for outcome, amount in self._amounts().items():
                described[outcome] = "by row" if isinstance(amount, np.ndarray) else amount
        described[REVIEW] = self.review
        return described

    def _amounts(self) -> dict[str, Amount]:
        return {outcome: getattr(self, outcome) for outcome in OUTCOMES}


# What `costs=` and `gains=` take: a `Costs`, text such as `"fp=1,fn=5"`, a mapping by outcome, or a table.
CostsLike: TypeAlias = Costs | CostTableLike


def stated_costs(
    costs: CostsLike | None = None, gains: CostsLike | None = None, review_cost: float | None = None
) -> Costs | None:
    """The options `costs`, `gains` and `review_cost` as one `Costs`, or None if none is given.

    A review cost alone is measured against mistakes that cost 1.
    """
    if costs is not None and gains is not None:
        raise SeuilError("options_clash", one="costs", other="gains")
    if gains is not None:
        stated = _parse_costs(gains, "gains")
    elif costs is not None:
        stated = _parse_costs(costs, "costs")
    else:
        return None if review_cost is None else Costs(fp=1.0, fn=1.0, review=review_cost)
    if review_cost is not None and stated.has_review_cost:
        raise SeuilError("review_twice")
    review = stated.review if review_cost is None else review_cost
    return replace(stated, review=review, negated=stated.negated or gains is not None)


def _parse_costs(given: Any, option: str) -> Costs:
    """The value of one option, in any of the forms of `CostsLike`."""
    if isinstance(given, Costs):
        return given
    if isinstance(given, str) and "=" in given and not os.path.exists(given):  # noqa: PTH110
        given = named_values(given, option, key=str.lower)
    by_outcome = isinstance(given, Mapping) and not any(isinstance(value, Mapping) for value in given.values())
    if not by_outcome:
        return Costs.from_table(given)
    for key in given:
        if key not in (*OUTCOMES, REVIEW):
            raise SeuilError("bad_choice", option=option, value=key, hint=suggest("", OUTCOMES))
    return Costs(**given)


def _checked_amount(value: Any, outcome: str) -> Amount:
    """An amount as a finite number, the name of a column, or an array of finite numbers."""
    if (number := typed_number(value)) is not None:
        return number
    if isinstance(value, str) and _could_name_column(value):
        return value
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise SeuilError("bad_amount", outcome=outcome, value=value)
    place = Place(outcome)
    amounts = as_numbers(value, place)
    if amounts.ndim != 1:
        raise SeuilError("bad_shape", place=place.whole(), shape=str(amounts.shape))
    if not np.isfinite(amounts).all():
        row = int(np.isfinite(amounts).argmin())
        raise SeuilError("not_a_number", place=place.at(row), value=amounts[row])
    return amounts


def _could_name_column(text: str) -> bool:
    return any(character.isalpha() for character in text) and text.lower().strip("+-") not in ("nan", "inf")


def _checked_table(source: Any) -> dict[str, dict[str, float]]:
    """A table in any of the forms of `CostTableLike`, as amounts by true class and then by action."""
    if isinstance(source, Mapping) and source and all(isinstance(row, Mapping) for row in source.values()):
        return {str(name): _checked_row(name, row) for name, row in source.items()}
    return _read_table(source)


def _checked_row(name: Any, row: Mapping[Any, Any]) -> dict[str, float]:
    amounts = {}
    for action, cell in row.items():
        amount = typed_number(cell)
        if amount is None:
            raise SeuilError("bad_cost_cell", row=name, action=action, value=cell)
        amounts[_action_name(action)] = amount
    return amounts


def _read_table(source: Any) -> dict[str, dict[str, float]]:
    """The amounts of a file or a frame whose first column holds the true classes."""
    from seuil.io.numbers import strict_numbers
    from seuil.io.reader import read_table
    from seuil.io.table import as_text

    if isinstance(source, np.ndarray | list | tuple) and not isinstance(next(iter(source), None), Mapping):
        raise SeuilError("bare_cost_matrix")
    if hasattr(source, "reset_index") and all(dtype.kind in "iuf" for dtype in source.dtypes):
        source = source.reset_index()  # pandas, with the classes as its index
    table = read_table(source, WarningLog())
    class_column, *actions = table.frame.columns
    amounts = {_action_name(action): strict_numbers(table, action).tolist() for action in actions}
    rows: dict[str, dict[str, float]] = {}
    for row, name in enumerate(as_text(table[class_column])):
        if name is None or name in rows or not actions:
            raise SeuilError("bad_cost_row", place=table.place(class_column).at(row), value=name or "")
        rows[name] = {action: column[row] for action, column in amounts.items()}
    return rows


def _action_name(name: Any) -> str:
    """An action's name as text, with `review` in lower case however it was written."""
    return REVIEW if str(name).casefold() == REVIEW else str(name)
