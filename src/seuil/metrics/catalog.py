"""What a metric is, and the list of them. Functions, tables, JSON and `--maximize` all read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from seuil.arrays import Average, Task

Formula = TypeVar("Formula", bound=Callable[..., Any])

# What a formula reads:
#   counts       one class's four counts
#   matrix       every class's counts, along the last axis
#   sweep        one class's sweep, or a range of it: the ranges' results add up, unless the metric is a `peak`
#   rows         a block of predictions; it gives a value a row, and the metric is their mean
#   reliability  the tally of probabilities against outcomes
Reads = Literal["counts", "matrix", "sweep", "rows", "reliability"]
Needs = Literal["decisions", "scores", "probabilities", "costs", "review"]

ALL_TASKS: tuple[Task, ...] = ("binary", "multiclass", "multilabel")


@dataclass(frozen=True)
class Metric:
    """A formula, with what it reads, its direction, its range and what its error bar needs."""

    name: str
    formula: Callable[..., Any]
    reads: Reads
    needs: Needs = "decisions"
    better: Literal["higher", "lower", "neither"] = "higher"
    bounds: tuple[float, float] = (0.0, 1.0)
    undefined: str = "undefined"  # the code of the message that says why it can be 0/0
    tasks: tuple[Task, ...] = ALL_TASKS
    trials: Callable[..., Any] | None = None  # for a proportion: its denominator, from the counts
    yes_no: bool = False  # each row's value is 0 or 1
    by_row: bool = False  # it also has a `_samples` average
    parameter: str | None = None  # the setting that the formula takes after its data
    peak: bool = False  # it is the highest value along a sweep
    # By task, the only averages that make sense of it. None leaves it all those of its kind.
    only_averages: Mapping[Task, tuple[Average, ...]] | None = field(default=None, compare=False)
    not_an_aim: str | None = None  # the code of the message that says why no rule is chosen to make it best

    def __reduce__(self) -> tuple[Any, ...]:
        return _entered, (self.name,)  # a lambda cannot be pickled


CATALOG: dict[str, Metric] = {}


def _entered(name: str) -> Metric:
    """The catalog's metric of that name. Pickles name this function, so it must stay here, under this name."""
    return CATALOG[name]


def metric(reads: Reads, **traits: Any) -> Callable[[Formula], Formula]:
    """Enter a formula in the catalog under its own name."""

    def enter(formula: Formula) -> Formula:
        CATALOG[formula.__name__] = Metric(formula.__name__, formula, reads, **traits)
        return formula

    return enter
