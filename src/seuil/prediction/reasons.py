"""The columns in which `predict` and `predict_one` say why: `explanation`, and `reason_1` and the next."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.inputs.options import check_whole
from seuil.inspection.explaining.row_contributions import Ranked, RowContributions, toward_classes
from seuil.io.table import Table, as_text
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome

_IN_EXPLANATION = 5
_EMPTY = "∅"
_MOST_REASONS = 20


def check_reasons(count: int) -> int:
    """The `reasons` option, checked."""
    if check_whole(count, "reasons", 0) > _MOST_REASONS:
        raise SeuilError("too_many_reasons", most=_MOST_REASONS)
    return count


def reason_columns(model: FittedModel, table: Table, outcome: Outcome, explain: bool, count: int) -> list[pl.Series]:
    """With `explain`, the largest contributions in a line; then `count` reasons for each row's decision."""
    contributions, signs = _for_decisions(model, outcome)
    columns = []
    if explain:
        ranked = contributions.largest(_IN_EXPLANATION)
        labels = _cells(model, table, ranked, labelled=True)
        hundredths, which = np.unique((ranked.amounts.T.ravel() * 100).round(), return_inverse=True)
        parts = labels + pl.Series([f" ({amount / 100:+.2f})" for amount in hundredths], dtype=pl.String).gather(which)
        by_rank = [parts.slice(rank * len(table), len(table)).alias(str(rank)) for rank in range(_IN_EXPLANATION)]
        line = pl.concat_str(pl.all(), separator="; ", ignore_nulls=True).alias("explanation")
        columns.append(pl.DataFrame(by_rank).select(line).to_series())
    if count:
        ranked = contributions.largest(count, signs)
        positions, features = ranked.positions.T.ravel(), model.pipeline.scorer.features
        names = pl.Series([None, *(column.name for column in features)], dtype=pl.String).gather(positions + 1)
        amounts = pl.Series(np.where(positions < 0, np.nan, ranked.amounts.T.ravel()), nan_to_null=True)
        by_suffix = {"": names, "_value": _cells(model, table, ranked, labelled=False), "_amount": amounts}
        for rank in range(count):
            for suffix, series in by_suffix.items():
                columns.append(series.slice(rank * len(table), len(table)).alias(f"reason_{rank + 1}{suffix}"))
    return columns


def reasons_of_row(
    model: FittedModel, text_of: Callable[[str], str], outcome: Outcome, explain: bool, count: int
) -> dict[str, Any]:
    """What `reason_columns` gives for one row, without Polars. `text_of` gives the row's cell in a column."""
    contributions, signs = _for_decisions(model, outcome)
    features, answer = model.pipeline.scorer.features, dict[str, Any]()

    def listed(ranked: Ranked) -> list[tuple[str, str | None, str, float]]:
        """The name, the value, the label and the amount of each."""
        found = []
        for position, word, amount in zip(*(array[0].tolist() for array in ranked), strict=True):
            if position >= 0:
                name, is_text = features[position].name, features[position].role == "text"
                value = word if is_text else text_of(name) or None
                found.append((name, value, (word or f"[{name}]") if is_text else f"{name}={value or _EMPTY}", amount))
        return found

    if explain:
        largest = listed(contributions.largest(_IN_EXPLANATION))
        answer["explanation"] = "; ".join(
            f"{label} ({round(amount * 100) / 100:+.2f})" for *_, label, amount in largest
        )
    answer |= no_reasons(False, count)
    for rank, (name, value, _, amount) in enumerate(listed(contributions.largest(count, signs)), 1):
        answer |= {f"reason_{rank}": name, f"reason_{rank}_value": value, f"reason_{rank}_amount": amount}
    return answer


def no_reasons(explain: bool, count: int) -> dict[str, Any]:
    """The keys of `reasons_of_row`, for a row that has no answer."""
    keys = [f"reason_{rank + 1}{suffix}" for rank in range(count) for suffix in ("", "_value", "_amount")]
    return dict.fromkeys(["explanation", *keys] if explain else keys)


def _for_decisions(model: FittedModel, outcome: Outcome) -> tuple[RowContributions, Floats]:
    """Contributions to the positive class, or else to each row's best guess; and the sign of those that back it."""
    space, guess = model.space, outcome.decisions.guess
    if space.task == "binary":
        return RowContributions.of(model, outcome, np.ones((len(guess), 1))), toward_classes(guess, space)[:, 0]
    if space.task == "multiclass":
        direction = toward_classes(guess, space)
    else:  # with no label given, what held back the likeliest one
        direction = np.where(guess.any(axis=1, keepdims=True), guess, -toward_classes(outcome.logits.argmax(1), space))
    return RowContributions.of(model, outcome, direction), np.ones(len(guess))


def _cells(model: FittedModel, table: Table, ranked: Ranked, labelled: bool) -> pl.Series:
    """Rank after rank, each row's cell as it was written, or its word. If `labelled`, a cell follows its name."""
    positions = ranked.positions.T.ravel()
    pieces, sources, taken = [pl.Series([None], dtype=pl.String)], np.zeros(len(positions), np.int64), 1
    for position, column in enumerate(model.pipeline.scorer.features):
        places = np.flatnonzero(positions == position)
        if not len(places):
            continue
        if column.role == "text":
            texts = pl.Series(ranked.words.T.ravel()[places].tolist(), dtype=pl.String)
            texts = texts.fill_null(f"[{column.name}]") if labelled else texts
        else:  # the time column may be absent
            cells = table[column.name][places % len(table)] if table.has(column.name) else pieces[0].clear(len(places))
            texts = f"{column.name}=" + as_text(cells).fill_null(_EMPTY) if labelled else as_text(cells)
        pieces.append(texts)
        sources[places], taken = taken + np.arange(len(places)), taken + len(places)
    return pl.concat(pieces).gather(sources)
