"""What each outcome costs, as users state it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, final

import numpy as np

from seuil.arrays import Floats
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.columns import as_numbers
from seuil.inputs.options import named_values, number_in, typed_number
from seuil.persistence.schema import stored

OUTCOMES = ("tp", "fp", "fn", "tn")
REVIEW = "review"

Amount = float | str | Floats


@final
@stored("costs")
@dataclass(frozen=True)
class Costs:
    """The cost of a false positive, of a false negative, and if need be of right answers and of a review.

    An amount is a number, the name of a column, or an array with a value for each row. `table` replaces the four: it
    gives, for each true class, the cost of each action; in multilabel, for each label, that of `fp`, `fn` and so on.
    """

    fp: Amount = 0.0
    fn: Amount = 0.0
    tp: Amount = 0.0
    tn: Amount = 0.0
    review: float | None = None
    table: dict[str, dict[str, float]] | None = None
    negated: bool = False  # the amounts were stated as gains; a review is always a cost

    def __post_init__(self) -> None:
        for outcome in OUTCOMES:
            object.__setattr__(self, outcome, _amount(getattr(self, outcome), outcome))
        if self.review is not None:
            object.__setattr__(self, "review", number_in(self.review, "review-cost"))
        if self.table is not None:
            object.__setattr__(self, "table", _table(self.table))

    @classmethod
    def gains(cls, *, tp: Any = 0.0, fp: Any = 0.0, fn: Any = 0.0, tn: Any = 0.0, table: Any = None) -> Self:
        """From what each outcome brings in."""
        return cls(fp, fn, tp, tn, table=table, negated=True)

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """From a file, a frame or nested dicts: true classes in the first column, and a column for each action."""
        return cls(table=table)

    @property
    def columns(self) -> list[str]:
        """The columns that amounts come from."""
        return [amount.lstrip("-") for outcome in OUTCOMES if isinstance(amount := getattr(self, outcome), str)]

    @property
    def figure(self) -> str:
        """The name of the figure that they were stated as."""
        return "gain" if self.negated else "cost"

    @property
    def has_review_cost(self) -> bool:
        """Whether a review has a cost, of its own or in the table."""
        return self.review is not None or any(REVIEW in row for row in (self.table or {}).values())

    @property
    def by_array(self) -> bool:
        """Whether an amount is an array, which fits only the rows that it came with."""
        return any(isinstance(getattr(self, outcome), np.ndarray) for outcome in OUTCOMES)

    def to_dict(self) -> dict[str, Any]:
        """The amounts as they were stated, in strict JSON."""
        amounts = {o: "by row" if isinstance(a := getattr(self, o), np.ndarray) else a for o in OUTCOMES}
        stated: dict[str, Any] = {"table": self.table} if self.table else amounts
        return {"kind": "gains" if self.negated else "costs", **stated, REVIEW: self.review}


def stated_costs(costs: Any = None, gains: Any = None, review_cost: Any = None) -> Costs | None:
    """The three options as one. A review cost alone is measured against mistakes that cost 1."""
    if costs is not None and gains is not None:
        raise SeuilError("options_clash", one="costs", other="gains")
    option, given = ("costs", costs) if gains is None else ("gains", gains)
    if given is None:
        return None if review_cost is None else Costs(1.0, 1.0, review=review_cost)
    if isinstance(given, str) and "=" in given and not os.path.exists(given):  # noqa: PTH110
        given = {name.lower(): value for name, value in named_values(given, option).items()}
    if isinstance(given, Mapping) and not any(isinstance(value, Mapping) for value in given.values()):
        for key in given:
            if key not in (*OUTCOMES, REVIEW):
                raise SeuilError("bad_choice", option=option, value=key, hint=suggest("", OUTCOMES))
        given = Costs(**given)
    stated = given if isinstance(given, Costs) else Costs(table=given)
    if review_cost is not None and stated.has_review_cost:
        raise SeuilError("review_twice")
    review = stated.review if review_cost is None else review_cost
    return replace(stated, review=review, negated=stated.negated or gains is not None)


def _amount(value: Any, outcome: str) -> Amount:
    if (number := typed_number(value)) is not None:
        return number
    if isinstance(value, str) and any(c.isalpha() for c in value) and value.lower().strip("+-") not in ("nan", "inf"):
        return value
    if isinstance(value, str) or not hasattr(value, "__len__"):
        raise SeuilError("bad_amount", outcome=outcome, value=value)
    amounts = as_numbers(value, place := Place(outcome))
    if amounts.ndim != 1:
        raise SeuilError("bad_shape", place=place.whole(), shape=str(amounts.shape))
    if not np.isfinite(amounts).all():
        row = int(np.isfinite(amounts).argmin())
        raise SeuilError("not_a_number", place=place.at(row), value=amounts[row])
    return amounts


def _table(source: Any) -> dict[str, dict[str, float]]:
    if isinstance(source, Mapping) and source and all(isinstance(row, Mapping) for row in source.values()):
        for name, row in source.items():
            for action, amount in row.items():
                if typed_number(amount) is None:
                    raise SeuilError("bad_cost_cell", row=name, action=action, value=amount)
        return {str(name): {_action(a): number_in(v, "costs") for a, v in row.items()} for name, row in source.items()}
    from seuil.io.numbers import strict_numbers
    from seuil.io.reader import read_table
    from seuil.io.table import as_text

    if isinstance(source, np.ndarray | list | tuple) and not isinstance(next(iter(source), None), Mapping):
        raise SeuilError("bare_cost_matrix")
    if hasattr(source, "reset_index") and all(dtype.kind in "iuf" for dtype in source.dtypes):
        source = source.reset_index()  # pandas, with the classes as its index
    table = read_table(source)
    first, *actions = table.frame.columns
    amounts = {_action(action): strict_numbers(table, action).tolist() for action in actions}
    rows: dict[str, dict[str, float]] = {}
    for row, name in enumerate(as_text(table[first])):
        if name is None or name in rows or not actions:
            raise SeuilError("bad_cost_row", place=table.place(first).at(row), value=name or "")
        rows[name] = {action: column[row] for action, column in amounts.items()}
    return rows


def _action(name: Any) -> str:
    return REVIEW if str(name).casefold() == REVIEW else str(name)
