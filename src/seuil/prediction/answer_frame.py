"""Decisions and probabilities as the columns that `predict` gives."""

import math

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.decisions.cost_matrix import Decisions
from seuil.decisions.rule import Rule
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.options import typed_number
from seuil.inputs.space import LabelSpace
from seuil.io.table import Table, name_key

DEFAULT_PREFIX = "seuil_"


def answer_frame(decisions: Decisions, probabilities: Floats, rule: Rule, reasons: list[str]) -> pl.DataFrame:
    """`decision`, `status`, `reason` and each class's probability. `reasons` are those of the rows in review."""
    space, rows = rule.space, len(probabilities)
    review = np.zeros(rows, np.bool_) if decisions.review is None else decisions.review
    reason = pl.Series("reason", [None], pl.String).new_from_index(0, rows)
    if space.task == "multilabel":
        decision = _label_lists(decisions.guess, space)
    else:
        # The best rows of `top` are flagged by class, whatever the rule's actions are called.
        names = space.classes if decisions.action is None else rule.actions
        decision = pl.Series(names, strict=False).gather(rule.decision_codes(decisions))
    if review.any():
        decision = decision.zip_with(pl.Series(~review), decision.clear(rows))
        reason = reason.scatter(np.flatnonzero(review), reasons)
    status = pl.Series("status", ["decided", "review"]).gather(review.view(np.uint8))
    shares = pl.from_numpy(probabilities, [f"p_{name}" for name in space.classes], orient="row")
    return pl.DataFrame([decision.alias("decision"), status, reason]).hstack(shares)


def beside_input(table: Table, answers: pl.DataFrame, prefix: str | None, warnings: WarningLog) -> pl.DataFrame:
    """The input's columns, then the answers, under a prefix if one is given or if a name is taken."""
    taken = {name_key(name) for name in table.frame.columns}
    clashes = [name for name in answers.columns if name_key((prefix or "") + name) in taken]
    if clashes and prefix is not None:
        raise SeuilError("prefix_taken", names=[prefix + name for name in clashes])
    prefix = prefix or ""
    while any(name_key(prefix + name) in taken for name in answers.columns):
        prefix += DEFAULT_PREFIX
    if clashes:
        warnings.add("prefixed", names=clashes, prefix=prefix)
    return table.frame.hstack(answers.rename({name: prefix + name for name in answers.columns}))


def flag_best(scores: Floats, top: int | str, space: LabelSpace, warnings: WarningLog) -> Decisions:
    """Flag a batch's best rows. Never more than asked for: rows tied across the limit are taken in their order."""
    if space.task != "binary":
        raise SeuilError("top_needs_binary")
    count = min(_row_count(top, len(scores)), len(scores))
    order = np.argsort(-scores, kind="stable")
    flagged = np.zeros(len(scores), np.bool_)
    flagged[order[:count]] = True
    if 0 < count < len(scores) and scores[order[count - 1]] == scores[order[count]]:
        tied = scores == scores[order[count]]
        warnings.add("top_splits_tie", count=int(tied.sum()), taken=int((tied & flagged).sum()))
    return Decisions((flagged if space.positive else ~flagged).view(np.uint8))


def _row_count(top: int | str, rows: int) -> int:
    """The `top` option, a whole number or a percentage, as a number of rows."""
    amount = typed_number(top)
    is_share = isinstance(top, str) and top.strip().endswith("%")
    if amount is not None and is_share and 0 <= amount <= 1:
        return math.floor(amount * rows + 1e-9)
    if amount is not None and not is_share and amount >= 0 and amount.is_integer():
        return int(amount)
    raise SeuilError("bad_top", value=top)


def _label_lists(flags: Bools, space: LabelSpace) -> pl.Series:
    names = pl.Series(space.classes)
    distinct, which = np.unique(flags, axis=0, return_inverse=True)
    listed = [names.gather(np.flatnonzero(row)).to_list() for row in distinct]
    return pl.Series(listed, dtype=pl.List(names.dtype)).gather(which.ravel())
