"""What a result can tell beside its figures, in the shape that its JSON has."""

from typing import Any, Literal, NotRequired, TypedDict

from seuil.arrays import Label

# The rows that figures come from. `tuning` rows also chose the calibrator and the rule. A model that was made
# without labels has `none`, and no figure.
Sample = Literal["validation", "cross-validation", "tuning", "test", "sealed test", "none"]


class Saving(TypedDict):
    """How much better the rule does than a baseline, with the interval."""

    value: float
    low: float
    high: float


class Baseline(TypedDict):
    """The figure of one way to do without the rule."""

    value: float
    saving: Saving
    action: NotRequired[Label | list[Label]]  # what a constant baseline always answers


class BaselineComparison(TypedDict):
    """The rule's figure, beside that of the best constant answer and that of the default threshold."""

    metric: str
    value: float
    constant: Baseline
    default: NotRequired[Baseline]


class CalibrationChoice(TypedDict):
    """The calibration method, and the cross-validated log loss of each one that was tried."""

    method: str
    log_loss: dict[str, float] | None


class Mistake(TypedDict):
    """A row that the rule decided wrongly, by its number in its source."""

    row: int
    truth: Label | list[Label]
    guess: Label | list[Label]  # what the rule decided
    probability: float  # of that class; in multilabel, of `label`
    label: NotRequired[Label]  # in multilabel, the one that was most surely missed or added


class Term(TypedDict):
    """A word or a value, and its mean effect on the logit of a class's rows."""

    feature: str
    effect: float


class DateUse(TypedDict):
    """What a model takes from a date, or from a number that runs with time."""

    column: str
    cycles: list[str]  # among `month`, `day_of_month`, `weekday` and `hour`
    level: str  # `feature`, `unused`, or what later rows get: `average`, `recent` or `trend`


class MemberSummary(TypedDict):
    """One part of a model, with its share of the logits."""

    algorithm: str
    share: float
    settings: dict[str, Any]


class ExtrasSummary(TypedDict, total=False):
    """What a model was given beside its labels."""

    encoder: dict[str, Any]  # its `name` and `revision`, whether it runs in `int8`, and whether it `tells_new_kinds`
    listed_classes: dict[str, int]  # how many `names`, `descriptions` and `examples`
    unlabelled: dict[str, int]  # how many rows were `given`, were left out as `labelled`, and were `tried`


class FitSummary(TypedDict):
    """What was fitted, and what it was preferred to."""

    algorithm: str
    features: int
    settings: dict[str, Any]
    validation_loss: dict[str, float]
    loss_curve: list[float]
    strongest: dict[str, list[Term]]
    dates: NotRequired[list[DateUse]]  # absent from the models of format 1
    members: NotRequired[list[MemberSummary]]  # likewise; the largest share first
    monotone: NotRequired[dict[str, str]]  # likewise; `up` or `down`, by column
    extras: NotRequired[ExtrasSummary]  # absent if there was none


class SplitSizes(TypedDict):
    """How the rows were split, and how many each part has."""

    method: str
    learnt: int
    validation: int
    promise: int
    sealed: int
    picked: NotRequired[int]  # the learnt rows that only teach, if there are any


class SpotCheck(TypedDict):
    """The error rate on a random sample of the rows that a model decided alone, by a person's answers."""

    rows: int
    wrong: int
    blank: int  # more rows of the sample, which got no answer
    value: float
    low: float
    high: float


class CorrectionsSummary(TypedDict):
    """What one file of corrections changed. Each answer was `added` as a row, or `relabelled` or `confirmed` one."""

    source: str
    answered: int
    blank: int
    added: int
    relabelled: int
    confirmed: int
    doubtful: NotRequired[dict[str, int]]  # of the `rows` in review, how many the model's best guess had `wrong`
    spot_check: NotRequired[SpotCheck]


class TrainingSummary(TypedDict):
    """What a model was trained on. One that was tuned again on other rows has no `class_counts` and no `split`."""

    columns: dict[str, str]  # the role of each feature
    left_out: dict[str, str]  # the reason for each other column
    class_counts: NotRequired[dict[str, int]]
    # Of a model with no label: the unlabelled rows that it gives each class.
    guessed_counts: NotRequired[dict[str, int]]
    split: NotRequired[SplitSizes]
    corrections: NotRequired[list[CorrectionsSummary]]
    model: FitSummary


class Origin(TypedDict):
    """The seuil and the options that made a model, and the columns that it needs."""

    version: str
    needs: list[str]
    options: dict[str, Any]
    digest: NotRequired[str]  # absent from the pickles of format 1, as are the next two
    data_digest: NotRequired[str | None]
    created: NotRequired[str | None]


class Interval(TypedDict):
    """A mean, with its interval if there are rows enough."""

    value: float
    low: float | None
    high: float | None


class ColumnSummary(TypedDict):
    """What a model makes of one column."""

    role: str
    importance: Interval | None  # the rise in log loss without its contribution; None for rows with no label
    mean_effect: Interval  # the size of its contribution, on the logit that it moves most
    missing: float  # the share of empty cells
    range: list[float | str] | None
    bins: list[dict[str, Any]]  # each with its share of the rows, and its mean effect by class


class Explained(TypedDict):
    """What a model goes by, on a sample of rows that it did not learn from."""

    rows: int
    columns: dict[str, ColumnSummary]  # the most important first


class WeakSlice(TypedDict):
    """Rows on which a model makes clearly more mistakes than its probabilities foretell."""

    conditions: dict[str, str]  # by column
    rows: int
    mistakes: float  # as a share of those rows
    expected: float
    ratio: float  # of the mistakes to those expected, each weighed by its cost in a binary task
    p_value: float  # allowing for all the slices that were tried
