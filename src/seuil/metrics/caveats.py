"""Why a figure has no value, and what a reader should know of those that have one."""

from collections.abc import Sequence

import numpy as np

from seuil.messages import Message, say
from seuil.metrics.figures import Figure, Sums


def reason(figure: Figure, value: float) -> Message | None:
    """Why a value is undefined or infinite."""
    if np.isinf(value):
        return say("infinite_loss")
    if np.isnan(value):
        return say("nothing_to_average" if figure.average not in (None, "micro") else figure.metric.undefined)
    return None


def average_caveats(figures: Sequence[Figure], sums: Sums) -> list[Message]:
    """The classes that an average counts as 0 or leaves out, by name."""
    affected: dict[tuple[str, str, tuple[int, ...]], list[str]] = {}
    for figure in figures:
        if figure.average in ("macro", "weighted"):
            values = sums.by_class(figure.metric)
            ranked = figure.metric.reads == "sweep"
            classes = np.flatnonzero(np.isnan(values) & (ranked or sums.shares(figure, values) > 0))
            if len(classes):
                key = (
                    "left_out_of_average" if ranked else "zero_in_average",
                    figure.metric.undefined,
                    tuple(classes.tolist()),
                )
                affected.setdefault(key, []).append(figure.name)
    return [
        say(code, classes=[sums.space.classes[k] for k in classes], figures=names, why=say(why))
        for (code, why, classes), names in affected.items()
    ]
